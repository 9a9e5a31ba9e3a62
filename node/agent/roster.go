package agent

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/event"
)

// listing is an agent as its machine publishes it.
type listing struct {
	api.Agent
	Rev      uint64 `json:"rev"`
	AutoName string `json:"autoName,omitempty"`
}

// marks are what people and agents have noted of an agent, on any machine.
type marks struct {
	given, own *string               // names from a person, and from the agent
	seen       map[api.MachineID]int // turns
}

// Roster is every agent of the pool.
type Roster struct {
	// Changed is published in order. Its subscribers may read from the Roster,
	// and must do anything else on another goroutine.
	Changed event.Topic[api.AgentEvent]
	// Owner, if set before the daemon serves, names the machine that holds the
	// highest claim to an agent. Call Refresh when its answer changes.
	Owner func(api.AgentID) (api.MachineID, bool)

	self    api.MachineID
	machine func(api.MachineID) (api.Machine, bool)
	project func(id string) string
	any     event.Signal

	// order is held through a change and its event, and guards listings and marks.
	order    sync.Mutex
	listings map[api.AgentID]map[api.MachineID]listing
	marks    map[api.AgentID]marks

	mu    sync.RWMutex             // guards views
	views map[api.AgentID]*listing // each is replaced, never changed
}

// NewRoster returns an empty roster that names machines and projects by the
// given functions.
func NewRoster(self api.MachineID, machine func(api.MachineID) (api.Machine, bool), project func(id string) string) *Roster {
	return &Roster{
		self: self, machine: machine, project: project,
		listings: map[api.AgentID]map[api.MachineID]listing{}, marks: map[api.AgentID]marks{}, views: map[api.AgentID]*listing{},
	}
}

// put stores what a machine says of an agent; nil if it no longer has it.
func (r *Roster) put(machine api.MachineID, id api.AgentID, l *listing) {
	r.order.Lock()
	defer r.order.Unlock()
	if l == nil {
		if delete(r.listings[id], machine); len(r.listings[id]) == 0 {
			delete(r.listings, id)
		}
	} else {
		if r.listings[id] == nil {
			r.listings[id] = map[api.MachineID]listing{}
		}
		l.ID, l.MachineID = id, machine
		r.listings[id][machine] = *l
	}
	r.review(id)
}

func (r *Roster) mark(id api.AgentID, change func(*marks)) {
	r.order.Lock()
	defer r.order.Unlock()
	m := r.marks[id]
	if change(&m); m.given == nil && m.own == nil && len(m.seen) == 0 {
		delete(r.marks, id)
	} else {
		r.marks[id] = m
	}
	r.review(id)
}

// Refresh applies a change to machines, projects or claims.
func (r *Roster) Refresh() {
	r.order.Lock()
	defer r.order.Unlock()
	for id := range r.listings {
		r.review(id)
	}
}

// review works out how an agent now looks, and tells of any change.
func (r *Roster) review(id api.AgentID) {
	old, had := r.view(id)
	now, has := r.compose(id, old.MachineID)
	if had == has && reflect.DeepEqual(old, now) {
		return
	}
	r.mu.Lock()
	if r.views[id] = &now; !has {
		delete(r.views, id)
	}
	r.mu.Unlock()
	if has {
		r.Changed.Publish(api.AgentEvent{Type: "changed", Agent: &now.Agent})
	} else {
		r.Changed.Publish(api.AgentEvent{Type: "removed", Agent: &old.Agent})
	}
	r.any.Raise()
}

func (r *Roster) compose(id api.AgentID, incumbent api.MachineID) (listing, bool) {
	// Without a claim an agent stays where it was, so a member cannot draw
	// another's agent, and what is sent to it, by listing its id.
	order := append([]api.MachineID{incumbent, r.self}, slices.Sorted(maps.Keys(r.listings[id]))...)
	var owner api.MachineID
	if r.Owner != nil {
		if claimant, claimed := r.Owner(id); claimed {
			owner, order = claimant, slices.Insert(order, 0, claimant)
		}
	}
	for _, candidate := range order {
		l, listed := r.listings[id][candidate]
		if !listed {
			continue
		}
		machine, member := r.machine(candidate)
		if !member {
			continue
		}
		if owner != "" && owner != candidate { // the owner's own listing has yet to arrive
			l.State, l.Attention, l.PID = api.Moving, nil, 0
		}
		l.Machine, l.Reachable, l.LastSeen = machine.Name, machine.Online, time.Time{}
		if !l.Reachable {
			l.LastSeen = machine.LastSeen
		}
		l.Project = cmp.Or(r.project(l.ProjectID), l.Project)
		r.marks[id].apply(&l)
		return l, true
	}
	return listing{}, false
}

