package move

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

// draftRecheck is how often a move that waits looks at the prompt again. A
// draft that is deleted raises no event.
const draftRecheck = time.Second

// departure is one move or fork, at its source.
type departure struct {
	*shipper
	mover   *Mover
	request api.MoveAgent
	lacking bool // the target lacks the project
	notes   []string
	stopped time.Time
}

func (m *Mover) serveMove(ctx context.Context, request api.MoveAgent) (api.Moved, error) {
	r, err := m.record(request.ID())
	if err == nil {
		err = m.movable(r)
	}
	if err != nil {
		return api.Moved{}, err
	}
	to, notes, err := m.pick(ctx, r, request)
	if err != nil {
		return api.Moved{}, err
	}
	return m.move(api.AsDaemon(ctx), r, to, request, notes)
}

func (m *Mover) pick(ctx context.Context, r agent.Record, request api.MoveAgent) (to api.MachineID, notes []string, err error) {
	name := request.To
	switch {
	case request.Undo && (name != "" || request.Fork):
		return "", nil, api.Errorf(api.Usage, "undo goes back where the agent came from: it takes no machine, and cannot fork")
	case request.Undo:
		if name = r.Labels[api.LabelMovedFrom]; name == "" {
			return "", nil, api.Errorf(api.Usage, "%s has not been moved, so there is nothing to undo", r.Name)
		}
	case name == "":
		return "", nil, api.Errorf(api.Usage, "say where %s should go", r.Name).WithHint("--to NAME, --to auto or --undo")
	case name == api.Auto:
		to, why, err := choose(m.candidates(ctx, false), m.needsOf(r))
		return to, []string{why}, err
	}
	if to, err = m.destination(ctx, name); err == nil && to == m.self() && !request.Fork {
		err = api.Errorf(api.Exists, "%s is already on %s", r.Name, m.Pool.Name(to))
	}
	return to, nil, err
}

// move checks the target, then moves or forks r, in the background if so asked.
func (m *Mover) move(caller context.Context, r agent.Record, to api.MachineID, request api.MoveAgent, notes []string) (api.Moved, error) {
	ctx := caller
	if request.NoWait {
		ctx = m.life
	}
	ctx, cancel := context.WithCancelCause(ctx)
	unreserve, err := m.source.reserve(r.ID, cancel)
	if err != nil {
		cancel(nil)
		return api.Moved{}, err
	}
	d := &departure{mover: m, request: request, notes: notes}
	if err := d.check(caller, r, to); err != nil {
		cancel(nil)
		unreserve()
		return api.Moved{}, err
	}
	finish := func() (api.Moved, error) {
		defer cancel(nil)
		defer d.close()
		return d.run(ctx, r, unreserve)
	}
	if !request.NoWait {
		return finish()
	}
	d.say(ctx, "about to move to %s", m.Pool.Name(to))
	shown, err := m.Roster.Show(r.ID)
	m.tasks.Go(func() {
		if _, err := finish(); err != nil && api.CodeOf(err) != api.Cancelled {
			m.tell(r, "It did not move to "+m.Pool.Name(to), err.Error())
		}
	})
	return api.Moved{Agent: shown, Notes: notes}, err
}

func (d *departure) check(ctx context.Context, r agent.Record, to api.MachineID) (err error) {
	if d.shipper, err = d.mover.newShipper(ctx, toMove, r, to); err != nil {
		return err
	}
	if d.request.Fork {
		d.Purpose, d.Agent, d.Name = toFork, agent.NewID(), api.Line(r.Name, 70)+"-fork"
	}
	if err := d.checkFinished(ctx, d.shipped); err != nil {
		return err
	}
	reply, err := d.shipper.check(ctx)
	d.lacking = reply.LacksProject
	return err
}

func (d *departure) say(ctx context.Context, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	api.Progress(ctx, api.Step{Text: text})
	d.setLabel(d.owner, api.LabelMove, text)
}

