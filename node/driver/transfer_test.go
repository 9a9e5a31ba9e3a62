package driver

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCopyFilesLeavesOutAHalfWrittenLine(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "a.jsonl"), filepath.Join(t.TempDir(), "deep", "a.jsonl")
	if err := os.WriteFile(from, []byte("one\n"+strings.Repeat("x", 9000)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := CopyFiles(from, to); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(to); string(got) != "one\n" {
		t.Errorf("copied %.20q", got)
	}
}

func TestMergeFilesLosesNoTurn(t *testing.T) {
	for _, c := range []struct {
		here, arriving string
		want           []string
	}{
		{"1\n", "1\n2\n", []string{"1\n2\n"}},
		{"1\n2\n", "1\n", []string{"1\n2\n"}},
		{"1\nhere\n", "1\nthere\n", []string{"1\nthere\n", "1\nhere\n"}},
	} {
		from, to := t.TempDir(), t.TempDir()
		for dir, content := range map[string]string{from: c.arriving, to: c.here} {
			if err := os.WriteFile(filepath.Join(dir, "a.jsonl"), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := MergeFiles(from, to); err != nil {
			t.Fatal(err)
		}
		var got []string
		entries, _ := os.ReadDir(to)
		for _, entry := range entries {
			content, _ := os.ReadFile(filepath.Join(to, entry.Name()))
			got = append(got, string(content))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q onto %q left %q", c.arriving, c.here, got)
		}
	}
}
