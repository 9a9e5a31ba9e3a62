package driver

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var slashCommand = regexp.MustCompile(`^/[a-z][\w:-]*( [^\n]*)?\n?$`)

// IsCommand reports whether the message is to act as a command of the CLI.
func (m Message) IsCommand() bool { return m.Command && slashCommand.MatchString(m.Text) }

// Printable replaces what a terminal would take for a key, or for the end of a
// paste, with the picture of that control character. Every line ends in LF.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			return r
		case r == '\r':
			return '\n'
		case r < ' ':
			return '␀' + r
		case r == 0x7f:
			return '␡'
		}
		return utf8.RuneError
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Bracket makes text one paste that nothing in it can end.
func Bracket(text string) string { return "\x1b[200~" + Printable(text) + "\x1b[201~" }

// Paste is a message as a paste that a CLI's prompt takes for plain text.
func Paste(msg Message) string {
	if msg.NoSubmit {
		return Bracket(msg.Text)
	}
	text := strings.TrimRight(msg.Text, "\r\n")
	// A first character can switch the prompt to running commands.
	if !msg.IsCommand() && strings.IndexAny(text, "/!#&?") == 0 {
		text = " " + text
	}
	// A last word can make Enter pick a completion or start a new line.
	if strings.ContainsAny(text[strings.LastIndexAny(text, " \n\t")+1:], `@$#:/\`) {
		text += " "
	}
	return Bracket(text)
}

// Squash drops all but letters and digits, which is what survives of text that
// a CLI wraps, indents and frames.
func Squash(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

func probe(text string) string {
	end := []rune(Squash(text[max(0, len(text)-256):]))
	return string(end[max(0, len(end)-32):])
}

// needle is as much of the Needle as fits any dialog.
func (r *Request) needle() string {
	start := []rune(Squash(r.Needle[:min(len(r.Needle), 256)]))
	return string(start[:min(len(start), 60)])
}
