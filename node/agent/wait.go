package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/event"
)

const (
	untilSettled  = "settled"
	untilNeedsYou = "needs-you"
	// readPatience bounds the question to an agent's machine. A link that is
	// dead but not yet noticed must not hang a read.
	readPatience = 2 * time.Second
	// waitPatience outlasts the noticing, as a wait that began on a stale
	// record would end at once, with the turn before the caller's.
	waitPatience = 8 * time.Second
	maxBacklog   = 1 << 16
)

// catchUp makes the roster as fresh for one agent as its machine is now, so
// that a caller reads the effects of its own earlier commands.
func (o *Operations) catchUp(ctx context.Context, id api.AgentID, patience time.Duration) {
	asked, ok := o.Roster.view(id)
	if !ok || !asked.Reachable || asked.MachineID == o.Roster.self {
		return
	}
	ctx, cancel := context.WithTimeout(api.AsDaemon(ctx), patience)
	defer cancel()
	rev, err := api.AgentsRevision.Call(ctx, o.Router, api.To(id))
	gone := api.CodeOf(err) == api.NotFound
	_ = o.Roster.any.Until(ctx, func() (bool, error) {
		now, ok := o.Roster.view(id)
		return !ok || !now.Reachable || now.MachineID != asked.MachineID || !gone && now.Rev >= rev, nil
	})
}

func (o *Operations) events(ctx context.Context, _ api.None, emit func(api.AgentEvent) error) error {
	ctx, overrun := context.WithCancelCause(ctx)
	defer overrun(nil)
	var queue event.Queue[api.AgentEvent]
	all, cancel := o.Roster.Follow(func(e api.AgentEvent) {
		if ctx.Err() == nil && queue.Push(e) > maxBacklog {
			overrun(api.Errorf(api.Busy, "the reader fell too far behind"))
		}
	})
	defer cancel()
	// A large pool's snapshot would not fit one message; the rest follows as changes.
	first := min(len(all), 500)
	batch := []api.AgentEvent{{Type: "snapshot", Agents: all[:first]}}
	for _, a := range all[first:] {
		batch = append(batch, api.AgentEvent{Type: "changed", Agent: &a})
	}
	for ctx.Err() == nil {
		for _, e := range batch {
			if err := emit(e); err != nil {
				return err
			}
		}
		batch, _ = queue.Take(ctx)
	}
	return context.Cause(ctx)
}

// waiter is one call of agents.wait.
type waiter struct {
	api.WaitAgents
	ids     []api.AgentID
	began   map[api.AgentID]api.Agent
	arrived map[api.AgentID]api.Agent
}

func (o *Operations) wait(ctx context.Context, p api.WaitAgents) ([]api.Agent, error) {
	p.Until = cmp.Or(p.Until, untilSettled)
	if p.Until != untilSettled && p.Until != untilNeedsYou && !slices.Contains(api.States, api.State(p.Until)) {
		return nil, api.Errorf(api.Usage, "cannot wait until %q: it is not settled, needs-you or one of %v", p.Until, api.States)
	}
	if len(p.Agents) == 0 || p.Timeout < 0 {
		return nil, api.Errorf(api.Usage, "a wait needs an agent, and a timeout that is not negative")
	}
	w := waiter{WaitAgents: p, began: map[api.AgentID]api.Agent{}, arrived: map[api.AgentID]api.Agent{}}
	for _, name := range p.Agents {
		id, _, err := o.Roster.Locate(name, api.CallerOf(ctx).Agent)
		if err != nil {
			return nil, err
		}
		if o.catchUp(ctx, id, waitPatience); !slices.Contains(w.ids, id) {
			w.ids = append(w.ids, id)
		}
	}
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(p.Timeout))
		defer cancel()
	}
	err := w.run(ctx, o.Roster)
	if errors.Is(err, context.DeadlineExceeded) {
		err = api.Errorf(api.Timeout, "not %s after %s: %s", p.Until, time.Duration(p.Timeout), w.pending(o.Roster))
	}
	var arrived []api.Agent
	for _, id := range w.ids {
		if a, ok := w.arrived[id]; ok {
			arrived = append(arrived, a)
		}
	}
	return arrived, err
}

