// Package node wires the parts of a daemon together. Each part owns its state
// and registers its own operations; each wire_*.go file sets up one of them.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/settings"
)

// Options are the flags of `hesperd serve`.
type Options struct {
	Paths      api.Paths
	Name       string // from HESPER_MACHINE; empty for the default
	Listen     []string
	NoMDNS     bool
	AllowShell bool
}

// Node is one machine's daemon.
type Node struct {
	Options
	Router   *api.Router
	Settings *settings.Store

	poolParts
	agentParts
	outboxParts
	termParts
	moveParts
	treeParts

	services []func(context.Context) error
	closers  []func() error
	problems []func() []string
	shutdown event.Queue[struct{}]
}

// Open takes the state folder and sets up every part. Nothing runs until Run.
func Open(opts Options) (*Node, error) {
	n := &Node{Options: opts, Router: &api.Router{}}
	for _, wire := range []func() error{
		n.lock, n.setAsideDamage, n.wireSettings, n.wirePool, n.wireAgents, n.wireOutbox, n.wireTerm, n.wireForward, n.wireAwake,
		n.wireMove, n.wireHistory, n.wireReview, n.wireTree, n.wireTeam, n.recoverAgents, n.wireLocal,
	} {
		if err := wire(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

// Go adds a service, which runs until its context ends. One that fails ends
// the daemon.
func (n *Node) Go(service func(context.Context) error) { n.services = append(n.services, service) }

// OnClose adds a clean-up. They run in reverse, after the services have ended.
func (n *Node) OnClose(cleanUp func() error) { n.closers = append(n.closers, cleanUp) }

func (n *Node) onStop(stop func()) { n.OnClose(func() error { stop(); return nil }) }

// Report adds a source of problems for `hesperctl status`.
func (n *Node) Report(problems func() []string) { n.problems = append(n.problems, problems) }

// Run serves until ctx ends or a shutdown is asked for. Agents keep running.
func (n *Node) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g, ctx := errgroup.WithContext(ctx)
	for _, service := range n.services {
		g.Go(func() error { return service(ctx) })
	}
	_, _ = n.shutdown.Take(ctx) // the group has the reason
	cancel()
	if err := g.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Close releases everything that Open took.
func (n *Node) Close() (err error) {
	for _, cleanUp := range slices.Backward(n.closers) {
		err = errors.Join(err, cleanUp())
	}
	n.closers = nil
	return err
}

func (n *Node) lock() error {
	if err := os.MkdirAll(n.Paths.State, 0o700); err != nil {
		return err
	}
	lock := flock.New(n.Paths.Lock())
	held, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock %s: %w", n.Paths.State, err)
	}
	if !held {
		return api.Errorf(api.Exists, "a daemon already serves %s", n.Paths.State)
	}
	n.OnClose(lock.Unlock)
	return nil
}

func (n *Node) wireSettings() error {
	n.Settings = settings.Open(n.Paths, n.AllowShell)
	n.Settings.Register(n.Router)
	n.Go(n.Settings.Run)
	n.Report(n.Settings.Problems)
	return nil
}
