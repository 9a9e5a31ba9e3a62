package index

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/node/driver/transcript"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIndex(t testing.TB) *Index {
	x, err := Open(filepath.Join(t.TempDir(), "index.db"))
	must(t, err)
	t.Cleanup(func() { must(t, x.Close()) })
	return x
}

// say appends to the copy "ID" or "ID@MACHINE", as of a minute after noon.
func say(t testing.TB, x *Index, name string, minute int, usage []transcript.Usage, texts ...string) {
	id, machine, _ := strings.Cut(name, "@")
	must(t, x.Write(func(tx *Tx) error {
		c, err := tx.Copy(id, api.MachineID(machine))
		must(t, err)
		c.Kind, c.Project, c.Dir, c.Updated = api.Claude, "p-"+id, "/src/"+id, noon.Add(time.Duration(minute)*time.Minute)
		var entries []transcript.Entry
		for _, text := range texts {
			entries = append(entries, transcript.Entry{TranscriptEntry: api.TranscriptEntry{Type: api.EntryAnswer, Text: text}})
		}
		must(t, tx.Append(c, entries, usage, c.Updated))
		return tx.Save(c)
	}))
}

func search(t testing.TB, x *Index, s Search) (hits []Hit, ids string) {
	t.Helper()
	s.Keep = func(string, string) bool { return true }
	if s.Limit == 0 {
		s.Limit = 20
	}
	hits, err := Read(x, func(v *View) ([]Hit, error) {
		hits, more, err := v.Search(s)
		for _, hit := range hits {
			ids += hit.Copies[0].ID
		}
		if more {
			ids += "+"
		}
		return hits, err
	})
	must(t, err)
	return hits, ids
}

var filler = strings.Repeat("filler ", chunkSize/7)

func corpus(t testing.TB) *Index {
	x := newIndex(t)
	say(t, x, "a", 1, nil, "Fix the login redirect in src/foo-bar.go, she said \"NOT now\".", filler, "a Café in Straße: naïve C++ => done ✅", filler)
	say(t, x, "b", 2, nil, "The redirect after", filler, "a login; plan c")
	say(t, x, "c", 3, nil, "修复登录重定向的问题。ログインのリダイレクトを直す ｶﾀｶﾅ 로그인을 고치다 Привет")
	return x
}

func TestAnyQueryIsPlainText(t *testing.T) {
	x := corpus(t)
	for query, want := range map[string][2]string{
		"":                   {"cba"},
		"login redirect":     {"ab", "login redirect"},
		`"login redirect"`:   {"a", "login redirect"},
		"the login redirect": {"a", "the login redirect"},
		"plan login after":   {"b", "login"},
		"redir":              {"ba", "redir"},
		"redir ":             {""},
		"foo-bar.go":         {"a", "foo-bar.go"},
		"/src/foo-bar.go:":   {"a", "src/foo-bar.go"},
		`said "NOT`:          {"a", `said "NOT`},
		"login NOT redirect": {"a", "redirect"},
		"cafe STRASSE":       {"a", "Straße"},
		"nai\u0308ve":        {"a", "naïve"},
		"c++":                {"a", "C++"},
		"=>":                 {"a", "=>"},
		"✅":                  {"a", "✅"},
		`"`:                  {"a", `"`},
		"重定向":                {"c", "重定向"},
		"定重":                 {""},
		"リダイレクト":             {"c", "リダイレクト"},
		"カタカナ":               {"c", "ｶﾀｶﾅ"},
		"로그인":                {"c", "로그인"},
		"привет":             {"c", "Привет"},
		"p-b":                {"b", "p-b"},
		"text:login OR *":    {""},
	} {
		hits, ids := search(t, x, Search{Query: query})
		if ids != want[0] || want[1] != "" && !slices.Contains(hits[0].Matches, want[1]) {
			t.Errorf("%q found %q with %+v, want %q", query, ids, hits, want)
		}
	}
	if hits, _ := search(t, x, Search{Query: "naive"}); hits[0].Entry != 2 || hits[0].Text != "a Café in Straße: naïve C++ => done ✅" {
		t.Errorf("snippet %+v", hits[0].Snippet)
	}
}

func TestFiltersPagesAndCopies(t *testing.T) {
	x := corpus(t)
	say(t, x, "a@mini", 9, nil, "login")
	for want, s := range map[string]Search{
		"ac+": {Limit: 2},
		"b":   {Limit: 2, Offset: 2},
		"ab":  {Query: "login"},
		"a":   {Filter: Filter{Machine: "mini"}},
		"c":   {Filter: Filter{Project: "P-C", Dir: "/sr"}},
		"acb": {Filter: Filter{Dir: "/src"}},
		"cb":  {Filter: Filter{Since: noon.Add(2 * time.Minute), Until: noon.Add(9 * time.Minute)}},
		"":    {Filter: Filter{Kind: api.Codex}},
	} {
		if _, ids := search(t, x, s); ids != want {
			t.Errorf("%+v found %q, want %q", s, ids, want)
		}
	}
}

func TestManyMatchesComeNewestFirst(t *testing.T) {
	x := newIndex(t)
	for i := range fewCopies + 5 {
		say(t, x, fmt.Sprint(i, " "), i, nil, "common"+strings.Repeat(" other", i%2))
	}
	if _, ids := search(t, x, Search{Query: "common", Offset: 1, Limit: 2}); ids != "303 302 +" {
		t.Errorf("found %q", ids)
	}
}

