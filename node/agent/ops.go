package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"hesper/node/api"
	"hesper/node/driver"
)

const maxScrollback = 10_000

// Operations serves the operations on agents that exist.
type Operations struct {
	Router     *api.Router
	Host       *Host
	Roster     *Roster
	Replicator *Replicator
	Notices    *Notices
	// Controls says whether one machine has control of another.
	Controls func(who, target api.MachineID) bool
}

// Serve registers them.
func (o *Operations) Serve() {
	r, h := o.Router, o.Host
	r.Guard(o.guardShells)
	api.AgentsList.Handle(r, o.list)
	api.AgentsQueue.Handle(r, o.queue)
	api.AgentsEvents.Handle(r, o.events)
	api.AgentsWait.Handle(r, o.wait)
	api.AgentsScreen.Handle(r, o.screen)
	api.AgentsResult.Handle(r, o.result)
	api.AgentsRequest.Handle(r, o.request)
	api.AgentsTidy.Handle(r, o.tidy)
	api.AgentsRevision.Handle(r, func(_ context.Context, t api.Target) (uint64, error) {
		l, _ := o.Roster.view(t.ID())
		return l.Rev, nil
	})
	api.AgentsShow.Handle(r, func(ctx context.Context, t api.Target) (api.Agent, error) {
		o.catchUp(ctx, t.ID(), readPatience)
		return o.Roster.Show(t.ID())
	})
	for op, do := range map[api.Op[api.Target, api.Agent]]func(context.Context, api.AgentID) error{
		api.AgentsStop: h.Stop, api.AgentsKill: o.kill, api.AgentsSleep: h.Sleep, api.AgentsResume: h.Resume,
		api.AgentsReopen: h.Reopen, api.AgentsTidyOne: h.Tidy, api.AgentsInterrupt: o.interrupt, api.AgentsSeen: o.seen,
	} {
		act(o, op, func(ctx context.Context, t api.Target) error { return do(ctx, t.ID()) })
	}
	act(o, api.AgentsAnswer, o.answer)
	act(o, api.AgentsRename, o.rename)
	act(o, api.AgentsClose, func(ctx context.Context, p api.EndAgent) error { return h.Shut(ctx, p.ID(), p.Force) })
	act(o, api.AgentsRemove, func(ctx context.Context, p api.EndAgent) error { return h.Remove(ctx, p.ID(), p.Force) })
	act(o, api.AgentsBackground, func(_ context.Context, p api.BackgroundAgent) error {
		return h.Update(p.ID(), func(r *Record) { r.Background = !p.Off })
	})
	api.ProfilesList.Handle(r, func(ctx context.Context, _ api.On) ([]api.Profile, error) { return h.Profiles(ctx), nil })
	api.NodeSSHAgent.Handle(r, func(_ context.Context, p api.SSHAgent) (api.None, error) {
		h.Login.OfferSSH(p.Socket)
		return api.None{}, nil
	})
}

// act serves an operation whose result is the agent afterwards, or as it last
// was if it is gone.
func act[P interface{ ID() api.AgentID }](o *Operations, op api.Op[P, api.Agent], do func(context.Context, P) error) {
	op.Handle(o.Router, func(ctx context.Context, p P) (api.Agent, error) {
		before, _ := o.Roster.Get(p.ID())
		err := do(ctx, p)
		if after, ok := o.Roster.Get(p.ID()); ok {
			return after, err
		}
		before.State, before.PID, before.Attention = api.Exited, 0, nil
		return before, err
	})
}

// guardShells keeps another machine from using a shell that was started here.
// It may still look at one, end it, and report to it, which runs nothing.
func (o *Operations) guardShells(_ context.Context, call api.Call) error {
	r, here := o.Host.Get(call.Agent)
	if !here || r.Kind != api.Shell || call.Op.ReadOnly || call.Op.Destructive || call.Op == api.TreeDeliver.Decl {
		return nil
	}
	return o.Host.checkShell(call.Caller)
}

func (o *Operations) list(ctx context.Context, p api.ListAgents) ([]api.Agent, error) {
	caller := api.CallerOf(ctx).Agent
	if p.Children && caller == "" {
		return nil, api.Errorf(api.Usage, "only an agent has children of its own").WithHint("`hesperctl ls --tree` shows everyone's")
	}
	return o.Roster.Select(func(a api.Agent) bool {
		return a.Kind != api.NoticeKind && (p.Closed || !a.Closed) && (!p.Children || a.Parent == caller)
	}), nil
}

func (o *Operations) queue(context.Context, api.None) ([]api.Agent, error) {
	queue := o.Roster.Select(func(a api.Agent) bool { return a.Attention != nil && !a.Closed })
	slices.SortStableFunc(queue, func(a, b api.Agent) int { return a.Since.Compare(b.Since) })
	return queue, nil
}

func (o *Operations) record(id api.AgentID) (Record, error) {
	if r, ok := o.Host.Get(id); ok {
		return r, nil
	}
	return Record{}, missing(id)
}

func (o *Operations) screen(ctx context.Context, p api.ShowScreen) (api.Screen, error) {
	r, err := o.record(p.ID())
	if err != nil {
		return api.Screen{}, err
	}
	if p.Scrollback < 0 {
		return api.Screen{}, api.Errorf(api.Usage, "scrollback cannot be negative")
	}
	text, err := o.Host.screen(ctx, r, min(p.Scrollback, maxScrollback))
	if errors.Is(err, fs.ErrNotExist) && !r.Live() {
		err = nil // it has shown nothing on this machine
	}
	return api.Screen{Text: text}, err
}

