// Package transcripttest holds the checks that every reader of transcripts must pass.
package transcripttest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/node/driver/transcript"
)

// Reading is all that a store yields of a conversation.
type Reading struct {
	Entries    []transcript.Entry
	Usage      []transcript.Usage
	Unreadable api.Unreadable
}

// Read reads a conversation in pieces of about limit bytes, passing the cursor through JSON.
func Read(t testing.TB, store transcript.Store, src transcript.Source, limit int64) (all Reading) {
	t.Helper()
	for cursor := (transcript.Cursor{}); ; {
		p, err := store.Read(context.Background(), src, cursor, transcript.Options{Limit: limit, Wrote: true})
		if err != nil || p.Restarted {
			t.Fatalf("read %s: %v, %+v", src.Path, err, p)
		}
		all = Reading{append(all.Entries, p.Entries...), append(all.Usage, p.Usage...), all.Unreadable.Plus(p.Unreadable)}
		if !p.More {
			return all
		}
		stored, err := json.Marshal(p.Next)
		if cursor = (transcript.Cursor{}); err != nil || json.Unmarshal(stored, &cursor) != nil {
			t.Fatalf("cursor %s: %v", stored, err)
		}
	}
}

// Outline is one line for each entry: turn, type, the start of its text, and how it ended.
func (r Reading) Outline() string {
	var b strings.Builder
	for _, e := range r.Entries {
		fmt.Fprintf(&b, "%d %s %s", e.Turn, e.Type, api.Line(e.Text, 40))
		if e.Exit != nil {
			fmt.Fprintf(&b, " = %d", *e.Exit)
		} else if e.Failed {
			b.WriteString(" failed")
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// Expect compares the outline, and the sum of the usage.
func (r Reading) Expect(t testing.TB, outline string, tokens api.Tokens) {
	t.Helper()
	var sum api.Tokens
	for _, u := range r.Usage {
		sum = sum.Plus(u.Tokens)
	}
	if got := r.Outline(); got != strings.TrimPrefix(outline, "\n") || sum != tokens {
		t.Errorf("read %+v and\n%swant %+v and%s", sum, got, tokens, outline)
	}
}

// Demo is the outline of the sample conversation that each CLI had.
const Demo = `
1 prompt Fix the login redirect PINEAPPLE @dem…
1 answer I'll look at the project first.
1 command ls -la = 0
1 answer Now the login handler.
1 command cat main.go = 0
1 answer I'll add the helper.
1 edit /home/user/app/next.go
1 answer The redirect loop comes from ` + "`login()" + `…
`

// File puts content into a new file.
func File(t testing.TB, content []byte) transcript.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "conversation.jsonl")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return transcript.Source{Conversation: "conversation", Path: path}
}

// Sample returns a file of the package's testdata.
func Sample(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Survives checks that a JSON Lines sample reads the same line by line, as other
// programs save it, and with damage between its records.
func Survives(t *testing.T, store transcript.Store, sample []byte) {
	want := Read(t, store, File(t, sample), 0)
	if want.Unreadable != (api.Unreadable{}) {
		t.Errorf("the sample has %+v", want.Unreadable)
	}
	lines := bytes.Count(sample, []byte("\n"))
	each := func(with string) []byte { return bytes.ReplaceAll(sample, []byte("\n"), []byte(with)) }
	for name, variant := range map[string]struct {
		content []byte
		lost    api.Unreadable
	}{
		"as it is":          {content: sample},
		"BOM and CRLF":      {content: append([]byte("\ufeff"), each("\r\n")...)},
		"no final newline":  {content: bytes.TrimSpace(sample)},
		"blank lines":       {content: each("\n \n")},
		"torn last line":    {content: append(bytes.Clone(sample), `{"type":"user","message":{"con`...)},
		"garbage lines":     {each("\n\x00\xff{\"type\n"), api.Unreadable{Malformed: lines}},
		"unknown records":   {each("\n{\"type\":\"from-the-future\"}\n"), api.Unreadable{Unknown: lines}},
		"joined with tears": {append(each("\n"+`{"type":"user","text":"cut \"sho`), '\n'), api.Unreadable{Malformed: lines}},
	} {
		for _, limit := range []int64{0, 1} {
			got := Read(t, store, File(t, variant.content), limit)
			if !reflect.DeepEqual(got, Reading{want.Entries, want.Usage, variant.lost}) {
				t.Errorf("%s, in pieces of %d: %+v and\n%s", name, limit, got.Unreadable, got.Outline())
			}
		}
	}
}

// Fuzz checks that any file yields valid text, and the same in pieces as whole.
func Fuzz(f *testing.F, store transcript.Store, samples ...[]byte) {
	for _, sample := range samples {
		lines := bytes.SplitAfter(sample, []byte("\n"))
		for i := 0; i+2 <= len(lines); i += 2 {
			f.Add(bytes.Join(lines[i:min(i+3, len(lines))], nil))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		src := File(t, content)
		whole := Read(t, store, src, 0)
		for _, e := range whole.Entries {
			if e.Text == "" || !utf8.ValidString(e.Text) || strings.Contains(e.Text, "\x00") {
				t.Fatalf("entry %q", e.Text)
			}
		}
		// The cursor is JSON, which cannot hold what is not UTF-8.
		if pieces := Read(t, store, src, 1); utf8.Valid(content) && pieces.Outline() != whole.Outline() {
			t.Fatalf("in pieces\n%swhole\n%s", pieces.Outline(), whole.Outline())
		}
	})
}