func (m marks) apply(l *listing) {
	var given, own string
	if m.given != nil {
		given = *m.given
	} else if l.Name != l.AutoName {
		given = l.Name
	}
	if m.own != nil {
		own = *m.own
	}
	l.Name, l.Named = api.Line(cmp.Or(given, own, l.AutoName), maxName), given != ""
	l.Unread = l.Turns > 0 && l.State.Settled() && l.Attention == nil && !l.Closed
	for _, turns := range m.seen {
		l.Unread = l.Unread && turns < l.Turns
	}
}

func (r *Roster) view(id api.AgentID) (listing, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if l := r.views[id]; l != nil {
		return *l, true
	}
	return listing{}, false
}

// Get returns an agent or a notice by id.
func (r *Roster) Get(id api.AgentID) (api.Agent, bool) {
	l, ok := r.view(id)
	return l.Agent, ok
}

// Show is Get with an error.
func (r *Roster) Show(id api.AgentID) (api.Agent, error) {
	if a, ok := r.Get(id); ok {
		return a, nil
	}
	return api.Agent{}, unknown(string(id))
}

func unknown(name string) error {
	return api.Errorf(api.NotFound, "no agent named %.100q", name).WithHint("`hesperctl ls` lists them")
}

// Select returns the agents and notices that keep accepts, oldest first.
func (r *Roster) Select(keep func(api.Agent) bool) []api.Agent {
	r.mu.RLock()
	kept := slices.Collect(maps.Values(r.views))
	r.mu.RUnlock()
	kept = slices.DeleteFunc(kept, func(l *listing) bool { return !keep(l.Agent) })
	slices.SortFunc(kept, func(a, b *listing) int { return byAge(&a.Agent, &b.Agent) })
	all := make([]api.Agent, len(kept))
	for i, l := range kept {
		all[i] = l.Agent
	}
	return all
}

// List returns the agents that are not closed, oldest first.
func (r *Roster) List() []api.Agent {
	return r.Select(func(a api.Agent) bool { return !a.Closed && a.Kind != api.NoticeKind })
}

// Follow returns every agent and notice, and calls each for every change after that.
func (r *Roster) Follow(each func(api.AgentEvent)) (all []api.Agent, cancel func()) {
	r.order.Lock()
	defer r.order.Unlock()
	return r.Select(func(api.Agent) bool { return true }), r.Changed.Subscribe(each)
}

// Arrived waits briefly for an agent that another machine returned to be listed
// here as far along as that, so that the caller's next command finds it.
func (r *Roster) Arrived(ctx context.Context, a api.Agent) api.Agent {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = r.any.Until(ctx, func() (bool, error) {
		listed, ok := r.Get(a.ID)
		behind := listed.State == api.Starting && a.State != api.Starting
		if ok = ok && listed.MachineID == a.MachineID && !behind; ok {
			a = listed
		}
		return ok, nil
	})
	return a
}

// Locate implements api.Agents.
func (r *Roster) Locate(name string, caller api.AgentID) (api.AgentID, api.MachineID, error) {
	if name == "self" {
		if name = string(caller); caller == "" {
			return "", "", api.Errorf(api.NotFound, "\"self\" names an agent only from inside one")
		}
	}
	if a, ok := r.Get(api.AgentID(name)); ok {
		return a.ID, a.MachineID, nil
	}
	named := r.Select(func(a api.Agent) bool {
		rest, there := strings.CutPrefix(name, a.Machine+"/")
		return a.Name == name || there && (a.Name == rest || string(a.ID) == rest)
	})
	if open := slices.DeleteFunc(slices.Clone(named), func(a api.Agent) bool { return a.Closed }); len(open) > 0 {
		named = open
	}
	switch len(named) {
	case 0:
		return "", "", unknown(name)
	case 1:
		return named[0].ID, named[0].MachineID, nil
	}
	var ids []string
	for _, a := range named {
		ids = append(ids, a.Machine+"/"+string(a.ID))
	}
	return "", "", api.Errorf(api.Ambiguous, "%d agents are named %q: %s", len(ids), name, strings.Join(ids, ", ")).WithHint("use an id")
}

// Descends implements api.Agents.
func (r *Roster) Descends(id, ancestor api.AgentID) bool {
	for range 64 { // a peer could publish a loop
		a, ok := r.Get(id)
		if !ok || a.Parent == "" {
			return false
		}
		if id = a.Parent; id == ancestor {
			return true
		}
	}
	return false
}

// Children returns the agents that parent started, and that are not closed.
func (r *Roster) Children(parent api.AgentID) []api.Agent {
	return r.Select(func(a api.Agent) bool { return a.Parent == parent && !a.Closed && a.Kind != api.NoticeKind })
}
