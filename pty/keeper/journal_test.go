package keeper

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func testJournal(t *testing.T) *journal {
	dir := t.TempDir()
	j, err := openJournal(dir)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, lockFile), nil, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.file.Close() })
	return j
}

func TestTheJournalIsBoundedAndSaysWhatWasDropped(t *testing.T) {
	t.Parallel()
	j := testJournal(t)
	j.segmentSize = 1000
	keepingUp := &journalReader{dir: j.dir, lines: bufio.NewReader(nil)}
	defer keepingUp.close()
	for seq := uint64(1); seq <= 300; seq++ {
		var got []Event
		if err := j.add(Event{Kind: EventTitle}); err != nil {
			t.Fatal(err)
		}
		if err := keepingUp.read(func(e Event) error { got = append(got, e); return nil }); err != nil || len(got) != 1 || got[0].Seq != seq {
			t.Fatalf("at %d a follower read %+v, %v", seq, got, err)
		}
	}
	if files, _ := os.ReadDir(j.dir); len(files) != segmentsKept+1 {
		t.Errorf("%d files", len(files))
	}
	late, err := Events(j.dir, 5)
	if err != nil || late[0].Kind != EventGap || late[0].Seq+uint64(len(late))-1 != 300 {
		t.Fatalf("%d events from %+v, %v", len(late), late[0], err)
	}
	if last, _ := Events(j.dir, 280); len(last) != 20 || last[0].Seq != 281 {
		t.Fatalf("after 280: %+v", last)
	}
}

func TestEventsOutlastAFailingDiskButWritesDoNot(t *testing.T) {
	t.Parallel()
	j := testJournal(t)
	working := j.file
	j.file, _ = os.Open(working.Name())
	if j.commit(Event{Kind: EventWrite}) == nil || j.add(Event{Kind: EventTitle}) == nil || j.commit(Event{Kind: EventWrite}) == nil {
		t.Fatal("a read-only file took an event")
	}
	j.file.Close()
	j.file = working
	if err := j.commit(Event{Kind: EventWrite}); err != nil {
		t.Fatal(err)
	}
	if events, _ := Events(j.dir, 0); len(events) != 2 || events[0].Kind != EventTitle || events[1].Seq != 2 {
		t.Fatalf("%+v", events)
	}
}

func TestANewerJournalIsRefused(t *testing.T) {
	t.Parallel()
	j := testJournal(t)
	if err := os.WriteFile(j.file.Name(), []byte("{\"version\":2}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Events(j.dir, 0); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Fatal(err)
	}
}

func FuzzJournalLines(f *testing.F) {
	f.Add("{\"version\":1}\n{\"seq\":1,\"kind\":\"start\"}\n\x00\x00\n{\"seq\":4,\"kind\":\"exit\"}\n{\"seq\":5,\"kind\":\"hook\",\"hook\":{}}")
	f.Fuzz(func(t *testing.T, file string) {
		var r journalReader
		var last uint64
		for line := range strings.Lines(file) {
			_ = r.take([]byte(line), func(e Event) error {
				if e.Seq <= last || e.Kind != EventGap && e.Seq != last+1 || !e.complete() {
					t.Fatalf("%+v after %d", e, last)
				}
				last = e.Seq
				return nil
			})
		}
	})
}
