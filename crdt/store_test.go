package crdt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestValuesSurviveRestart(t *testing.T) {
	m := newMachine(t, "a")
	docs := []Doc{Owned(m.self, "agents"), Ledger(m.self, "statements"), Shared("projects")}
	for _, doc := range docs {
		must(t, m.Update(doc, map[string]any{"a/1": "<é>", "a/2": 2, "b": []int{1}}))
		must(t, m.Delete(doc, "a/2", "missing"))
	}
	m.restart(t)
	for _, doc := range docs {
		must(t, m.Set(doc, "c", true))
		m.expect(t, doc, map[string]string{"a/1": `"<é>"`, "b": "[1]", "c": "true"})
		var text string
		if found, err := m.Get(doc, "a/1", &text); !found || err != nil || text != "<é>" {
			t.Errorf("Get = %q, %v, %v", text, found, err)
		}
		if found, err := m.Get(doc, "a/2", &text); found || err != nil {
			t.Errorf("Get of a deleted key = %v, %v", found, err)
		}
		if some, _ := m.List(doc, "a/"); len(some) != 1 {
			t.Errorf("List by prefix = %s", some)
		}
		version := m.Version(doc)
		must(t, m.Set(doc, "c", true))
		if m.Version(doc) != version {
			t.Error("writing the same value made a change")
		}
	}
}

func TestBadWritesChangeNothing(t *testing.T) {
	m, other := newMachine(t, "a"), newMachine(t, "b")
	doc := Owned(m.self, "agents")
	if err := m.Update(doc, map[string]any{"ok": 1, "big": strings.Repeat("x", MaxChange)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("oversized change: %v", err)
	}
	if err := other.Set(doc, "k", 1); !errors.Is(err, ErrNotOwner) {
		t.Errorf("another's document: %v", err)
	}
	for _, key := range []string{"", "\xff", "a\x00b", strings.Repeat("k", maxKey+1)} {
		if m.Update(doc, map[string]any{"ok": 1, key: 1}) == nil {
			t.Errorf("key %q was accepted", key)
		}
	}
	if docs := m.Docs(""); len(docs) != 0 {
		t.Errorf("refused writes left %v", docs)
	}
}

func TestEpochsBoundThePastAndHideNothing(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	defer connect(a, b)()
	doc := Owned(a.self, "agents")
	must(t, a.Set(doc, "steady", 1))
	agree(t, doc, a, b)
	events := make(chan Event, 1000)
	defer b.Watch("agents", func(e Event) { events <- e })()
	for i := range 600 {
		must(t, a.Set(doc, "state", i))
	}
	for e := (Event{}); string(e.Values["state"]) != "599"; {
		if e = receive(t, events); len(e.Values) != 1 {
			t.Fatalf("an event reports more than the changed key: %s", e.Values)
		}
	}
	if kept := b.export(t, doc); kept.epoch.number != 3 || len(kept.changes) > 256 {
		t.Errorf("epoch %d with %d changes", kept.epoch.number, len(kept.changes))
	}
}

func TestLargeDocumentRollsWholeAndUnloads(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	doc := Owned(a.self, "history/2027-01")
	for i := range 5 {
		must(t, a.Set(doc, fmt.Sprint(i), strings.Repeat("x", 1<<20)))
	}
	must(t, a.Compact(doc))
	part := a.export(t, doc)
	part.changes = part.changes[:1]
	if err := b.accept(part, &session{}); !errors.Is(err, errGap) || b.Version(doc) != 0 {
		t.Fatalf("a part of an epoch's base was taken: %v", err)
	}
	defer connect(a, b)()
	agree(t, doc, a, b)
	a.sweep()
	b.sweep()
	if len(a.loaded)+len(b.loaded) != 0 {
		t.Error("a large idle document stayed loaded")
	}
	must(t, a.Delete(doc, "0"))
	agree(t, doc, a, b)
}

func TestCompactLeavesNoTrace(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	defer connect(a, b)()
	doc := Owned(a.self, "history")
	must(t, a.Update(doc, map[string]any{"1": "a secret title", "2": "a kept title"}))
	agree(t, doc, a, b)
	must(t, a.Delete(doc, "1"))
	must(t, a.Compact(doc))
	agree(t, doc, a, b)
	must(t, b.Close())
	file, err := os.ReadFile(b.path)
	must(t, err)
	if bytes.Contains(file, []byte("a secret title")) || !bytes.Contains(file, []byte("a kept title")) {
		t.Error("the file should hold the kept title and not the deleted one")
	}
}

func TestSlowWatcherEndsWithTheLatest(t *testing.T) {
	m := newMachine(t, "a")
	doc := Owned(m.self, "agents")
	must(t, m.Set(doc, "n", -1))
	release, seen := make(chan struct{}), make(chan string, 3*maxBacklog)
	stop, err := m.Follow("agents", func(e Event) {
		if seen <- string(e.Values["n"]); string(e.Values["n"]) != "-1" {
			<-release
		}
	})
	must(t, err)
	defer stop()
	if len(seen) != 1 {
		t.Fatal("Follow returned before it reported the present content")
	}
	const last = maxBacklog + 200
	// The watcher is stuck on the first change, and has taken no others, before the rest come.
	must(t, m.Set(doc, "n", 0))
	if present, first := receive(t, seen), receive(t, seen); present != "-1" || first != "0" {
		t.Fatalf("it began with %s and %s", present, first)
	}
	for i := range last {
		must(t, m.Set(doc, "n", i+1))
	}
	close(release)
	calls := 0
	for receive(t, seen) != fmt.Sprint(last) {
		calls++
	}
	if calls > maxBacklog {
		t.Errorf("%d calls: the backlog was not merged", calls)
	}
}

func TestDamagedStoredChangeIsFetchedAgain(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	docs := []Doc{Shared("projects"), Owned(a.self, "agents"), Owned(b.self, "agents")}
	writers := []*machine{a, a, b}
	cut := connect(a, b)
	for i, doc := range docs {
		must(t, writers[i].Set(doc, "1", 1))
		must(t, writers[i].Set(doc, "2", 2))
		agree(t, doc, a, b)
	}
	cut()
	must(t, b.disk.exec("UPDATE changes SET signed = substr(signed, 1, 120) WHERE id & 1"))
	b.restart(t)
	defer connect(a, b)()
	for i, doc := range docs {
		must(t, writers[i].Set(doc, "3", 3))
		agree(t, doc, a, b)
		b.expect(t, doc, map[string]string{"1": "1", "2": "2", "3": "3"})
	}
}