func (d *departure) run(ctx context.Context, r agent.Record, unreserve func()) (api.Moved, error) {
	decided := d.mover.source.open(d.ID)
	err := d.handOver(ctx, r)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	decided()
	if err != nil || d.Purpose == toFork {
		d.setLabel(r.ID, api.LabelMove, "")
	}
	unreserve()
	if err != nil {
		d.mover.reconcile(r.ID)
		failure := api.AsError(err)
		if failure.Code == api.Unavailable {
			failure.Hint = "move it again once that machine is back"
		}
		failure.Message += fmt.Sprintf("; %s stays on %s", r.Name, d.Pool.Name(d.self()))
		return api.Moved{}, failure
	}
	if d.Purpose == toFork {
		result, err := opOutcome.Call(ctx, d.Router, aboutShipment{On: api.At(d.to), Agent: d.Agent})
		if err == nil && result.Failure != "" {
			err = api.Errorf(api.Failed, "the twin could not start on %s: %s", d.Pool.Name(d.to), result.Failure)
		}
		return d.report(ctx, result), err
	}
	api.Progress(ctx, api.Step{Text: "resuming on " + d.Pool.Name(d.to)})
	result, err := d.mover.letGo(ctx, r.ID, d.to)
	switch {
	case err != nil:
		d.mover.review(r.ID)
		return api.Moved{}, api.Errorf(api.Unavailable, "%s was handed to %s, which has not confirmed that it resumed: %w", r.Name, d.Pool.Name(d.to), err).
			WithHint("it shows as moving, and resumes there as soon as that machine hears of it")
	case result.Returned != nil:
		return api.Moved{}, api.Errorf(api.Failed, "%s could not resume on %s, and is back on %s: %s", r.Name, d.Pool.Name(d.to), d.Pool.Name(d.self()), result.Failure)
	case result.Failure != "":
		return api.Moved{}, api.Errorf(api.Failed, "%s is on %s now, but could not resume: %s", r.Name, d.Pool.Name(d.to), result.Failure)
	}
	return d.report(ctx, result), nil
}

func (d *departure) report(ctx context.Context, result outcome) api.Moved {
	moved := result.Moved
	if !d.stopped.IsZero() {
		moved.PausedMS = result.heard.Sub(d.stopped).Milliseconds()
	}
	if !d.lacking {
		d.notes = append(d.notes, d.leftBehind(ctx)...)
	}
	moved.Sent, moved.Notes = d.sent, append(d.notes, moved.Notes...)
	if moved.ID != "" {
		moved.Agent = d.Roster.Arrived(ctx, moved.Agent)
	}
	return moved
}

// handOver does all that comes before the target resumes. If it fails, the
// agent is still this machine's.
func (d *departure) handOver(ctx context.Context, r agent.Record) error {
	reached("checked")
	if err := d.copyAhead(ctx, r); err != nil {
		return err
	}
	reached("copied")
	r, busy, err := d.awaitQuiet(ctx)
	if err != nil {
		return err
	}
	if d.Purpose == toFork {
		// Nothing stops the original, which would make it write its last answer down.
		if !event.Pause(ctx, transcriptLag-max(0, time.Since(r.Since))) {
			return ctx.Err()
		}
		return d.lastRound(ctx, r, nil)
	}
	if r, err = d.stop(ctx, r, busy); err != nil {
		return err
	}
	reached("stopped")
	outbox, err := d.Outbox.Export(r.ID)
	if err == nil {
		err = d.lastRound(ctx, r, outbox)
	}
	if err != nil {
		return err
	}
	reached("delivered")
	if err := d.release(ctx, r); err != nil {
		return err
	}
	reached("released")
	return nil
}

func (d *departure) copyAhead(ctx context.Context, r agent.Record) error {
	if err := d.mover.source.copying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.mover.source.copying.Release(1)
	d.say(ctx, "copying its work to %s", d.Pool.Name(d.to))
	if d.lacking && d.rounds == 0 {
		var follower api.AgentID
		if p, _ := d.Projects.Get(d.Project.ID); p.Path == d.repo.Root {
			follower = d.Agent
		}
		sent, notes, err := d.mover.source.bring(ctx, d.to, d.Project, follower)
		if d.sent, d.notes = sent, append(d.notes, notes...); err != nil {
			return err
		}
	}
	return d.round(ctx, r, nil)
}

