package nodetest

import (
	"os"
	"path/filepath"
	"sync"

	"hesper/node/nodetest/model"
)

// Lab is a set of machines, the networks between them and their model server.
type Lab struct {
	// Model answers the agent CLIs of every machine.
	Model *model.Server
	// Dir holds every file of the lab.
	Dir string

	t T
	// fabric is the namespace of the bridges, so that the host's own network
	// is never touched. It and lan are nil unless Isolated.
	fabric *namespace
	lan    *Network

	mu     sync.Mutex
	serial int
}

// New returns an empty lab that is removed when t ends.
func New(t T) *Lab {
	t.Helper()
	// Not t.TempDir: its long names would not fit in a socket address.
	dir, err := os.MkdirTemp("", "hesper-lab")
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	lab := &Lab{Model: model.New(), Dir: dir, t: t}
	startJanitor(t, dir)
	if Isolated() {
		lab.fabric = lab.newNamespace()
		lab.lan = lab.Network()
	}
	return lab
}

// Node returns a new machine on the LAN whose daemon is running. flags are
// added to every start of "hesperd serve".
func (l *Lab) Node(name string, flags ...string) *Machine {
	l.t.Helper()
	m := l.Machine(name)
	m.StartDaemon(flags...)
	return m
}

// next returns a number that the lab has not used before, counting from 1.
func (l *Lab) next() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	return l.serial
}

func (l *Lab) newNamespace() *namespace {
	l.t.Helper()
	ns, err := newNamespace()
	must(l.t, err)
	l.t.Cleanup(ns.close)
	return ns
}
