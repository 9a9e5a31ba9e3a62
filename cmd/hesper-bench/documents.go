package main

import (
	"context"
	"crypto/ed25519"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/pool"
)

var yearChanges = flag.Int("year", 100_000, "the state changes of the benchmark `year`; a busy year has 1000000")

// simulation is document stores in this process, joined by pipes.
type simulation struct {
	b       *bench
	stores  []*crdt.Store
	traffic atomic.Int64
	changed chan struct{}
}

type countedPipe struct {
	net.Conn
	written *atomic.Int64
}

func (p countedPipe) Write(data []byte) (int, error) {
	p.written.Add(int64(len(data)))
	return p.Conn.Write(data)
}

func newSimulation(b *bench) *simulation { return &simulation{b: b, changed: make(chan struct{}, 1)} }

func (s *simulation) open(dir string, key ed25519.PrivateKey) {
	store, err := crdt.Open(filepath.Join(dir, "documents.db"), key, crdt.Options{})
	s.b.check(err)
	store.SetMembers(func(crdt.Author) bool { return true })
	store.Watch("", func(crdt.Event) {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	})
	s.stores = append(s.stores, store)
}

func (s *simulation) connectAll() {
	for i, a := range s.stores {
		for _, b := range s.stores[:i] {
			x, y := net.Pipe()
			go func() { _ = a.Sync(context.Background(), b.Self(), countedPipe{x, &s.traffic}) }() // until close
			go func() { _ = b.Sync(context.Background(), a.Self(), countedPipe{y, &s.traffic}) }()
		}
	}
}

func (s *simulation) close() {
	for _, store := range s.stores {
		s.b.check(store.Close())
	}
}

func agentsOf(store *crdt.Store) crdt.Doc { return crdt.Owned(store.Self(), "agents") }

// change gives one of a machine's 30 agents its n'th state.
func (s *simulation) change(store *crdt.Store, n int) {
	id := api.AgentID(fmt.Sprintf("a%.3s%02d", store.Self(), n%30))
	s.b.check(store.Set(agentsOf(store), string(id), api.Agent{
		ID: id, Name: "fix-the-login-redirect", Kind: api.Claude, Profile: "claude", State: api.States[n%7], Summary: fmt.Sprint("Running the tests of step ", n),
		Project: "app", Dir: "/home/user/worktrees/app/fix-the-login-redirect", Branch: "fix-the-login-redirect", Session: "33333333-3333-4333-8333-333333333333",
		Created: time.Now(), Since: time.Now(), Turns: n,
	}))
}

// converge waits until every store has all that the writers have written.
func (s *simulation) converge(writers ...*crdt.Store) {
	for _, writer := range writers {
		doc := agentsOf(writer)
		for slices.ContainsFunc(s.stores, func(store *crdt.Store) bool { return store.Version(doc) != writer.Version(doc) }) {
			select {
			case <-s.changed:
			case <-time.After(nodetest.Patience):
				s.b.Fatalf("%s did not converge", doc)
			}
		}
	}
}

var _ = register("year", `
	Five paired machines are stopped, and their own document stores are opened in one process and
	joined by pipes. They take turns changing their 30 agents each (-year says how often), and each
	change is timed until all five have stored it. The first and last 2,740 changes are a day's
	worth. Then the first machine's daemon starts on the result, timed until it has listed agents.`,
	func(b *bench) {
		lab, sim := nodetest.New(b), newSimulation(b)
		machines := []*nodetest.Machine{lab.Node("m0")}
		for i := 1; i < 5; i++ {
			machines = append(machines, lab.Node(fmt.Sprint("m", i)))
			lab.Pair(machines[0], machines[i])
		}
		for _, m := range machines {
			m.StopDaemon()
			key, err := pool.LoadKey(m.StateDir)
			b.check(err)
			sim.open(m.StateDir, key)
		}
		sim.connectAll()
		const day = 2740
		took := make([]time.Duration, max(b.count(*yearChanges, 0), 2*day))
		for i := range took {
			store, start := sim.stores[i%5], time.Now()
			sim.change(store, i/5)
			sim.converge(store)
			took[i] = time.Since(start)
		}
		sim.close()
		b.report(row{what: fmt.Sprintf("A change on five machines after %d, p50", len(took)), unit: "µs", ours: micros(median(took[len(took)-day:])),
			peer: "on day one", theirs: micros(median(took[:day])), target: atMostTimes(1.1)})

		m, start := machines[0], time.Now()
		m.StartDaemon()
		if listed := len(m.Agents()); listed < 4*30 {
			b.Fatalf("the daemon lists %d agents", listed)
		}
		b.report(row{what: "Daemon start after that", unit: "ms", ours: millis(time.Since(start)), target: atMost(300)})
		b.report(row{what: "Its peak memory", unit: "MB", ours: peakMemory(b, m.Daemon().PID()), target: atMost(100)})
		info, err := os.Stat(filepath.Join(m.StateDir, "documents.db"))
		b.check(err)
		b.report(row{what: "Its documents on disk", unit: "MB", ours: float64(info.Size()) / 1e6})
	})

var _ = register("documents-64", `
	64 document stores in one process, each with 30 agents written while apart, are all joined to
	each other by pipes at once. Then each changes one agent. Traffic is all bytes on all pipes.`,
	func(b *bench) {
		dir, sim := nodetest.New(b).Dir, newSimulation(b)
		defer sim.close()
		nodes := b.count(64, 16)
		for i := range nodes {
			_, key, err := ed25519.GenerateKey(nil)
			b.check(err)
			sim.open(filepath.Join(dir, fmt.Sprint(i)), key)
			for n := range 30 {
				sim.change(sim.stores[i], n)
			}
		}
		measure := func(what string, do func()) {
			start, before := time.Now(), sim.traffic.Load()
			do()
			sim.converge(sim.stores...)
			b.report(row{what: fmt.Sprintf(what, nodes), unit: "ms", ours: millis(time.Since(start))})
			b.report(row{what: "Its traffic for each node", unit: "KB", ours: float64(sim.traffic.Load()-before) / 1e3 / float64(nodes)})
		}
		measure("%d nodes converge from nothing shared", sim.connectAll)
		measure("%d nodes converge after a change on each", func() {
			for _, store := range sim.stores {
				sim.change(store, 30)
			}
		})
	})