// awaitQuiet returns the agent once stopping it would lose nothing, or at once
// with what it would lose if the person allowed that.
func (d *departure) awaitQuiet(ctx context.Context) (r agent.Record, busy string, err error) {
	for waited := false; ; {
		if r, err = d.record(d.owner); err == nil {
			err = d.movable(r)
		}
		if err != nil {
			return r, "", err
		}
		switch busy = d.busy(ctx, r); {
		case d.request.Interrupt || busy == "" && !waited:
			return r, busy, ctx.Err()
		case busy == "":
			// What it did meanwhile goes ahead too, to keep the pause short.
			waited, err = false, d.copyAhead(ctx, r)
		default:
			d.say(ctx, "moves to %s once it can: %s", d.Pool.Name(d.to), busy)
			waited, err = true, d.awaitChange(ctx, r)
		}
		if err != nil {
			return r, "", err
		}
	}
}

func (d *departure) awaitChange(ctx context.Context, was agent.Record) error {
	wait := ctx
	if was.State != api.Working {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, draftRecheck)
		defer cancel()
	}
	_, _ = d.Host.Await(wait, was.ID, func(r agent.Record) bool { return r.State != was.State || r.Jobs != was.Jobs || r.Sends != was.Sends })
	return ctx.Err()
}

// busy says what keeps an agent from moving now. Messages that it cannot take
// here, and a task that it has not begun, simply travel.
func (d *departure) busy(ctx context.Context, r agent.Record) string {
	if r.State == api.Starting && r.Live() {
		return "it is starting"
	}
	if r.State != api.Idle && r.State != api.Done {
		r.Sends = 0
	}
	if r.State == api.Question {
		r.Task = ""
	}
	loss := d.Host.Loss(ctx, r)
	switch {
	case loss != "" && r.Attention != nil:
		return "it is waiting for your answer"
	case d.Purpose == toFork && r.State != api.Working:
		return "" // it keeps its jobs and its draft
	}
	return loss
}

// stop suspends the agent, and says what that cut short.
func (d *departure) stop(ctx context.Context, r agent.Record, busy string) (agent.Record, error) {
	var ended []string
	midTurn := busy != "" && (r.State == api.Working || r.State == api.Approval || r.State == api.Question)
	if midTurn {
		ended = append(ended, "its turn")
		if r.Attention != nil {
			ended = append(ended, fmt.Sprintf("its request %q", api.Line(r.Attention.Title, 100)))
		}
	}
	if r.Jobs > 0 {
		ended = append(ended, fmt.Sprintf("%d background job(s)", r.Jobs))
	}
	if run := d.Host.Run(r.ID); busy != "" && run != nil && run.Drafted(ctx) {
		ended = append(ended, "the draft in its prompt")
	}
	if len(ended) > 0 {
		d.notes = append(d.notes, "the move ended "+strings.Join(ended, " and "))
	}
	text := "moving to " + d.Pool.Name(d.to)
	api.Progress(ctx, api.Step{Text: text})
	err := d.Host.Update(r.ID, func(r *agent.Record) {
		r.SetLabel(api.LabelMove, text)
		d.editTravel(r, func(t *travel) { t.Interrupted = midTurn })
	})
	if err != nil {
		return r, err
	}
	d.stopped = time.Now()
	return d.Host.Suspend(ctx, r.ID)
}

func (d *departure) lastRound(ctx context.Context, r agent.Record, outbox json.RawMessage) error {
	record, err := api.Marshal(r)
	if err != nil {
		return err
	}
	return d.round(ctx, r, &lastRound{Record: record, Outbox: outbox})
}

// release is the decision: from here on the agent is the target's.
func (d *departure) release(ctx context.Context, r agent.Record) error {
	defer d.owning.lock(string(r.ID))()
	t := d.travelOf(r)
	if top := d.claims.top(r.ID, t); top != t.Tenure {
		return api.Errorf(api.Exists, "%s has taken it over", d.Pool.Name(top.Owner))
	}
	if !d.Home {
		left := leftFolder{Repo: d.repo, Alias: t.Alias, Worktree: r.Worktree}.at(d.shipped)
		if err := d.folders.put(string(r.ID), left); err != nil {
			return err
		}
	}
	if d.export != "" {
		warn("keep a copy of the conversation", r.ID, d.leftMirror(r.ID).replace(d.export))
	}
	if err := cmp.Or(ctx.Err(), d.mover.life.Err()); err != nil {
		return err
	}
	return d.claims.state(d.claims.sign(claim{Agent: r.ID, After: t.Tenure.rank, To: d.to, Shipment: d.ID}))
}
