package vt

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

const (
	// deviceAttributes claims a VT220 with colour and clipboard writes.
	deviceAttributes = "\x1b[?62;22;52c"
	// Viewers differ, so sizes in pixels assume this cell.
	cellWidth, cellHeight = 8, 16
)

// reply answers a query. No answer may carry text that the program chose, or
// showing a file could type a command.
func (t *Terminal) reply(format string, args ...any) {
	if t.opts.Reply != nil {
		t.scratch = fmt.Appendf(t.scratch[:0], format, args...)
		t.opts.Reply(t.scratch)
	}
}

// answer replies to a control sequence if it is a query that we know.
func (t *Terminal) answer(s *sequence) {
	type query struct{ command, n int }
	n, row, col := s.param(0, 0), t.cur.y-t.originRow()+1, t.cur.x+1
	switch (query{s.command(), n}) {
	case query{'c', 0}:
		t.reply(deviceAttributes)
	case query{greater | 'c', 0}:
		t.reply("\x1b[>1;10;0c")
	case query{equals | 'c', 0}:
		t.reply("\x1bP!|00000000\x1b\\")
	case query{greater | 'q', 0}:
		t.reply("\x1bP>|hesper\x1b\\")
	case query{'n', 5}:
		t.reply("\x1b[0n")
	case query{'n', 6}:
		t.reply("\x1b[%d;%dR", row, col)
	case query{private | 'n', 6}:
		t.reply("\x1b[?%d;%d;1R", row, col)
	case query{private | 'n', 996}:
		t.reportColorScheme()
	case query{private | 'u', 0}:
		t.reply("\x1b[?%du", t.scr.keyboard.flags())
	case query{private | 'm', 4}:
		t.reply("\x1b[>4;%dm", t.otherKeys)
	case query{dollar | 'p', n}:
		t.reply("\x1b[%d;%d$y", n, t.modeState(n))
	case query{private | dollar | 'p', n}:
		t.reply("\x1b[?%d;%d$y", n, t.modeState(private|n))
	}
}

func (t *Terminal) reportColorScheme() { t.reply("\x1b[?997;%dn", t.colorScheme()) }

// colorScheme returns 1 for a dark background and 2 for a light one.
func (t *Terminal) colorScheme() int {
	if r, g, b := t.bg.RGB(); 299*int(r)+587*int(g)+114*int(b) > 128*1000 {
		return 2
	}
	return 1
}

// windowOperation is XTWINOPS, less moving, resizing and reporting the title.
func (t *Terminal) windowOperation(op, which int) {
	const maxTitles, iconOnly = 10, 1
	switch {
	case op == 14:
		t.reply("\x1b[4;%d;%dt", t.rows*cellHeight, t.cols*cellWidth)
	case op == 16:
		t.reply("\x1b[6;%d;%dt", cellHeight, cellWidth)
	case op == 18 || op == 19:
		t.reply("\x1b[%d;%d;%dt", op-10, t.rows, t.cols)
	case op == 22 && which != iconOnly && len(t.titles) < maxTitles:
		t.titles = append(t.titles, t.title)
	case op == 23 && which != iconOnly && len(t.titles) > 0:
		last := len(t.titles) - 1
		t.setTitle(t.titles[last])
		t.titles = t.titles[:last]
	}
}

// answerColor replies to the OSC query s, ending as it ended.
func (t *Terminal) answerColor(s *sequence, name string, c Color) {
	r, g, b := c.RGB()
	t.reply("\x1b]%s;rgb:%04x/%04x/%04x%s", name, int(r)*0x101, int(g)*0x101, int(b)*0x101, s.terminator())
}

func (s *sequence) terminator() string {
	if s.final == bel {
		return "\a"
	}
	return "\x1b\\"
}

// answerDeviceControl replies to DECRQSS and XTGETTCAP.
func (t *Terminal) answerDeviceControl(payload []byte) {
	if setting, ok := bytes.CutPrefix(payload, []byte("$q")); ok {
		t.answerSetting(string(setting))
	} else if names, ok := bytes.CutPrefix(payload, []byte("+q")); ok {
		for name := range bytes.SplitSeq(names, []byte(";")) {
			decoded, err := hex.DecodeString(string(name))
			value := capability(string(decoded))
			if err != nil || value == "" {
				t.reply("\x1bP0+r\x1b\\")
				return
			}
			t.reply("\x1bP1+r%s=%X\x1b\\", name, value)
		}
	}
}

func (t *Terminal) answerSetting(name string) {
	switch name {
	case "m":
		params := []byte("0m")
		if sgr := appendSGR(nil, cell{}, t.cur.pen); len(sgr) > 0 {
			params = append([]byte("0;"), sgr[2:]...)
		}
		t.reply("\x1bP1$r%s\x1b\\", params)
	case "r":
		t.reply("\x1bP1$r%d;%dr\x1b\\", t.top+1, t.bottom+1)
	case " q":
		t.reply("\x1bP1$r%d q\x1b\\", t.shape)
	default:
		t.reply("\x1bP0$r\x1b\\")
	}
}

// capability returns the terminfo capabilities that programs ask for by name.
func capability(name string) string {
	switch name {
	case "TN", "name":
		return "xterm-256color"
	case "Co", "colors":
		return "256"
	case "RGB":
		return "8"
	case "Ms":
		return "\x1b]52;%p1%s;%p2%s\a"
	case "Smulx":
		return "\x1b[4:%p1%dm"
	}
	return ""
}
