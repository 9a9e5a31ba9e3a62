package crdt

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func keyOf(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// machine is a store that can be restarted and takes everyone for a member.
type machine struct {
	*Store
	name, path string
	revoked    sync.Map
}

func newMachine(t failer, name string) *machine {
	dir, err := os.MkdirTemp("", "crdt")
	must(t, err)
	m := &machine{name: name, path: filepath.Join(dir, "docs.db")}
	m.open(t)
	t.Cleanup(func() {
		must(t, m.Close())
		must(t, os.RemoveAll(dir))
	})
	return m
}

func (m *machine) open(t failer) {
	var err error
	m.Store, err = Open(m.path, keyOf(m.name), Options{Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	m.SetMembers(func(a Author) bool { _, gone := m.revoked.Load(a); return !gone })
}

func (m *machine) restart(t failer) {
	must(t, m.Close())
	m.open(t)
}

func (m *machine) revoke(other *machine) {
	m.revoked.Store(other.self, true)
	m.MembersChanged()
}

func (m *machine) content(t failer, doc Doc) map[string]string {
	all, err := m.List(doc, "")
	must(t, err)
	text := map[string]string{}
	for key, value := range all {
		text[key] = string(value)
	}
	return text
}

func (m *machine) expect(t failer, doc Doc, want map[string]string) {
	t.Helper()
	if got := m.content(t, doc); !reflect.DeepEqual(got, want) {
		t.Fatalf("%s holds %v in %s, want %v", m.name, got, doc, want)
	}
}

func connect(a, b *machine) (cut func()) {
	x, y := net.Pipe()
	return connectOver(a, b, x, y)
}

func connectOver(a, b *machine, x, y net.Conn) (cut func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var both sync.WaitGroup
	sa, sb := a.Store, b.Store
	both.Go(func() { _ = sa.Sync(ctx, sb.self, x) })
	both.Go(func() { _ = sb.Sync(ctx, sa.self, y) })
	return func() { cancel(); both.Wait() }
}

// await checks cond after each change on any of the machines.
func await(t failer, what string, cond func() bool, machines ...*machine) {
	t.Helper()
	changed := make(chan struct{}, 1)
	for _, m := range machines {
		defer m.Watch("", func(Event) { signal(changed) })()
	}
	deadline := time.After(time.Minute)
	for !cond() {
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func agree(t failer, doc Doc, machines ...*machine) {
	t.Helper()
	await(t, "agreement on "+doc.String(), func() bool {
		version := machines[0].Version(doc)
		for _, m := range machines {
			if m.Version(doc) != version {
				return false
			}
		}
		return true
	}, machines...)
	for _, m := range machines[1:] {
		m.expect(t, doc, machines[0].content(t, doc))
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

func (m *machine) export(t failer, doc Doc) batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	b, err := m.beyond(m.document(doc), position{})
	must(t, err)
	return b
}

func (m *machine) position(doc Doc) position {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.document(doc).at
}
