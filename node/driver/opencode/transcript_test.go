package opencode

import (
	"database/sql"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/driver/transcript/transcripttest"
)

// sampleSessions fills a database like OpenCode's from one of its exports.
func sampleSessions(t *testing.T) (store sessionStore, src transcript.Source, run func(string, ...any)) {
	store = sessionStore{path: filepath.Join(t.TempDir(), "opencode.db")}
	db, err := sql.Open("sqlite", store.path+"?_pragma=synchronous(off)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	run = func(query string, args ...any) {
		t.Helper()
		if _, err := db.Exec(query, args...); err != nil {
			t.Fatal(err)
		}
	}
	run(`CREATE TABLE session AS SELECT 'ses_1' id, NULL parent_id, 'A title' title, '/home/user/app' directory, 1 time_updated;
		CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)`)
	for m := range transcript.Value(transcripttest.Sample(t, "transcript.export.json")).Get("messages").Items() {
		id := m.Get("info", "id").Text()
		run("INSERT INTO message VALUES (?, 'ses_1', ?, ?)", id, m.Get("info", "time", "created").Int(), string(m.Get("info")))
		for part := range m.Get("parts").Items() {
			run("INSERT INTO part VALUES (?, ?, ?)", part.Get("id").Text(), id, string(part))
		}
	}
	sources, err := store.Sources(t.Context(), store.path+"-wal")
	if err != nil || len(sources) != 1 {
		t.Fatal(sources, err)
	}
	return store, sources[0], run
}

func TestSessionSample(t *testing.T) {
	store, src, _ := sampleSessions(t)
	for _, limit := range []int64{0, 1} {
		transcripttest.Read(t, store, src, limit).Expect(t, transcripttest.Demo, api.Tokens{Input: 480, Output: 168, CacheRead: 3600, CacheWrite: 120})
	}
}

func TestSessionThatGrowsAndIsReverted(t *testing.T) {
	store, src, run := sampleSessions(t)
	var cursor transcript.Cursor
	expect := func(entries int, unfinished, restarted bool) {
		t.Helper()
		p, err := store.Read(t.Context(), src, cursor, transcript.Options{})
		if err != nil || len(p.Entries) != entries || p.Next.Unfinished != unfinished || p.Restarted != restarted {
			t.Fatalf("%+v, %v", p, err)
		}
		cursor = p.Next
	}
	expect(8, false, false)
	run(`INSERT INTO message VALUES ('z', 'ses_1', 9e15, '{"role":"assistant","time":{}}'); INSERT INTO part VALUES ('p', 'z', '{"type":"text","text":"half"}')`)
	expect(0, true, false)
	run(`UPDATE message SET data = '{"role":"assistant","time":{"completed":1}}' WHERE id = 'z'`)
	expect(1, false, false)
	run(`DELETE FROM message WHERE id = 'z'`)
	expect(8, false, true)
}

func FuzzSessionMessage(f *testing.F) {
	for m := range transcript.Value(transcripttest.Sample(f, "transcript.export.json")).Get("messages").Items() {
		for part := range m.Get("parts").Items() {
			f.Add([]byte(m.Get("info")), []byte(part))
		}
	}
	f.Fuzz(func(t *testing.T, info, part []byte) {
		p := &transcript.Piece{Options: transcript.Options{Wrote: true}}
		readMessage(p, storedMessage{info: transcript.Value(info).Object()}, []transcript.Value{part})
		for _, e := range p.Entries {
			if e.Text == "" || !utf8.ValidString(e.Text) {
				t.Fatalf("entry %q", e.Text)
			}
		}
	})
}