func (w *waiter) run(ctx context.Context, roster *Roster) error {
	var queue event.Queue[api.AgentEvent]
	all, cancel := roster.Follow(func(e api.AgentEvent) {
		if slices.Contains(w.ids, e.Agent.ID) {
			queue.Push(e)
		}
	})
	defer cancel()
	for _, a := range all {
		if slices.Contains(w.ids, a.ID) {
			w.began[a.ID] = a
			w.see(a)
			if _, arrived := w.arrived[a.ID]; !arrived && a.State == api.Exited && w.changed(a) && !w.Any {
				return w.exitedEarly(a)
			}
		}
	}
	if len(w.began) < len(w.ids) {
		return api.Errorf(api.NotFound, "an agent was removed")
	}
	for !w.over() {
		if !w.Next && w.hopeless(roster) {
			return api.Errorf(api.Failed, "%s, so it will not be %s", w.pending(roster), w.Until)
		}
		api.Progress(ctx, api.Step{Text: w.pending(roster), Done: int64(len(w.arrived)), Total: int64(len(w.ids))})
		events, err := queue.Take(ctx)
		if err != nil {
			return err
		}
		for _, e := range events {
			a := *e.Agent
			if w.see(a); w.over() {
				return nil
			}
			_, arrived := w.arrived[a.ID]
			switch {
			case arrived:
			case e.Type == "removed" && a.State != api.Moving:
				return api.Errorf(api.NotFound, "%s was removed before it was %s", a.ID, w.Until)
			case a.State == api.Exited && w.began[a.ID].State != api.Exited && !w.Any:
				return w.exitedEarly(a)
			}
		}
	}
	return nil
}

func (w *waiter) exitedEarly(a api.Agent) error {
	return api.Errorf(api.Failed, "%s exited before it was %s", a.ID, w.Until)
}

// hopeless reports whether too many of the agents have exited.
func (w *waiter) hopeless(roster *Roster) bool {
	exited := 0
	for _, id := range w.ids {
		a, _ := roster.Get(id)
		if _, arrived := w.arrived[id]; !arrived && a.Reachable && a.State == api.Exited && !w.accepts(a) {
			exited++
		}
	}
	return exited == len(w.ids) || exited > 0 && !w.Any
}

func (w *waiter) accepts(a api.Agent) bool {
	return w.Until == string(a.State) || w.Until == untilSettled && a.State.Settled() || w.Until == untilNeedsYou && a.Attention != nil
}

func (w *waiter) over() bool { return len(w.arrived) == len(w.ids) || w.Any && len(w.arrived) > 0 }

// changed reports whether an agent has left the state in which the wait found it.
func (w *waiter) changed(a api.Agent) bool {
	from := w.began[a.ID].Moment()
	if i := slices.IndexFunc(w.From, func(m api.Moment) bool { return m.ID == a.ID }); i >= 0 {
		from = w.From[i]
	}
	return !a.Since.Equal(from.Since) || a.Turns != from.Turns
}

func (w *waiter) see(a api.Agent) {
	if !a.Reachable || w.Next && !w.changed(a) {
		return
	}
	// A send waits for a dialog to close, so it cannot hold up a wait for one.
	blocked := a.State == api.Approval || a.State == api.Question
	if a.Sends > 0 && a.State != api.Exited && (!blocked || w.Until == untilSettled) {
		return
	}
	if w.accepts(a) {
		w.arrived[a.ID] = a
	}
}

func (w *waiter) pending(roster *Roster) string {
	var parts []string
	for _, id := range w.ids {
		a, _ := roster.Get(id)
		switch _, arrived := w.arrived[id]; {
		case arrived:
		case !a.Reachable:
			parts = append(parts, string(id)+" is unreachable")
		case a.Sends > 0:
			parts = append(parts, string(id)+" is "+string(a.State)+", with a message waiting")
		default:
			parts = append(parts, string(id)+" is "+string(a.State))
		}
	}
	return strings.Join(parts, ", ")
}
