package driver

import (
	"slices"
	"strings"
	"testing"

	"hesper/pty/vt"
)

func screenOf(text string) *Screen {
	t := vt.New(60, 12, vt.Options{})
	_, _ = t.Write([]byte("\x1b[?2004h" + strings.ReplaceAll(text, "\n", "\r\n")))
	return newScreen(t)
}

func TestPrompt(t *testing.T) {
	const hide = "\x1b[?25l"
	for text, want := range map[string]Composer{
		hide + "❯ earlier\n────\n❯ \n────":                           Empty,
		hide + "────\n❯ \x1b[7mP\x1b[0;2mress up\x1b[m\n────":        Empty,
		hide + "────\n❯ \x1b[7mP\x1b[m\n────":                        Drafted,
		hide + "────\n❯ \n  second line\n────":                       Drafted,
		hide + "╭────╮\n│ >    │\n╰────╯":                            Empty,
		hide + "❯ earlier\n────\n! \n────":                           Hidden,
		hide + "────\n Proceed?\n ❯ 1. Yes\n   2. No":                Hidden,
		hide + "Trust?\n› 1. Yes\n  2. No":                           Hidden,
		"\n› \x1b[2mAsk Codex\x1b[m":                                 Empty,
		"\n› typed":                                                  Drafted,
		"~/app\n❯ ":                                                  Hidden,
		"\x1b[?2004l────\n❯ \n────\nthe CLI has gone, and a shell $": Hidden,
	} {
		if got := screenOf(text).Prompt(); got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}

func TestMenu(t *testing.T) {
	for text, want := range map[string]Menu{
		"noise\n────\n Use this key?\n\n   Yes\n ❯ No (recommended)\n\n enter to confirm": {Title: "Use this key?", Choices: []string{"Yes", "No (recommended)"}, Selected: 1},
		"Welcome\n  1. Sign in\n     with a plan\n> 2. Use a key   billed by use\n":       {Title: "Welcome", Choices: []string{"Sign in", "Use a key"}, Selected: 1},
		"❯ only a prompt\n": {},
	} {
		got, found := screenOf(text).Menu()
		if found != (want.Title != "") || got.Title != want.Title || got.Selected != want.Selected || !slices.Equal(got.Choices, want.Choices) {
			t.Errorf("%q is %+v", text, got)
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("────\n Proceed?\n ❯ 1. Yes\n   2. No")
	f.Add("│ › 日本\n│   語\n")
	f.Fuzz(func(t *testing.T, text string) {
		s := screenOf(text)
		s.Prompt()
		if menu, found := s.Menu(); found && (menu.Selected < 0 || menu.Selected >= len(menu.Choices)) {
			t.Fatalf("%+v", menu)
		}
	})
}

func FuzzPasteCannotBeLeft(f *testing.F) {
	f.Add("a\x1b[201~\r\x03\u009b201~\x9b")
	f.Fuzz(func(t *testing.T, text string) {
		inside := strings.TrimSuffix(strings.TrimPrefix(Paste(Message{Text: text}), "\x1b[200~"), "\x1b[201~")
		if strings.ContainsFunc(inside, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r < 0xa0 }) || strings.HasPrefix(inside, "!") {
			t.Fatalf("%q", inside)
		}
	})
}
