package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
	"hesper/node/settings"
)

// Hooks let other parts take part in an agent's life. Add to them before the
// daemon serves. An error from one stops what it precedes.
type Hooks struct {
	// BeforeLaunch may add to the launch of every process.
	BeforeLaunch []func(context.Context, Record, *driver.Launch) error
	// BeforeClose runs once the process has ended, for a close or a removal.
	BeforeClose []func(context.Context, Record) error
	// BeforeRevive may hold back the resume after a reboot, for as long as it
	// likes. A person's resume, or anything else done to the agent, cancels it.
	BeforeRevive []func(context.Context, Record) error
}

// Host runs the agents of this machine.
type Host struct {
	Hooks
	// Changed is published in order for each agent. Its subscribers may read
	// from the Host, and must do anything else on another goroutine.
	Changed event.Topic[Change]
	*Launcher

	paths api.Paths
	store *store
	any   event.Signal // raised with Changed

	life  context.Context // ends at Close
	end   context.CancelFunc
	tasks sync.WaitGroup
	// launching is read-locked from a keeper's start until its pid is known.
	launching sync.RWMutex
	// expiring is held while closed agents are forgotten. expiryDue says that another round waits.
	expiring  sync.Mutex
	expiryDue atomic.Bool

	mu     sync.Mutex // guards agents
	agents map[api.AgentID]*entry
}

type entry struct {
	// turn is held through each start, stop and the like.
	turn sync.Mutex
	// closing is set from the stop that begins a close until the close has ended.
	closing atomic.Bool
	// write orders changes to record, and guards unsaved.
	write   sync.Mutex
	unsaved bool
	record  atomic.Pointer[Record] // nil once removed
	process atomic.Pointer[followed]
	// keeper is the pid above all the agent's processes, followed or not.
	keeper atomic.Int64
}

// OpenHost loads the records. [Host.Recover] then takes up their processes.
func OpenHost(paths api.Paths, launcher *Launcher) (*Host, error) {
	path := filepath.Join(paths.State, "agents.db")
	store, err := openStore(path)
	if err != nil {
		return nil, err
	}
	records, err := store.load()
	if err == nil && len(records) == 0 {
		records, err = store.restore(filepath.Join(paths.State, "agents"))
	}
	if err != nil {
		_ = store.db.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	h := &Host{Launcher: launcher, paths: paths, store: store, agents: map[api.AgentID]*entry{}}
	h.life, h.end = context.WithCancel(context.Background())
	for _, r := range records {
		h.agents[r.ID] = &entry{}
		h.agents[r.ID].record.Store(&r)
	}
	return h, nil
}

// Close stops following the agents, which keep running.
func (h *Host) Close() error {
	h.end()
	h.tasks.Wait()
	return h.store.db.Close()
}

func (h *Host) entry(id api.AgentID) *entry {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.agents[id]
}

func missing(id api.AgentID) error {
	return api.Errorf(api.NotFound, "no agent %s on this machine", id)
}

// Get returns the record of an agent that lives here. Do not change its maps.
func (h *Host) Get(id api.AgentID) (Record, bool) {
	if e := h.entry(id); e != nil {
		if r := e.record.Load(); r != nil {
			return *r, true
		}
	}
	return Record{}, false
}

// List returns every record, oldest first, the closed ones included.
func (h *Host) List() []Record {
	h.mu.Lock()
	all := make([]Record, 0, len(h.agents))
	for _, e := range h.agents {
		if r := e.record.Load(); r != nil {
			all = append(all, *r)
		}
	}
	h.mu.Unlock()
	slices.SortFunc(all, func(a, b Record) int { return byAge(&a.Agent, &b.Agent) })
	return all
}

// States lists the state of every agent, in no order. It is far cheaper than List.
func (h *Host) States() (states []api.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range h.agents {
		if r := e.record.Load(); r != nil {
			states = append(states, r.State)
		}
	}
	return states
}

func byAge(a, b *api.Agent) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) }

