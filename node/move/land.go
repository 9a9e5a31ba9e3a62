package move

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

const (
	// startPatience is how long a resumed CLI may take before it counts as started.
	startPatience = time.Minute
	// handedBack stands for the shipment in a claim that returns an agent unchanged.
	handedBack = "back"
)

// see follows an arrival to its end: it lands it or discards it, as its source decides.
func (t *target) see(b *berth) {
	b.mu.Lock()
	a := b.arrival
	b.mu.Unlock()
	decided := a.Claim
	if decided == nil && (a.Last == nil || a.Purpose == toMove) {
		var err error
		if decided, err = t.awaitDecision(a); t.life.Err() != nil {
			return
		}
		warn("learn the decision on a move", a.Agent, err)
	}
	b.mu.Lock()
	b.closed, a = true, b.arrival
	b.mu.Unlock()
	var result outcome
	if a.Last != nil && (decided != nil || a.Purpose == toFork) {
		reached("decided")
		result = t.land(t.life, a, decided)
	} else {
		warn("clean up after a move", a.Agent, t.discard(t.life, a))
	}
	t.mu.Lock()
	delete(t.berths, a.ID)
	if result.ID != "" || result.Failure != "" {
		t.outcomes[a.Agent] = result
	}
	t.mu.Unlock()
	b.outcome = result
	close(b.done)
	t.arrived.Publish(a.Agent)
}

// awaitDecision asks the source, and also listens for its claim, which another
// machine may pass on. It fails only once the source has left the pool.
func (t *target) awaitDecision(a arrival) (*claim, error) {
	ctx, cancel := context.WithCancel(t.life)
	defer cancel()
	heard := func() *claim {
		if c, ok := t.claims.forShipment(a.Agent, a.From, a.ID); ok && c.To == t.self() {
			return &c
		}
		return nil
	}
	defer t.claims.added.Subscribe(func(claim) {
		if heard() != nil {
			cancel()
		}
	})()
	if c := heard(); c != nil {
		return c, nil
	}
	for {
		var answer decision
		err := t.persist(ctx, a.From, func() (err error) {
			answer, err = opDecision.Call(ctx, t.Router, aboutShipment{api.At(a.From), a.ID, a.Agent})
			return err
		})
		if answer.Claim != nil {
			t.claims.hear(*answer.Claim)
		}
		if c := heard(); c != nil {
			return c, nil
		}
		if _, member := t.Pool.Machine(a.From); err == nil || !member || ctx.Err() != nil {
			return nil, err
		}
		event.Pause(ctx, 20*retryPause)
	}
}

// land makes a decided arrival this machine's agent. If that fails it hands the
// agent back. It can be repeated after a crash.
func (t *target) land(ctx context.Context, a arrival, decided *claim) (result outcome) {
	r, landed, err := t.adopt(ctx, &a, decided)
	if err == nil && landed {
		if decided != nil {
			// The source may be gone before its own statement has reached anyone.
			t.tasks.Go(func() { warn("repeat a claim", a.Agent, t.claims.state(*decided)) })
		}
		reached("adopted")
		err = t.start(ctx, r)
	}
	result.Notes = a.Notes
	result.Agent, _ = t.Roster.Get(a.Agent)
	if ctx.Err() != nil {
		return result // the next daemon goes on
	}
	if err != nil {
		result.Failure = err.Error()
		// Where it has landed and its source is away, a person can still mend it here.
		if decided != nil && !decided.Takeover && (!landed || t.Pool.Online(a.From)) {
			result.Outbox, err = t.handBack(ctx, a, *decided)
			warn("hand an agent back", a.Agent, err)
		} else if !landed {
			warn("clean up after a move", a.Agent, t.discard(ctx, a))
		}
	}
	return result
}