func TestEntriesComeBackAcrossChunksAndAppends(t *testing.T) {
	x := newIndex(t)
	var want []string
	for i := range 40 {
		want = append(want, fmt.Sprint("line\n", i, strings.Repeat("é", i*50)))
		say(t, x, "a", i, nil, want[i])
	}
	for _, from := range []int{0, 17, 39, 40} {
		got, err := Read(x, func(v *View) (got []string, err error) {
			c, _ := v.Copy("a", "")
			err = v.Entries(c, from, func(_ int, e api.TranscriptEntry) bool { got = append(got, e.Text); return true })
			return got, err
		})
		if err != nil || !slices.Equal(got, want[from:]) {
			t.Errorf("from %d: %d entries, %v", from, len(got), err)
		}
	}
}

func TestUsageIsCountedOnce(t *testing.T) {
	x := newIndex(t)
	call := func(key uint64, hours int) transcript.Usage {
		return transcript.Usage{Key: key, Time: noon.Add(time.Duration(hours) * time.Hour), Tokens: api.Tokens{Output: int64(key)}}
	}
	say(t, x, "a@laptop", 1, []transcript.Usage{call(1, 0)}, "begun")
	say(t, x, "a@mini", 2, []transcript.Usage{call(1, 0), call(10, 24)}, "begun", "moved")
	say(t, x, "b@mini", 3, []transcript.Usage{call(1, 0), call(100, 24)}, "begun", "forked")
	must(t, x.Write(func(tx *Tx) error {
		return tx.Save(&Copy{ID: "c", Machine: "other", Record: Record{Entries: 1, Updated: noon, Tokens: api.Tokens{Output: 1000}}})
	}))
	for want, filter := range map[string]Filter{
		"1111 other=1000 mini=110 laptop=1 2027-01-02=1001 2027-01-03=110": {},
		"110 mini=110 2027-01-03=110":                                      {Since: noon.Add(time.Hour)},
		"100 mini=100 2027-01-03=100":                                      {Project: "p-b"},
	} {
		totals, err := Read(x, func(v *View) (api.HistoryTotals, error) { return v.Totals(filter, time.UTC) })
		got := fmt.Sprint(totals.Tokens.Total())
		for _, sum := range append(totals.Machines, totals.Days...) {
			got += fmt.Sprintf(" %s=%d", sum.Name, sum.Tokens.Total())
		}
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestDroppedTextLeavesTheFile(t *testing.T) {
	x := corpus(t)
	say(t, x, "s", 1, nil, "zzsecretword")
	say(t, x, "s", 2, nil, "more")
	must(t, x.Write(func(tx *Tx) error {
		c, _ := tx.Copy("s", "")
		return tx.Drop(c)
	}))
	must(t, x.Close()) // the debt outlasts the process
	must(t, x.open())
	must(t, x.Scrub())
	if owed, err := Read(x, (*View).scrubOwed); owed != "" || err != nil {
		t.Errorf("a scrub is still owed: %q, %v", owed, err)
	}
	for _, suffix := range []string{"", "-wal"} {
		if file, err := os.ReadFile(x.path + suffix); err != nil || bytes.Contains(file, []byte("secretword")) {
			t.Errorf("index.db%s still has the word, or %v", suffix, err)
		}
	}
	say(t, x, "t", 1, nil, "in the same row")
	if _, ids := search(t, x, Search{Query: "zzsecretword"}); ids != "" {
		t.Errorf("found %q", ids)
	}
}

func TestDamageFoundInUseEmptiesTheIndex(t *testing.T) {
	x, emptied := corpus(t), false
	x.Emptied.Subscribe(func(struct{}) { emptied = true })
	must(t, x.Write(func(tx *Tx) error { return tx.exec("UPDATE copies SET data = 'garbage'") }))
	if _, err := Read(x, func(v *View) ([]*Copy, error) { return v.Copies("a") }); err == nil || !emptied {
		t.Fatalf("%v, emptied %v", err, emptied)
	}
	say(t, x, "n", 1, nil, "login")
	if _, ids := search(t, x, Search{Query: "login"}); ids != "n" {
		t.Errorf("found %q", ids)
	}
}

// FuzzSearch checks that no query is an error, and that a text finds itself.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{`a "b c`, "NEAR(a b) ^x", "日本語 ✅ 👩‍💻 café", "ǅ ½ ﬁ", "-- ; '", "\xff\x00"} {
		f.Add(seed)
	}
	x := corpus(f)
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 200 {
			return
		}
		search(t, x, Search{Query: text})
		if text = strings.TrimSpace(text); !utf8.ValidString(text) || strings.ContainsAny(text, "\x00“”") {
			return
		}
		say(t, x, "self", 99, nil, "before "+text+" after")
		_, ids := search(t, x, Search{Query: text})
		must(t, x.Write(func(tx *Tx) error {
			c, _ := tx.Copy("self", "")
			return tx.Drop(c)
		}))
		if !strings.Contains(ids, "self") {
			t.Fatalf("%q does not find itself", text)
		}
	})
}

// FuzzChunk feeds what another machine could send to all that reads a chunk.
func FuzzChunk(f *testing.F) {
	f.Add(appendEntry(nil, api.TranscriptEntry{Type: api.EntryPrompt, Text: "é login"}), "é login\n")
	q, _ := parseQuery("login é")
	f.Fuzz(func(t *testing.T, entries []byte, text string) {
		k := Chunk{Number: 1, Entries: entries, Text: text}
		if k.check(0) == nil && !utf8.ValidString(q.snippet(k, &folded{}).Text) {
			t.Fatal("the snippet is not UTF-8")
		}
	})
}