func (o *Operations) result(ctx context.Context, t api.Target) (api.Result, error) {
	r, err := o.record(t.ID())
	if caller := api.CallerOf(ctx); err == nil && !caller.ReadOnly && (caller.Agent == "" || caller.Agent == r.Parent) {
		o.Replicator.MarkSeen(r.ID)
	}
	return api.Result{Agent: r.ID, State: r.State, Text: r.Result}, err
}

func (o *Operations) request(_ context.Context, t api.Target) (*api.Attention, error) {
	if request, ok := o.Notices.request(t.ID()); ok {
		return request, nil
	}
	r, err := o.record(t.ID())
	return r.Attention, err
}

func (o *Operations) run(id api.AgentID) (*driver.Run, error) {
	if run := o.Host.Run(id); run != nil {
		return run, nil
	}
	r, err := o.record(id)
	return nil, cmp.Or[error](err, api.Errorf(api.NotFound, "%s is %s, with no request or turn under way", id, r.State))
}

func (o *Operations) answer(ctx context.Context, p api.AnswerAgent) error {
	if !slices.Contains([]api.Decision{api.Allow, api.Always, api.Deny, api.Choose}, p.Decision) {
		return api.Errorf(api.Usage, "the decision %q is not allow, always, deny or choose", p.Decision)
	}
	if err := api.CheckText(p.Message); err != nil {
		return err
	}
	r, _ := o.Host.Get(p.ID())
	if caller := api.CallerOf(ctx).Agent; caller != "" && (!r.LetParentAnswer || r.Parent != caller) {
		return api.Errorf(api.Forbidden, "only the person answers for %s", p.ID()).
			WithHint("an agent answers only for its own child, started with --let-parent-answer")
	}
	if p.Request == "" {
		return api.Errorf(api.Usage, "an answer names its request: give the id of the agent's attention")
	}
	if _, ok := o.Notices.request(p.ID()); ok {
		return o.Notices.answer(ctx, p.ID(), p.Answer)
	}
	run, err := o.run(p.ID())
	if err != nil {
		return err
	}
	return run.Answer(ctx, p.Answer)
}

func (o *Operations) interrupt(ctx context.Context, id api.AgentID) error {
	run, err := o.run(id)
	if err != nil {
		return err
	}
	return run.Interrupt(ctx)
}

func (o *Operations) seen(ctx context.Context, id api.AgentID) error {
	o.catchUp(ctx, id, readPatience)
	o.Replicator.MarkSeen(id)
	return nil
}

func (o *Operations) rename(ctx context.Context, p api.RenameAgent) error {
	if p.Auto && p.Name != "" {
		return api.Errorf(api.Usage, "give a name or auto, not both")
	}
	if err := checkName(p.Name); err != nil && !p.Auto {
		return err
	}
	return o.Replicator.rename(p.ID(), p.Name, api.CallerOf(ctx).Agent != "")
}

// kill ends an agent first, so that it starts no more children, and then those.
func (o *Operations) kill(ctx context.Context, id api.AgentID) error {
	var err error
	if r, _ := o.Host.Get(id); !r.Closed {
		err = o.Host.Kill(ctx, id)
	}
	from := api.CallerOf(ctx).Machine
	for _, child := range o.Roster.Select(func(a api.Agent) bool { return a.Parent == id }) { // a closed one may have live children
		if o.Roster.Descends(id, child.ID) {
			continue
		}
		// The tree that an agent started is its to end. Another machine's person has only their own rights.
		if from != "" && from != child.MachineID && api.CallerOf(ctx).Agent == "" && !o.Controls(from, child.MachineID) {
			err = errors.Join(err, api.Errorf(api.Forbidden, "its child %s was not ended: the asking machine does not control %s", child.ID, child.Machine))
			continue
		}
		if _, failed := api.AgentsKill.Call(api.AsDaemon(context.WithoutCancel(ctx)), o.Router, api.To(child.ID)); failed != nil {
			err = errors.Join(err, fmt.Errorf("its child %s was not ended: %w", child.ID, failed))
		}
	}
	return err
}

func (o *Operations) tidy(ctx context.Context, _ api.None) (api.Tidied, error) {
	finished := o.Roster.Select(Finished)
	refusals := make([]error, len(finished))
	var g errgroup.Group
	g.SetLimit(32) // those in one folder share a checkpoint
	for i, a := range finished {
		g.Go(func() error {
			if slices.ContainsFunc(o.Roster.Children(a.ID), func(child api.Agent) bool { return !Finished(child) }) {
				refusals[i] = errors.New("its children are still at work")
			} else if closed, err := api.AgentsTidyOne.Call(ctx, o.Router, api.To(a.ID)); err == nil {
				finished[i] = closed
			} else {
				refusals[i] = err
			}
			return nil
		})
	}
	_ = g.Wait()
	tidied := api.Tidied{Closed: []api.Agent{}, Kept: []api.Kept{}}
	for i, a := range finished {
		if refusals[i] == nil {
			tidied.Closed = append(tidied.Closed, a)
		} else {
			tidied.Kept = append(tidied.Kept, api.Kept{Agent: a, Reason: refusals[i].Error()})
		}
	}
	return tidied, nil
}