func (t *target) adopt(ctx context.Context, a *arrival, decided *claim) (r agent.Record, landed bool, err error) {
	defer t.owning.lock(string(a.Agent))()
	if err := json.Unmarshal(a.Last.Record, &r); err != nil {
		return r, false, err
	}
	if old, here := t.Host.Get(a.Agent); here && (decided == nil || t.travelOf(old).Tenure == decided.begins()) {
		if old.Suspended {
			err = t.importOutbox(old.ID, a.Last.Outbox)
		}
		return old, true, errors.Join(err, t.stored.delete(a.ID))
	} else if decided != nil && t.claims.top(a.Agent, travel{Birth: t.travelOf(r).Birth, Tenure: decided.begins()}) != decided.begins() {
		return r, false, t.stored.delete(a.ID) // it has been here and gone
	} else if here && !old.Suspended {
		if err := t.Host.Release(ctx, a.Agent); err != nil {
			return r, false, err
		}
	}
	was := r.Dir
	if err := t.house(ctx, a, &r); err != nil {
		return r, false, err
	}
	if err := t.importConversation(ctx, a, &r); err != nil {
		return r, false, err
	}
	defer func() {
		// A record that is here, even an earlier one, still needs them.
		if _, here := t.Host.Get(a.Agent); !here {
			warn("remove attached files", a.Agent, t.Attachments.Forget(a.Agent))
		}
	}()
	if a.Mirror != "" {
		if err := a.Mirror.attachments().linkInto(t.Attachments.Folder(a.Agent)); err != nil {
			return r, false, err
		}
	}
	t.introduce(a, &r, decided, was)
	if decided != nil && decided.Takeover {
		if err := t.claims.state(*decided); err != nil {
			return r, false, err
		}
	}
	if err := t.Host.Adopt(ctx, r); err != nil {
		return r, false, err
	}
	err = errors.Join(t.importOutbox(r.ID, a.Last.Outbox), t.stored.delete(a.ID), t.folders.delete(string(r.ID)))
	warn("remove a copy of the conversation", r.ID, a.Mirror.remove())
	r, _ = t.Host.Get(r.ID)
	return r, true, err
}

