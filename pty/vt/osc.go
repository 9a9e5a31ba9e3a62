package vt

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxTitle = 1024 // bytes
	maxLink  = 4096
)

// Status is an OSC 7501 report: a program's own account of what it is doing.
type Status struct {
	// State is idle, working, blocked, done, error or clear.
	State string
	App   string
	// Kind says what blocks: permission, question or auth.
	Kind string
	// ID names a part of the program, such as a subagent. The root has none.
	ID string
	// Title and Message are decoded, and hold no control characters.
	Title, Message string
	// Raw is the report as it was sent, after "7501;".
	Raw string
}

// ParseStatus reads the text after "7501;". It skips what it does not know.
func ParseStatus(raw string) Status {
	s := Status{Raw: raw}
	for field := range strings.SplitSeq(raw, ":") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "state":
			s.State = plain(value)
		case "app":
			s.App = plain(value)
		case "kind":
			s.Kind = plain(value)
		case "id":
			s.ID = plain(value)
		case "title":
			s.Title = plain(string(decodeBase64(value)))
		case "msg":
			s.Message = plain(string(decodeBase64(value)))
		}
	}
	return s
}

// decodeBase64 accepts padded and unpadded text, and returns nil for any other.
func decodeBase64(s string) []byte {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "="))
	if err != nil {
		return nil
	}
	return decoded
}

// plain returns s as valid UTF-8 without control characters.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case unicode.IsControl(r):
			return -1
		}
		return r
	}, s)
}

func isPlain(p []byte) bool { return utf8.Valid(p) && !bytes.ContainsFunc(p, unicode.IsControl) }

func cleanTitle(p []byte) string {
	title := plain(string(p[:min(len(p), maxTitle)]))
	return strings.ToValidUTF8(title[:min(len(title), maxTitle)], "")
}

// splitOSC parts a payload into its number, or -1, and the rest.
func splitOSC(payload []byte) (int, []byte) {
	number, args, _ := bytes.Cut(payload, []byte(";"))
	if len(number) > 5 {
		return -1, nil
	}
	n, err := strconv.ParseUint(string(number), 10, 16)
	if err != nil {
		return -1, nil
	}
	return int(n), args
}

func (t *Terminal) operatingSystemCommand(s *sequence) {
	switch number, args := splitOSC(s.payload); number {
	case 0, 2:
		t.setTitle(cleanTitle(args))
	case 8:
		t.cur.pen.setLink(0)
		if opensLink(args) {
			t.sweepTables()
			t.cur.pen.setLink(t.links.add(args, maxLinks))
		}
	case 4:
		t.answerPalette(s, string(args))
	case 10, 11, 12:
		t.dynamicColors(s, number, string(args))
	case 112:
		t.cursorColor = 0
	case 7501:
		if string(args) == "?" {
			t.reply("\x1b]7501;?%s", s.terminator())
		} else if t.opts.Status != nil {
			t.opts.Status(ParseStatus(string(args)))
		}
	case 52:
		if text := clipboardText(args); text != nil && t.opts.Clipboard != nil {
			t.opts.Clipboard(text)
		}
	case 133:
		if mark, rest, _ := strings.Cut(string(args), ";"); len(mark) == 1 && t.opts.Prompt != nil {
			t.opts.Prompt(mark[0], plain(rest))
		}
	case 9, 777:
		if title, body, ok := notification(number, string(args)); ok && t.opts.Notify != nil {
			t.opts.Notify(plain(title), plain(body))
		}
	}
}

func (t *Terminal) setTitle(title string) {
	if title == t.title {
		return
	}
	if t.title = title; t.opts.Title != nil {
		t.opts.Title(title)
	}
}

func opensLink(args []byte) bool {
	_, target, _ := bytes.Cut(args, []byte(";"))
	return len(target) > 0 && len(args) <= maxLink && isPlain(args)
}

// clipboardText returns what an OSC 52 copies, and nil if it asks to read.
func clipboardText(args []byte) []byte {
	_, data, ok := bytes.Cut(args, []byte(";"))
	if !ok {
		return nil
	}
	return decodeBase64(string(data))
}

func notification(number int, args string) (title, body string, ok bool) {
	first, rest, _ := strings.Cut(args, ";")
	if number == 777 {
		title, body, _ = strings.Cut(rest, ";")
		return title, body, first == "notify"
	}
	// After a number, OSC 9 is one of ConEmu's commands, which can run programs.
	return "", args, strings.Trim(first, "0123456789") != ""
}

func (t *Terminal) answerPalette(s *sequence, args string) {
	fields := strings.Split(args, ";")
	for i := 0; i+1 < min(len(fields), 2*256); i += 2 {
		if n, err := strconv.ParseUint(fields[i], 10, 8); err == nil && fields[i+1] == "?" {
			t.answerColor(s, "4;"+strconv.Itoa(int(n)), colorIndexed|Color(n))
		}
	}
}

// dynamicColors is OSC 10, 11 and 12, where each further argument is about the
// next of them. Only the cursor's colour can be set: the rest are the viewer's.
func (t *Terminal) dynamicColors(s *sequence, number int, args string) {
	if c := parseColor(args); c != 0 && number == 12 {
		t.cursorColor = c
	}
	for arg := range strings.SplitSeq(args, ";") {
		c := t.fg
		switch {
		case number > 12:
			return
		case number == 11:
			c = t.bg
		case number == 12 && t.cursorColor != 0:
			c = t.cursorColor
		}
		if arg == "?" {
			t.answerColor(s, strconv.Itoa(number), c)
		}
		number++
	}
}

// parseColor reads #rrggbb and rgb:r/g/b, and returns 0 for anything else.
func parseColor(spec string) Color {
	var parts []string
	if rest, ok := strings.CutPrefix(spec, "rgb:"); ok {
		parts = strings.SplitN(rest, "/", 3)
	} else if len(spec) == 7 && spec[0] == '#' {
		parts = []string{spec[1:3], spec[3:5], spec[5:]}
	}
	if len(parts) != 3 {
		return 0
	}
	var c Color
	for _, part := range parts {
		v, err := strconv.ParseUint(part, 16, 16)
		if err != nil || len(part) > 4 {
			return 0
		}
		c = c<<8 | Color(v*255/(1<<(4*len(part))-1))
	}
	return colorRGB | c
}
