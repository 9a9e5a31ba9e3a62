package driver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/pty/keeper"
)

// ErrEnded says that the process ended before anything was given to it.
var ErrEnded = api.Errorf(api.Failed, "the agent is not running").WithHint("start it again with `hesperctl resume`")

// Run is one process of an agent. It is safe for concurrent use. Its methods
// that type make progress only while [Run.Follow] runs.
type Run struct {
	dialect Dialect
	dir     string
	id      string
	latest  atomic.Pointer[Status]
	changed event.Signal
	// sending and answering each admit one caller at a time.
	sending, answering chan struct{}

	// mu is held across notify, so that whoever waits for a change learns of
	// it only after the follower has.
	mu     sync.Mutex
	m      *Machine
	notify func(Status)
	lost   error // why the journal can no longer be read
}

// Open returns the run in a folder that [Prepare] made and a keeper was
// started in, with all that has happened there so far.
func Open(d Driver, runDir string) (*Run, error) {
	m, err := load(runDir)
	if err != nil {
		return nil, err
	}
	if err := catchUp(m, d, runDir); err != nil {
		return nil, fmt.Errorf("read the agent's journal: %w", err)
	}
	m.Now = time.Now()
	m.stamp()
	m.LookSoon(echoTime)
	r := &Run{dialect: d, dir: runDir, id: m.ID, m: m, sending: make(chan struct{}, 1), answering: make(chan struct{}, 1)}
	r.latest.Store(new(m.status()))
	return r, nil
}

func catchUp(m *Machine, d Dialect, runDir string) error {
	if m.Exit != nil {
		return nil
	}
	// Only Follow tells of a keeper that vanished, and it returns at once if so.
	if _, err := keeper.Dial(runDir); errors.Is(err, keeper.ErrGone) {
		return keeper.Follow(context.Background(), runDir, m.Seq, func(e keeper.Event) error {
			m.apply(d, e)
			return nil
		})
	}
	events, err := keeper.Events(runDir, m.Seq)
	for _, e := range events {
		m.apply(d, e)
	}
	return err
}

func load(runDir string) (*Machine, error) {
	data, err := os.ReadFile(runFile(runDir, stateFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	m := newMachine("", "")
	err = json.Unmarshal(data, m)
	if m.Version > checkpointVersion {
		return nil, fmt.Errorf("the agent's state is of version %d and needs a newer hesperd", m.Version)
	}
	if err != nil || len(m.ID) < 4 || m.Memo == nil {
		// A power cut can leave the checkpoint empty. The journal has the rest.
		return newMachine(rand.Text(), ""), nil
	}
	return m, nil
}

// ID tells this run from every other.
func (r *Run) ID() string { return r.id }

// Status returns the latest status.
func (r *Run) Status() Status { return *r.latest.Load() }

// Follow calls each with the status now and after every change, until ctx ends
// or it has reported the exit, when it returns nil. each may call Status and
// ID, but no other method of the Run.
func (r *Run) Follow(ctx context.Context, each func(Status)) error {
	r.mu.Lock()
	r.notify = each
	each(r.Status())
	after, ended := r.m.Seq, r.m.Exit != nil
	r.mu.Unlock()
	if ended {
		return nil
	}

	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() { r.tend(ctx) })
	helpers.Go(func() { r.payDebts(ctx) })
	err := keeper.Follow(ctx, r.dir, after, func(e keeper.Event) error {
		r.update(func(m *Machine) { m.apply(r.dialect, e) })
		return nil
	})
	if err != nil && ctx.Err() == nil {
		r.update(func(*Machine) { r.lost = fmt.Errorf("follow the agent: %w", err) })
	}
	return err
}

// update changes the machine, and tells the follower and all who wait.
func (r *Run) update(change func(*Machine)) {
	r.with(change)
	r.changed.Raise()
}

// with gives f the machine, and publishes what f changed of its status.
func (r *Run) with(f func(*Machine)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.m.Now = time.Now()
	f(r.m)
	if status := r.m.status(); !reflect.DeepEqual(status, r.Status()) {
		r.latest.Store(&status)
		if r.notify != nil {
			r.notify(status)
		}
		r.m.pending = true
	}
	if r.m.pending {
		r.m.pending = false
		if err := r.m.save(r.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("an agent's state was not saved", "error", err)
		}
	}
}

// tend releases hooks that nobody needs, and looks at the screen when asked.
func (r *Run) tend(ctx context.Context) {
	for {
		next := r.changed.Next()
		var release []uint64
		var lookAt time.Time
		r.with(func(m *Machine) { release, m.Release, lookAt = m.Release, nil, m.lookAt })
		for _, hook := range release {
			// It fails only if the hook has gone already.
			_, _ = r.give(ctx, Input{Hook: hook}, keeper.Write{Force: true})
		}
		wait := time.Until(lookAt)
		if lookAt.IsZero() {
			wait = 0
		} else if wait <= 0 {
			if wait = time.Second; r.look(ctx) {
				continue
			}
		}
		if pause(ctx, next, wait) != nil {
			return
		}
	}
}

// look reports false if the machine has yet to catch up with the screen.
func (r *Run) look(ctx context.Context) (looked bool) {
	s, err := readScreen(ctx, r.dir)
	if err != nil {
		return false
	}
	r.with(func(m *Machine) {
		if looked = s.seq == m.Seq && m.Exit == nil; looked {
			m.look(r.dialect, s)
		}
	})
	if looked {
		r.changed.Raise()
	}
	return looked
}

// pause waits for a change, and for at most limit unless that is zero.
func pause(ctx context.Context, change <-chan struct{}, limit time.Duration) error {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-change:
	case <-timeout:
	}
	return nil
}