// house sets where a record works on this machine.
func (t *target) house(ctx context.Context, a *arrival, r *agent.Record) (err error) {
	if r.Branch, r.Worktree, r.Transcript = "", false, ""; a.Home {
		r.Dir, err = filepath.EvalSymlinks(t.Paths.Home)
		return err
	}
	site, err := t.settle(ctx, a)
	if err != nil {
		return err
	}
	r.Dir, r.Branch = filepath.Join(site.Root, a.Subdir), site.Branch
	r.Worktree = site.Linked() && (a.Site.Root != "" || a.Left.Worktree)
	if baseline := t.travelOf(*r).Baseline; baseline != "" {
		if err := t.Checkpoints.ledger.put(baselineLabel(a.Agent), entry{
			Agent: a.Agent, Label: baselineLabel(a.Agent), Commit: baseline, Repo: site, Reason: atStart, Taken: r.Created,
		}); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(site.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(cmp.Or(a.Subdir, "."), 0o777) // git carries no empty folder
}

func (t *target) importConversation(ctx context.Context, a *arrival, r *agent.Record) error {
	if !a.Mirror.hasConversation() {
		r.Session, r.Used, r.Fork = "", false, false
		return nil
	}
	// A fork only reads the conversation, and importing could take the
	// transcript away from under the agent that is in it.
	inUse := slices.ContainsFunc(t.Host.List(), func(other agent.Record) bool {
		return other.ID != a.Agent && other.Session == r.Session && !other.Fork
	})
	if inUse && (r.Fork || a.Purpose == toFork) {
		return nil
	}
	porter, place, err := t.porterFor(ctx, a.shipment, r.Dir)
	if err != nil {
		return err
	}
	return porter.Import(ctx, place, r.Session, string(a.Mirror))
}

// introduce makes a record this machine's, and writes the note that tells the model.
func (t *target) introduce(a *arrival, r *agent.Record, decided *claim, was string) {
	from, here := t.Pool.Name(a.From), t.Pool.Name(t.self())
	news := fmt.Sprintf("This conversation was moved from the machine %s to %s.", from, here)
	if decided == nil {
		news = fmt.Sprintf("This conversation is a copy on the machine %s. The original goes on separately on %s.", here, from)
		baseline := t.travelOf(*r).Baseline
		r.Name, r.AutoName, r.Created, r.Labels, r.Extra, r.Sends = a.Name, a.Name, time.Now(), nil, nil, 0
		t.editTravel(r, func(t *travel) { t.Baseline = baseline })
	} else {
		r.SetLabel(api.LabelMovedFrom, string(a.From))
		t.editTravel(r, func(t *travel) { t.Tenure = decided.begins() })
	}
	if decided == nil || decided.Takeover {
		// The other copy keeps the conversation's id, and whatever it adds to it.
		r.Want, r.Fork, r.Used = agent.Running, r.Session != "", r.Session != ""
	}
	if decided != nil && decided.Takeover {
		news = fmt.Sprintf("The machine %s became unreachable, and this conversation continues on %s from its last finished turn. Anything done after that turn is not here.", from, here)
	}
	t.editTravel(r, func(t *travel) { t.Alias = a.Alias })
	if r.Labels[api.LabelStandby] == string(t.self()) {
		r.SetLabel(api.LabelStandby, "")
		a.Notes = append(a.Notes, "it is on its standby now, and has none")
	}
	r.ID = a.Agent
	r.SetLabel(api.LabelMove, "")
	r.SetLabel(api.LabelStandbyProblem, "")
	r.SetLabel(api.LabelStandbyTurns, "")
	news += fmt.Sprintf(" The working folder was %s and is now %s", was, r.Dir)
	if r.Branch != "" {
		news += ", on the branch " + r.Branch
	}
	news += ". Commits and uncommitted files came along; running processes and ignored files, such as dependencies and build output, did not."
	if _, err := os.Stat(t.Attachments.Folder(r.ID)); err == nil {
		news += " Files that were attached to earlier messages are now under " + t.Attachments.Folder(r.ID) + "."
	}
	// A note of an earlier move that the model never saw is out of date.
	owed, _, _ := strings.Cut(r.Note, noteMark)
	r.Note = strings.TrimSpace(owed + "\n" + noteMark + news)
}

// noteMark starts every note of a move.
const noteMark = "[Moved] "

// start resumes an adopted agent, and waits until it is ready or has failed.
func (t *target) start(ctx context.Context, r agent.Record) error {
	if err := t.resume(ctx, r); err != nil || r.Want != agent.Running {
		return err
	}
	reached("resumed")
	failure := t.awaitStart(ctx, r.ID)
	// It gets a second try: OpenCode exits if its database is being read as it starts.
	if failure != nil && t.Host.Resume(ctx, r.ID) == nil {
		return t.awaitStart(ctx, r.ID)
	}
	return failure
}

func (t *target) awaitStart(ctx context.Context, id api.AgentID) error {
	wait, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	now, err := t.Host.Await(wait, id, func(r agent.Record) bool { return r.State != api.Starting })
	if err == nil && now.State == api.Exited && now.Attention != nil {
		return errors.New(strings.TrimSpace(now.Attention.Title + "\n" + now.Attention.Detail))
	}
	return nil
}

// handBack returns an agent that never ran here. Its source still has all of it.
func (t *target) handBack(ctx context.Context, a arrival, received claim) (outbox json.RawMessage, err error) {
	defer t.owning.lock(string(a.Agent))()
	if _, here := t.Host.Get(a.Agent); here {
		if _, err := t.Host.Suspend(ctx, a.Agent); err != nil {
			return nil, err
		}
		if a.Left != nil && a.Site.Root == "" {
			warn("note the folder of an agent", a.Agent, t.reserveFolder(ctx, a.Agent, *a.Left))
		}
		outbox, _ = t.Outbox.Export(a.Agent)
	}
	back := t.claims.sign(claim{Agent: a.Agent, After: received.begins().rank, To: a.From, Shipment: handedBack})
	if err := cmp.Or(t.claims.state(received), t.claims.state(back)); err != nil {
		// With a full disk it cannot be stored. The source stores it when it asks.
		t.claims.hear(back)
	}
	if a.Site.Linked() {
		err = t.discard(ctx, a)
	}
	return outbox, errors.Join(err, t.stored.delete(a.ID), t.Host.Release(ctx, a.Agent))
}

// returnedTo finds the claim with which this machine last handed an agent back.
func (t *target) returnedTo(id api.AgentID, source api.MachineID) (claim, bool) {
	known := t.claims.of(id)
	if len(known) == 0 {
		return claim{}, false
	}
	last := slices.MaxFunc(known, func(a, b claim) int { return a.begins().compare(b.begins()) })
	return last, last.Shipment == handedBack && last.From == t.self() && last.To == source
}
