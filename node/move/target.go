package move

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"hesper/crdt/sqlite"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
	"hesper/node/workspace"
)

// arrival is what a target stores of a shipment.
type arrival struct {
	shipment
	From api.MachineID `json:"from"`
	// Repo receives the objects. If it was made for this shipment it is hidden,
	// and Destination is where it goes once it is whole.
	Repo        workspace.Repo  `json:"repo"`
	Destination string          `json:"destination,omitempty"`
	Offer       workspace.Offer `json:"offer"`
	Checkpoint  string          `json:"checkpoint,omitempty"`
	Mirror      mirror          `json:"mirror,omitempty"`
	// Left is the folder that the agent once left here, while that can take it back.
	Left *leftFolder `json:"left,omitempty"`
	// Site is a working tree made for it, and Filled the checkpoint that it holds.
	Site   workspace.Repo `json:"site"`
	Filled string         `json:"filled,omitempty"`
	Notes  []string       `json:"notes,omitempty"`
	// Last is set once the arrival is prepared.
	Last *lastRound `json:"last,omitempty"`
	// Received is when a standby's copy was made, by this machine's clock.
	Received time.Time `json:"received,omitzero"`
	// Claim is set ahead only for a takeover.
	Claim *claim `json:"claim,omitempty"`
}

// berth is an arrival in progress.
type berth struct {
	// mu is held through each step, and guards all below.
	mu sync.Mutex
	arrival
	offered bool // Offer has yet to be delivered
	closed  bool // it takes no more rounds
	done    chan struct{}
	outcome outcome // set before done is closed

	agent api.AgentID // readable without mu
}

// target is the side that agents and projects arrive at.
type target struct {
	*base
	stored table[arrival]
	// standbys keeps what arrives for a standby.
	standbys *standby
	// arrived is published when an arrival has landed or been discarded.
	arrived event.Topic[api.AgentID]
	// placing makes two arrivals choose two names.
	placing sync.Mutex

	mu     sync.Mutex // guards berths and outcomes
	berths map[string]*berth
	// outcomes has the latest arrival of each agent, for a source that asks late.
	outcomes map[api.AgentID]outcome
}

func openTarget(b *base) (*target, error) {
	t := &target{base: b, stored: table[arrival]{b.db, "arrival"}, berths: map[string]*berth{}, outcomes: map[api.AgentID]outcome{}}
	stored, err := t.stored.list("")
	for _, a := range stored {
		t.berths[a.ID] = &berth{arrival: a, closed: true, done: make(chan struct{}), agent: a.Agent}
	}
	opCheck.Handle(b.Router, t.check)
	opOffer.Handle(b.Router, t.offer)
	opDeliver.Handle(b.Router, t.deliver)
	opOutcome.Handle(b.Router, t.tellOutcome)
	return t, err
}

// recover takes up the arrivals that a restart cut short.
func (t *target) recover() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range t.berths {
		t.tasks.Go(func() {
			b.mu.Lock()
			stored := b.closed
			b.mu.Unlock()
			if stored {
				t.see(b)
			}
		})
	}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

func (s shipment) validate() error {
	if !validName.MatchString(s.ID) || !validName.MatchString(string(s.Agent)) && (s.Purpose != toBring || s.Agent != "") || !filepath.IsLocal(cmp.Or(s.Subdir, ".")) {
		return api.Errorf(api.Usage, "the shipment has a bad id or folder")
	}
	return nil
}

func (t *target) check(ctx context.Context, call checkCall) (reply checkReply, err error) {
	s := call.Shipment
	if s.Purpose != toBring {
		porter, place, err := t.porterFor(ctx, s, t.Paths.Home)
		if err != nil {
			return reply, err
		}
		if porter.LoggedOut(ctx, place) {
			return reply, api.Errorf(api.Failed, "%s is not logged in", s.Kind).WithHint("run `%s` on that machine and log in", filepath.Base(place.Argv[0]))
		}
	}
	if s.Project.ID != "" {
		if _, err = t.Projects.Locate(ctx, s.Project); api.CodeOf(err) == api.NotFound {
			return checkReply{LacksProject: true}, nil
		}
	}
	return reply, err
}

