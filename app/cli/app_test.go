package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestFlagsWorkAnywhere(t *testing.T) {
	for typed, want := range map[string]string{
		"new|fix it|--kind|codex|--json":    "new|--kind|codex|--json|--|fix it",
		"--json|projects|add|.|--name|ls":   "projects|add|--json|--name|ls|--|.",
		"new|--name=a|--|--kind":            "new|--name=a|--|--kind",
		"new|- one\n- two|--wait":           "new|--wait|--|- one\n- two",
		"new|-|--name|--odd":                "new|--name|--odd|--|-",
		"rename|ls|new":                     "rename|--|ls|new",
		"new|task|--name":                   "new|--name",
		"nonsense|--json|--whatever|really": "--|nonsense|really",
	} {
		got, _ := flagsFirst(commands(), append([]string{"hesperctl"}, strings.Split(typed, "|")...))
		if !slices.Equal(got[1:], strings.Split(want, "|")) {
			t.Errorf("%q became %q", typed, got[1:])
		}
	}
}

func FuzzFlagsFirst(f *testing.F) {
	f.Add("new|--kind|-|x")
	f.Fuzz(func(t *testing.T, typed string) {
		args := append([]string{"hesperctl", "new", "--"}, strings.Split(typed, "|")...)
		if got, _ := flagsFirst(commands(), args); !slices.Equal(got, args) {
			t.Fatalf("text after -- changed from %q to %q", args, got)
		}
		flagsFirst(commands(), slices.Delete(args, 1, 3))
	})
}

func TestTablesAlignAndCarryNoEscapes(t *testing.T) {
	var b strings.Builder
	output{to: &b}.table([]string{"A", "B"}, [][]cell{{{"日本", bold}, {"x\x1b[2J\ny", plain}}})
	if want := "A     B\n日本  x\ufffd[2J y\n"; b.String() != want {
		t.Fatalf("got %q", b.String())
	}
}
