package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/transport"
)

// connectGrace is how long a call waits for a member that has not been tried
// yet, as when the command has just started the daemon.
const connectGrace = 3 * time.Second

// view is the members as others in the node see them.
type view struct {
	changed event.Signal
	events  event.Topic[api.Machine]

	// refreshing keeps events in order. mu is free while they are delivered.
	refreshing sync.Mutex
	since      map[api.MachineID]time.Time // when each link came up

	mu       sync.RWMutex
	machines map[api.MachineID]api.Machine
}

// refreshView brings the view in line with the roll and the links.
func (p *Pool) refreshView() {
	v := &p.view
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	roll, host := p.Roll(), p.network.host.Load()
	next := map[api.MachineID]api.Machine{}
	var events []api.Machine
	for _, id := range roll.Members() {
		old, known := p.Machine(id)
		m := api.Machine{
			ID: id, Name: roll.Name(id), Self: id == p.self, Paired: roll.Paired(id), Presence: old.Presence,
			Control: roll.Controls(p.self, id), ControlsUs: roll.Controls(id, p.self), History: roll.SharesHistory(p.self, id),
		}
		if m.Self {
			m.Online, m.Version = true, api.Version
		} else if host != nil {
			describeLink(&m, host.Link(transport.ID(id)))
		}
		if !m.Self {
			p.trackSeen(&m, old, known)
		}
		// A new round trip is no event, or listing the machines would cause one.
		if old.RoundTripMS != 0 {
			old.RoundTripMS = m.RoundTripMS
		}
		if next[id] = m; m != old {
			events = append(events, m)
		}
	}
	v.mu.Lock()
	for id, old := range v.machines {
		if !roll.IsMember(id) {
			events = append(events, api.Machine{ID: id, Name: old.Name, Gone: true})
		}
	}
	v.machines = next
	v.mu.Unlock()
	for _, m := range events {
		v.events.Publish(m)
	}
	if events != nil {
		v.changed.Raise()
	}
}

func describeLink(m *api.Machine, link transport.Link) {
	m.Online, m.Problem, m.Version, m.RoundTripMS = link.Online, link.Problem, link.Version, milliseconds(link.RoundTrip)
	if link.Relayed {
		m.Path = "relay"
	} else if link.Online {
		m.Path = "direct"
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// trackSeen keeps LastSeen, also across restarts.
func (p *Pool) trackSeen(m *api.Machine, old api.Machine, known bool) {
	v, key := &p.view, "seen/"+string(m.ID)
	switch {
	case m.Online && !old.Online:
		if v.since == nil {
			v.since = map[api.MachineID]time.Time{}
		}
		v.since[m.ID] = time.Now()
		p.note(key, time.Now())
	case m.Online:
	case old.Online:
		// The monotonic clock stops in sleep, so this is when the lid closed
		// and not when it opened.
		m.LastSeen = v.since[m.ID].Add(time.Since(v.since[m.ID])).Round(time.Second)
		p.note(key, m.LastSeen)
	case known:
		m.LastSeen = old.LastSeen
	default:
		p.recall(key, &m.LastSeen)
	}
}

// Members lists the pool, this machine first and the rest by name.
func (p *Pool) Members() []api.Machine {
	p.view.mu.RLock()
	defer p.view.mu.RUnlock()
	members := []api.Machine{p.view.machines[p.self]}
	for _, m := range p.view.machines {
		if !m.Self {
			members = append(members, m)
		}
	}
	slices.SortFunc(members[1:], func(a, b api.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Machine describes a member.
func (p *Pool) Machine(id api.MachineID) (api.Machine, bool) {
	p.view.mu.RLock()
	defer p.view.mu.RUnlock()
	m, ok := p.view.machines[id]
	return m, ok
}

// Name names any machine, also one that has left.
func (p *Pool) Name(id api.MachineID) string { return p.Roll().Name(id) }

// Resolve finds a member by name or id.
func (p *Pool) Resolve(name string) (api.MachineID, error) { return p.Roll().Resolve(name) }

// Online reports whether a member can be reached now. This machine always can.
func (p *Pool) Online(id api.MachineID) bool {
	m, _ := p.Machine(id)
	return m.Online
}

// Watch calls f, in order, when a member comes, goes or changes. f may read
// the pool, but must not block or make statements.
func (p *Pool) Watch(f func(api.Machine)) (stop func()) { return p.view.events.Subscribe(f) }

// WaitOnline waits until a member can be reached. It fails if id is no member.
func (p *Pool) WaitOnline(ctx context.Context, id api.MachineID) error {
	return p.view.changed.Until(ctx, func() (bool, error) {
		if !p.Roll().IsMember(id) {
			return false, p.unreachable(id)
		}
		return p.Online(id), nil
	})
}

// awaitFirstDial waits briefly while it is unknown whether id can be reached.
func (p *Pool) awaitFirstDial(ctx context.Context, id api.MachineID) {
	ctx, cancel := context.WithTimeout(ctx, connectGrace)
	defer cancel()
	_ = p.view.changed.Until(ctx, func() (bool, error) {
		m, member := p.Machine(id)
		return !member || m.Online || m.Problem != "", nil
	})
}

func (p *Pool) unreachable(id api.MachineID) *api.Error {
	m, member := p.Machine(id)
	if !member {
		return api.Errorf(api.Forbidden, "%s is not in this pool", p.Name(id)).WithHint("run `hesperctl pair` on both machines")
	}
	return api.Errorf(api.Unavailable, "%s is unreachable: %s", m.Name, cmp.Or(m.Problem, "the connection was lost")).
		WithHint("is it on, and is its daemon running? Across networks, use `hesperctl relay add`")
}