// porterFor returns this machine's CLI for an arriving agent.
func (t *target) porterFor(ctx context.Context, s shipment, dir string) (driver.Porter, driver.Place, error) {
	profile, err := t.Host.Choose(ctx, s.Profile, s.Kind)
	if err != nil {
		return nil, driver.Place{}, err
	}
	if profile.Unattended() && !s.Unattended {
		return nil, driver.Place{}, api.Errorf(api.Forbidden, "the profile %s does not prompt for permission, and does where the agent is now", profile.Name)
	}
	return t.porter(ctx, agent.Record{Agent: api.Agent{Kind: profile.Kind, Dir: dir}, Recipe: profile})
}

// berth returns an open arrival, locked.
func (t *target) berth(ctx context.Context, id string) (*berth, error) {
	t.mu.Lock()
	b := t.berths[id]
	t.mu.Unlock()
	if b != nil {
		if b.mu.Lock(); !b.closed && b.From == t.caller(ctx) {
			return b, nil
		}
		b.mu.Unlock()
	}
	return nil, api.Errorf(api.Unavailable, "%s was restarted during the transfer", t.Pool.Name(t.self()))
}

func (t *target) admit(a arrival) (*berth, error) {
	if r, here := t.Host.Get(a.Agent); here && a.Purpose != toBring && !r.Suspended && !t.released(a.Agent) {
		return nil, api.Errorf(api.Exists, "agent %s already lives on %s", a.Agent, t.Pool.Name(t.self()))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.berths[a.ID] != nil {
		return nil, api.Errorf(api.Exists, "the shipment is already here")
	}
	b := &berth{arrival: a, done: make(chan struct{}), agent: a.Agent}
	t.berths[a.ID] = b
	return b, nil
}

func (t *target) offer(ctx context.Context, call offerCall) (reply offerReply, err error) {
	if err := call.Shipment.validate(); err != nil {
		return reply, err
	}
	if call.Round == 0 {
		b, err := t.admit(arrival{shipment: call.Shipment, From: t.caller(ctx)})
		if err != nil {
			return reply, err
		}
		t.tasks.Go(func() { t.see(b) })
	}
	b, err := t.berth(ctx, call.Shipment.ID)
	if err != nil {
		return reply, err
	}
	defer b.mu.Unlock()
	if b.offered = call.Offer != nil; b.offered {
		if b.Offer = *call.Offer; b.Repo.Root == "" {
			err = t.chooseRepo(ctx, &b.arrival)
		}
		if err == nil {
			reply.Lacks, err = b.Repo.Lacks(ctx, b.Offer)
		}
		if err != nil {
			return reply, err
		}
	}
	reply.Outlines, err = t.basis(b.arrival).outlines()
	reply.Free = min(freeSpace(t.Paths.State), freeSpace(cmp.Or(b.Repo.Root, t.Paths.State)))
	return reply, err
}

func freeSpace(dir string) uint64 {
	usage, err := disk.Usage(dir)
	if err != nil {
		return ^uint64(0) // a full disk then shows when it is written to
	}
	return usage.Free
}

// basis is the copy of the conversation that the next round adds to.
func (t *target) basis(a arrival) mirror {
	if a.Purpose == toStandBy {
		copied, _, _ := t.standbys.copies.get(string(a.Agent))
		return cmp.Or(copied.Mirror, t.leftMirror(a.Agent))
	}
	return cmp.Or(a.Mirror, t.leftMirror(cmp.Or(a.Agent, "-")))
}

func (t *target) deliver(ctx context.Context, call deliverCall) (api.None, error) {
	archive, discard, err := t.openArchive(ctx, call)
	if err != nil {
		return api.None{}, err
	}
	defer discard()
	b, err := t.berth(ctx, call.ID)
	if err != nil {
		return api.None{}, err
	}
	defer b.mu.Unlock()
	reached("received")
	// After a failure nothing says what state the site is in.
	b.closed = true
	if err := t.unpack(ctx, b, archive, call); err != nil {
		return api.None{}, err
	}
	if b.Purpose != toStandBy {
		if err := t.stage(ctx, &b.arrival); err != nil {
			return api.None{}, err
		}
	}
	if call.Last == nil {
		b.closed = false
		return api.None{}, nil
	}
	return api.None{}, t.finish(ctx, b, call.Last)
}

func (t *target) openArchive(ctx context.Context, call deliverCall) (archive *zip.Reader, discard func(), err error) {
	if call.Inline != nil {
		archive, err = zip.NewReader(bytes.NewReader(call.Inline), int64(len(call.Inline)))
		return archive, func() {}, err
	}
	path, err := t.Pool.Take(api.CallerOf(ctx).Machine, call.Blob)
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(path)
	file, err := zip.OpenReader(path)
	if err != nil {
		return nil, nil, err
	}
	return &file.Reader, func() { _ = file.Close() }, nil
}

func (t *target) unpack(ctx context.Context, b *berth, archive *zip.Reader, call deliverCall) error {
	if b.offered {
		e := entry{Agent: cmp.Or(b.Agent, api.AgentID("project-"+api.Slug(b.Project.ID))), Repo: b.Repo, Reason: forMove}
		if e.Label = newLabel(e.Agent); b.Purpose == toStandBy {
			e.Reason = forStandby
		}
		received, err := b.Repo.Unpack(ctx, archive, b.Offer, e.Label)
		if err != nil {
			return err
		}
		b.offered, b.Checkpoint, e.Commit = false, received.ID, received.ID
		if err := t.Checkpoints.note(&e); err != nil {
			return err
		}
	}
	previous := b.Mirror
	if len(call.Conversation) > 0 {
		next, err := t.newMirror()
		if err == nil {
			err = t.basis(b.arrival).unpack(archive, call.Conversation, next, t.transferLimit())
		}
		if b.Mirror = next; err != nil {
			return errors.Join(err, previous.remove())
		}
	} else {
		b.Mirror = ""
	}
	return previous.remove()
}

// finish ends a shipment's last round.
func (t *target) finish(ctx context.Context, b *berth, last *lastRound) error {
	if b.Purpose == toBring {
		return t.placeProject(ctx, b)
	}
	var r agent.Record
	if err := json.Unmarshal(last.Record, &r); err != nil {
		return err
	}
	if b.Purpose == toStandBy {
		return t.standbys.keep(b, last)
	}
	prepared := b.arrival
	prepared.Last = last
	if err := cmp.Or(t.stored.put(b.ID, prepared), sqlite.Durably(t.db)); err != nil {
		return err
	}
	b.Last = last
	reached("prepared")
	return nil
}

// expects reports whether an agent's arrival is in progress.
func (t *target) expects(id api.AgentID) bool { return len(t.berthsOf(id)) > 0 }

func (t *target) berthsOf(id api.AgentID) (found []*berth) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range t.berths {
		if b.agent == id {
			found = append(found, b)
		}
	}
	return found
}

func (t *target) tellOutcome(ctx context.Context, call aboutShipment) (outcome, error) {
	for _, b := range t.berthsOf(call.Agent) {
		b.mu.Lock()
		theirs := b.From == t.caller(ctx)
		b.mu.Unlock()
		if !theirs {
			continue
		}
		select {
		case <-b.done:
		case <-ctx.Done():
			return outcome{}, context.Cause(ctx)
		}
	}
	t.mu.Lock()
	result := t.outcomes[call.Agent]
	delete(t.outcomes, call.Agent)
	t.mu.Unlock()
	if returned, ok := t.returnedTo(call.Agent, t.caller(ctx)); ok {
		result.Returned = &returned
		return result, nil
	}
	if _, here := t.Host.Get(call.Agent); here {
		result.Agent, _ = t.Roster.Get(call.Agent)
	}
	return result, nil
}
