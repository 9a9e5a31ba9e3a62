package api

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// MaxText is the size limit of a prompt or message.
const MaxText = 1 << 20

// CheckText refuses a prompt or message that is over the limit.
func CheckText(text string) error {
	if len(text) > MaxText {
		return Errorf(TooLarge, "the text is over the limit of %d MiB", MaxText>>20).
			WithHint("put it in a file, and name the file in the prompt")
	}
	return nil
}

// Plain makes text safe to print on a terminal: lines and tabs stay, and other
// control characters and direction overrides become U+FFFD.
func Plain(text string) string {
	if PlainASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if (r < ' ' || r > '~') && r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// PlainASCII reports whether text has only printable ASCII, lines and tabs.
func PlainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c-' ' > '~'-' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

// Line is text as one plain line of at most limit bytes.
func Line(text string, limit int) string {
	if len(text) <= limit && PlainASCII(text) && !strings.ContainsAny(text, " \t\n") {
		return text
	}
	return Clip(Plain(strings.Join(strings.Fields(Clip(text, 4*limit)), " ")), limit)
}

// Clip cuts text to at most limit bytes, marking a cut with an ellipsis.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, limit-len("…"))], "") + "…"
}

// Duration is written in JSON as people write it: "90s", "1h30m".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Slug makes a short name, fit for a folder or a branch, from the first words
// of text. It is empty if text has no word.
func Slug(text string) string {
	const words, size = 5, 40
	first := strings.FieldsFunc(strings.ToLower(Clip(text, 1024)), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	})
	slug := strings.Join(first[:min(words, len(first))], "-")
	return strings.TrimRight(Clip(slug, size), "-…")
}

// Tail keeps the end of what a program writes to it, for an error message.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-2000):]
	return len(p), nil
}
