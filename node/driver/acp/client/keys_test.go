package client

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAPasteArrivesWholeHoweverItIsSplit(f *testing.F) {
	f.Add("one\ntwo\t3", uint8(4))
	f.Add(strings.Repeat("long ", 2000), uint8(200))
	f.Fuzz(func(t *testing.T, text string, at uint8) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x1b\r") {
			return
		}
		text += "\n"
		typed := "see " + pasteStart + text + pasteEnd + "!"
		cut := min(len(typed), 6+int(at))
		k := &keys{from: io.MultiReader(strings.NewReader(typed[:cut]), strings.NewReader(typed[cut:]))}
		line, _ := io.ReadAll(k)
		if got := k.expand(string(line)); strings.Contains(string(line), "\n") || got != "see "+text+"!" {
			t.Fatalf("the editor saw %q, which became %q", line, got)
		}
	})
}

func TestADigitUnderAFingerAnswersNothing(t *testing.T) {
	k := &keys{}
	k.offer(3, func() {})
	if k.answers([]byte("1")); k.withdraw() != -1 {
		t.Fatal("a digit answered a request that had only just appeared")
	}
	k.offer(3, func() {})
	k.stirred = k.stirred.Add(-2 * pause)
	if k.answers([]byte("2")); k.withdraw() != 1 {
		t.Fatal("a deliberate digit did not answer")
	}
}
