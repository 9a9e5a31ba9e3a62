package history

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/history/index"
)

// copier fetches text and mirrors from each machine that lets this one have them,
// and drops them when it no longer does.
type copier struct {
	*shared
	mirrors *mirrors
	bell    bell

	mu      sync.Mutex
	sources map[api.MachineID]*peerWork
}

// peerWork is the two goroutines that copy from one machine, so that neither a
// slow machine nor a large mirror holds up a new turn's text.
type peerWork struct {
	text, mirror bell
	stop         context.CancelFunc
	running      sync.WaitGroup
}

func newCopier(s *shared, m *mirrors) *copier {
	return &copier{shared: s, mirrors: m, bell: newBell(), sources: map[api.MachineID]*peerWork{}}
}

// mayRead reports whether reader gets the text of owner's conversations.
func (s *shared) mayRead(owner, reader api.MachineID) bool {
	return owner == reader || s.Pool.Controls(reader, owner) && s.Pool.SharesHistory(owner, reader)
}

// withdrawn reports whether a member has taken back its text. A machine that has
// left the pool has not: it may be lost, and what is here all that remains of it.
func (s *shared) withdrawn(owner api.MachineID) bool {
	return !s.mayRead(owner, s.self) && s.Pool.Roll().IsMember(owner) // in this order, a revocation in between keeps it
}

// checkReader refuses a machine that was paired without history.
func (s *shared) checkReader(ctx context.Context) error {
	if caller := api.CallerOf(ctx); caller.Remote() && !s.mayRead(s.self, caller.Machine) {
		return api.Errorf(api.Forbidden, "%s does not share its history with %s", s.Pool.Name(s.self), s.Pool.Name(caller.Machine))
	}
	return nil
}

// wake says that a machine may have something new.
func (c *copier) wake(machine api.MachineID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.sources[machine]; w != nil {
		w.text.ring()
		w.mirror.ring()
	}
}

func (c *copier) run(ctx context.Context) error {
	defer c.Pool.Watch(func(api.Machine) { c.bell.ring() })()
	var settings sync.WaitGroup
	settings.Go(func() { _ = c.Settings.Changed.Until(ctx, func() (bool, error) { c.bell.ring(); return false, nil }) })
	defer settings.Wait()
	defer c.employ(ctx, nil)
	return c.bell.serve(ctx, "drop what may no longer be held", func(ctx context.Context) (time.Duration, error) {
		allowed := map[api.MachineID]bool{}
		for _, m := range c.Pool.Members() {
			if !m.Self && c.mayRead(m.ID, c.self) {
				allowed[m.ID] = true
			}
		}
		c.employ(ctx, allowed)
		return 0, c.dropOthers(allowed)
	})
}

// employ has exactly the allowed machines copied from, and wakes them.
func (c *copier) employ(ctx context.Context, allowed map[api.MachineID]bool) {
	var ended []*peerWork
	c.mu.Lock()
	for id, w := range c.sources {
		if !allowed[id] {
			delete(c.sources, id)
			ended = append(ended, w)
		}
	}
	for id := range allowed {
		if c.sources[id] == nil {
			c.sources[id] = c.start(ctx, id)
		}
	}
	c.mu.Unlock()
	for _, w := range ended {
		w.stop()
		w.running.Wait()
	}
	for id := range allowed {
		c.wake(id)
	}
}

func (c *copier) start(ctx context.Context, id api.MachineID) *peerWork {
	w := &peerWork{text: newBell(), mirror: newBell()}
	ctx, w.stop = context.WithCancel(ctx)
	whileOnline := func(b bell, what string, step func(context.Context) (time.Duration, error)) {
		w.running.Go(func() {
			_ = b.serve(ctx, what, func(ctx context.Context) (time.Duration, error) {
				if !c.Pool.Online(id) {
					return 0, nil
				}
				return step(ctx)
			})
		})
	}
	tried := map[string]attempt{}
	whileOnline(w.text, "copy text", func(ctx context.Context) (time.Duration, error) { return c.pullText(ctx, id) })
	whileOnline(w.mirror, "mirror transcripts", func(ctx context.Context) (time.Duration, error) { return c.mirrors.catchUp(ctx, id, tried) })
	return w
}

// sourcesNote lists the machines whose text the index may hold.
const sourcesNote = "sources"

func (c *copier) dropOthers(allowed map[api.MachineID]bool) error {
	var dropped []*index.Copy
	err := c.index.Write(func(t *index.Tx) error {
		var before map[api.MachineID]bool
		err := t.Note(sourcesNote, &before)
		for id := range before {
			if !allowed[id] && c.withdrawn(id) && err == nil {
				err = t.EachOn(id, func(c *index.Copy) error { dropped = append(dropped, c); return nil })
			}
		}
		for _, held := range dropped {
			if held.Mirror = (index.Version{}); err == nil {
				err = cmp.Or(t.ClearText(held), t.OweScrub())
			}
			if err == nil {
				err = t.Save(held)
			}
		}
		if err != nil || maps.Equal(before, allowed) {
			return err
		}
		return t.SetNote(sourcesNote, allowed)
	})
	if err != nil {
		return err
	}
	return c.mirrors.forget(dropped)
}
