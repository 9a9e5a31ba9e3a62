package crdt

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestNeverOnlineTogether(t *testing.T) {
	a, b, c := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "c")
	doc := Shared("projects")
	must(t, a.Set(doc, "a", 1))
	must(t, c.Set(doc, "c", 1))
	for _, end := range []*machine{a, c, a} {
		cut := connect(end, b)
		agree(t, doc, end, b)
		cut()
	}
	a.expect(t, doc, map[string]string{"a": "1", "c": "1"})
}

func TestForwardingResumesWhenALinkDies(t *testing.T) {
	a, b, c := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "c")
	defer connect(a, b)()
	defer connect(b, c)()
	doc := Owned(a.self, "agents")
	// Two pipes that are not joined: a and c each believe in a link that carries nothing.
	x, deadX := net.Pipe()
	y, deadY := net.Pipe()
	defer func() { _, _ = deadX.Close(), deadY.Close() }()
	cut := connectOver(a, c, x, y)
	_, err := deadY.Read(make([]byte, 1))
	must(t, err)
	must(t, c.Set(Shared("mark"), "after the link", 1))
	agree(t, Shared("mark"), b, c)
	must(t, a.Set(doc, "k", 1))
	agree(t, doc, a, b)
	cut()
	agree(t, doc, a, b, c)
	must(t, a.Set(doc, "k", 2))
	agree(t, doc, a, b, c)
}

type gatedConn struct {
	net.Conn
	open chan struct{}
}

func (c gatedConn) Read(p []byte) (int, error) { <-c.open; return c.Conn.Read(p) }

func TestPeerThatStopsReadingCostsBoundedMemory(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	doc := Owned(a.self, "agents")
	must(t, a.Set(doc, "k", ""))
	x, y := net.Pipe()
	gate := gatedConn{y, make(chan struct{})}
	defer connectOver(a, b, x, gate)()
	for i := range 40 {
		must(t, a.Set(doc, "k", fmt.Sprint(i, strings.Repeat("x", 200<<10))))
	}
	a.mu.Lock()
	for sess := range a.sessions {
		if len(sess.queue) > maxQueued {
			t.Errorf("%d bytes are queued", len(sess.queue))
		}
	}
	a.mu.Unlock()
	close(gate.open)
	agree(t, doc, a, b)
}

func TestReadersLimitWhatIsSent(t *testing.T) {
	a, b := newMachine(t, "a"), newMachine(t, "b")
	secret, open := Owned(a.self, "history"), Owned(a.self, "agents")
	var allowed atomic.Bool
	a.SetReaders(func(_ Author, doc Doc) bool { return doc != secret || allowed.Load() })
	must(t, a.Set(secret, "k", 0))
	defer connect(a, b)()
	for i := range 3 {
		must(t, a.Set(secret, "k", i))
		b.mu.Lock()
		for sess := range b.sessions {
			b.offer(sess, secret, a.position(secret))
		}
		b.mu.Unlock()
		must(t, a.Set(open, "k", i))
		agree(t, open, a, b)
	}
	b.expect(t, secret, map[string]string{})
	allowed.Store(true)
	a.MembersChanged()
	agree(t, secret, a, b)
}

func TestRevokedAuthorCountsOnlyAsAnAncestor(t *testing.T) {
	a, b, gone := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "gone")
	doc, agents := Shared("projects"), Owned(gone.self, "agents")
	must(t, gone.Set(doc, "before", 1))
	must(t, gone.Set(agents, "k", 1))
	cut := connect(gone, a)
	agree(t, doc, gone, a)
	agree(t, agents, gone, a)
	cut()

	b.revoke(gone)
	must(t, gone.Set(doc, "after", 1))
	for _, d := range []Doc{doc, agents} {
		must(t, b.accept(gone.export(t, d), &session{}))
		b.expect(t, d, map[string]string{})
	}
	defer connect(a, b)()
	a.revoke(gone)
	agree(t, doc, a, b)
	b.expect(t, doc, map[string]string{"before": "1"})
}

func (m *machine) identities(t *testing.T) <-chan Identity {
	news := make(chan Identity, 100)
	t.Cleanup(m.OnIdentity(func(id Identity) { news <- id }))
	return news
}

func TestRestoredBackupRepublishes(t *testing.T) {
	for _, rolls := range []int{0, 3} {
		a, b := newMachine(t, "a"), newMachine(t, "b")
		agents, ledger := Owned(a.self, "agents"), Ledger(a.self, "statements")
		must(t, a.Set(agents, "old", 1))
		must(t, a.Set(ledger, "old", 1))
		must(t, a.Close())
		backup, err := os.ReadFile(a.path)
		must(t, err)

		a.open(t)
		connect(a, b)
		for range rolls {
			must(t, a.Compact(agents))
		}
		for _, doc := range []Doc{agents, ledger} {
			must(t, a.Set(doc, "lost", 1))
			agree(t, doc, a, b)
		}
		must(t, a.Close())
		must(t, os.WriteFile(a.path, backup, 0o600))

		a.open(t)
		news := a.identities(t)
		must(t, a.Set(agents, "new", 1))
		must(t, a.Set(ledger, "new", 1))
		connect(a, b)
		if id := receive(t, news); id != Restored {
			t.Errorf("identity %v", id)
		}
		agree(t, agents, a, b)
		agree(t, ledger, a, b)
		b.expect(t, agents, map[string]string{"old": "1", "new": "1"})
		a.expect(t, ledger, map[string]string{"old": "1", "lost": "1", "new": "1"})
	}
}

func TestTwinsAreBothTold(t *testing.T) {
	one, two, hub := newMachine(t, "a"), newMachine(t, "a"), newMachine(t, "hub")
	doc := Owned(one.self, "agents")
	var news []<-chan Identity
	for i, m := range []*machine{one, two} {
		must(t, m.Set(doc, "k", i))
		news = append(news, m.identities(t))
		defer connect(m, hub)()
	}
	for _, c := range news {
		for id := Restored; id != Twin; {
			id = receive(t, c)
		}
	}
	if n := hub.position(doc).epoch.number; n > 6 {
		t.Errorf("the twins fought up to epoch %d", n)
	}
}