// Await returns an agent's record once done accepts it.
func (h *Host) Await(ctx context.Context, id api.AgentID, done func(Record) bool) (r Record, err error) {
	err = h.any.Until(ctx, func() (ok bool, err error) {
		if r, ok = h.Get(id); !ok {
			return false, missing(id)
		}
		return done(r), nil
	})
	return r, err
}

func (h *Host) folder(id api.AgentID) string {
	return filepath.Join(h.paths.State, "agents", string(id))
}

// RunDir is the keeper's folder of a record's current or last process.
func (h *Host) RunDir(r Record) string { return filepath.Join(h.folder(r.ID), strconv.Itoa(r.Run)) }

// Recordings is the folder of an agent's terminal recordings.
func (h *Host) Recordings(id api.AgentID) string {
	return filepath.Join(h.paths.State, "recordings", string(id))
}

// Update changes a record. If it cannot be stored, nothing has changed. The
// fields that follow the process, such as State, are the Host's to set.
func (h *Host) Update(id api.AgentID, change func(*Record)) error { return h.change(id, true, change) }

// observe records a fact, which holds whether or not it can be stored.
func (h *Host) observe(id api.AgentID, change func(*Record)) { _ = h.change(id, false, change) }

// SetSends says how many messages wait for an agent.
func (h *Host) SetSends(id api.AgentID, n int) { h.observe(id, func(r *Record) { r.Sends = n }) }

func (h *Host) change(id api.AgentID, mustSave bool, change func(*Record)) error {
	e := h.entry(id)
	if e == nil {
		return missing(id)
	}
	e.write.Lock()
	defer e.write.Unlock()
	old := e.record.Load()
	if old == nil {
		return missing(id)
	}
	r := old.clone()
	if change(&r); reflect.DeepEqual(*old, r) && !e.unsaved {
		return nil
	}
	if !reflect.DeepEqual(old.Agent, r.Agent) {
		r.Rev = max(r.Rev, old.Rev) + 1
	}
	announce := func() {
		e.record.Store(&r)
		h.announce(Change{Old: *old, New: r})
	}
	if !mustSave {
		announce() // the journal has it, so nobody need wait for the disk
	}
	err := h.store.save(r, e.unsaved || r.Task != old.Task || r.Result != old.Result || !reflect.DeepEqual(r.Recipe, old.Recipe))
	switch {
	case err != nil && mustSave:
		return fmt.Errorf("store the agent's record: %w", err)
	case err != nil:
		slog.Warn("cannot store a record", "agent", id, "err", err)
	case mustSave:
		announce()
	}
	if e.unsaved = err != nil; !e.unsaved && needsSpare(*old, r) {
		_ = saveSpare(h.folder(id), r) // an agent that has never run here has no folder
	}
	return nil
}

func (h *Host) announce(c Change) {
	h.Changed.Publish(c)
	h.any.Raise()
}

// add stores a new record, and returns its entry with the turn held.
func (h *Host) add(r Record) (*entry, error) {
	if !validID.MatchString(string(r.ID)) {
		return nil, api.Errorf(api.Usage, "%.80q cannot be an agent's id", r.ID)
	}
	e := &entry{}
	e.write.Lock()
	defer e.write.Unlock()
	e.turn.Lock()
	h.mu.Lock()
	var err error
	if h.agents[r.ID] != nil {
		err = api.Errorf(api.Exists, "agent %s is already here", r.ID)
	} else if err = h.store.save(r, true); err == nil {
		e.record.Store(&r)
		h.agents[r.ID] = e
	}
	h.mu.Unlock()
	if err != nil {
		return nil, err
	}
	h.announce(Change{New: r})
	return e, nil
}

// inTurn runs do with an agent's record, while nothing else starts or stops it.
// Once begun, that is seen through even if the caller leaves.
func (h *Host) inTurn(ctx context.Context, id api.AgentID, do func(context.Context, Record) error) error {
	e := h.entry(id)
	if e == nil {
		return missing(id)
	}
	e.turn.Lock()
	defer e.turn.Unlock()
	r := e.record.Load()
	if r == nil {
		return missing(id)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()
	return do(ctx, *r)
}

// Settings are this machine's.
func (h *Host) Settings() *settings.Store { return h.settings }
