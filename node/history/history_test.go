package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/pty/record"
)

func TestBriefOfALongConversation(t *testing.T) {
	d := digest{dir: "/src/app", edited: map[string]bool{}}
	for turn := 1; turn <= 100; turn++ {
		long := strings.Repeat("é", 50000)
		for _, e := range []api.TranscriptEntry{
			{Type: api.EntryPrompt, Text: fmt.Sprint("request ", turn, ".\n", long)},
			{Type: api.EntryEdit, Text: fmt.Sprint("/src/app/file", turn%70)},
			{Type: api.EntryCommand, Text: fmt.Sprint("test ", turn), Exit: new(turn % 2)},
			{Type: api.EntryAnswer, Text: fmt.Sprint(long, "\x1b conclusion ", turn)},
		} {
			d.add(e)
		}
	}
	d.add(api.TranscriptEntry{Type: api.EntryNote, Text: "Interrupted."})
	brief := d.write(api.Conversation{Title: "A title", Kind: api.Claude})
	rest := brief
	for _, want := range []string{
		"of 100 turns", "> request 1.", "(71 earlier ones left out)\n- request 73.", "- request 97.", "(10 earlier ones left out)\n- file11\n",
		"`test 99`: exit status 1", "> request 98.", "conclusion 98", "> request 100.", "conclusion 100\n\nThen: Interrupted.",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order", want)
		}
	}
	if len(brief) > 40<<10 || brief != api.Plain(strings.ToValidUTF8(brief, "")) {
		t.Errorf("the brief has %d bytes, or is not plain text", len(brief))
	}
}

func TestCastJoinsCharactersAndShortensPauses(t *testing.T) {
	start := time.Unix(1000, 0)
	var c caster
	err := c.write(func(yield func(record.Chunk, error) bool) {
		yield(record.Chunk{Time: start, Cols: 80, Rows: 24, Data: []byte("a日")[:3]}, nil)
		yield(record.Chunk{Time: start.Add(time.Hour), Cols: 90, Rows: 24, Data: []byte("日\x1b[m")[2:]}, nil)
	})
	want := `{"version":2,"width":80,"height":24,"timestamp":1000}
[0.0000,"o","a"]
[2.0000,"r","90x24"]
[2.0000,"o","日\u001b[m"]
`
	if err != nil || string(c.lines) != want {
		t.Errorf("%v\n%s", err, c.lines)
	}
}

// FuzzPeerData gives the index a record and text as another machine could send
// them. Whatever is taken must leave it readable.
func FuzzPeerData(f *testing.F) {
	id := idOf(api.Claude, "s")
	part := func(generation uint32, number int) string {
		line, _ := json.Marshal(textPart{id, index.Version{Generation: generation, Revision: 1},
			index.Chunk{Number: number, Text: "login\n", Entries: []byte{10, 2, 2, 0, 0, 0}, Usage: []byte{2, 2, 2, 2, 2, 2, 2}}})
		return string(line)
	}
	f.Add([]byte(`{"kind":"claude","session":"s","entries":1,"updated":"2027-01-02T10:00:00Z"}`), []byte(part(1, 1)+part(1, 2)+part(1, 2)+part(3, 1)))
	f.Add([]byte(`{"kind":"claude","session":"s","entries":1,"updated":"9999-12-31T23:59:59-23:00"}`), []byte(part(1, 7)))
	x, err := index.Open(filepath.Join(f.TempDir(), "index.db"))
	packer, packerErr := zstd.NewWriter(nil)
	if err != nil || packerErr != nil {
		f.Fatal(err, packerErr)
	}
	f.Cleanup(func() { _ = x.Close() })

	f.Fuzz(func(t *testing.T, value, text []byte) {
		r, valid := parseRecord(id, value)
		if !valid {
			return
		}
		err := x.Write(func(tx *index.Tx) error {
			c, err := tx.Copy(id, "peer")
			if c.Record = r; err != nil {
				return err
			}
			return tx.Save(c)
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range [][]byte{text, packer.EncodeAll(text, nil)} {
			_ = x.Write(func(tx *index.Tx) error { // refusing is fine
				_, err := takeText(tx, "peer", bytes.NewReader(file))
				return err
			})
		}
		_, err = index.Read(x, func(v *index.View) (any, error) {
			c, copyErr := v.Copy(id, "peer")
			hits, _, searchErr := v.Search(index.Search{Query: "login", Limit: 5, Keep: func(string, string) bool { return true }})
			totals, totalsErr := v.Totals(index.Filter{}, time.UTC)
			var entries []api.TranscriptEntry
			entriesErr := v.Entries(c, 0, func(_ int, e api.TranscriptEntry) bool { entries = append(entries, e); return true })
			_, encodeErr := json.Marshal([]any{hits, totals, entries})
			if errs := []error{copyErr, searchErr, totalsErr, entriesErr, encodeErr}; slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
				t.Error(errs)
			}
			return nil, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
