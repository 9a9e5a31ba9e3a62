package pool

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/transport"
)

const (
	pairingWindow = 5 * time.Minute
	maxAttempts   = 3
	// nearbyPatience is how long `pair NAME` looks; nearbySettle is how long
	// it then listens for a second machine of that name.
	nearbyPatience = 20 * time.Second
	nearbySettle   = 400 * time.Millisecond
)

// pairingDesk lets one pairing run at a time, and hands it the person's answer.
type pairingDesk struct {
	running   sync.Mutex
	questions sync.Map // attempt → chan bool
}

func (d *pairingDesk) confirm(_ context.Context, answer api.PairAnswer) (api.None, error) {
	waiting, ok := d.questions.LoadAndDelete(answer.Attempt)
	if !ok {
		return api.None{}, api.Errorf(api.NotFound, "that pairing attempt is over")
	}
	waiting.(chan bool) <- answer.Yes
	return api.None{}, nil
}

// pairingRun is one `hesperctl pair`.
type pairingRun struct {
	p      *Pool
	host   *transport.Host
	params api.Pair
	emit   func(api.PairStep) error
	// ours is the offer of the attempt in progress.
	ours offer
	// via is where the other side is by ssh's account, which it may not know itself.
	via []string
}

func (p *Pool) pair(ctx context.Context, params api.Pair, emit func(api.PairStep) error) error {
	if p.Roll().Revoked(p.self) {
		return api.Errorf(api.Forbidden, "this machine was revoked, and its key cannot join again").
			WithHint("`hesperctl pair --new-key` pairs under a new key")
	}
	run := &pairingRun{p: p, params: params, emit: emit}
	var invite transport.Invite
	var err error
	if len(params.With) > 64 || strings.HasPrefix(params.With, transport.InvitePrefix) {
		if invite, err = transport.ParseInvite(params.With); err != nil {
			return api.Errorf(api.Usage, "%w", err).WithHint("`hesperctl pair` on the other machine prints one")
		}
	}
	if !p.pairing.running.TryLock() {
		return api.Errorf(api.Busy, "this machine is already pairing").WithHint("end the other `hesperctl pair` with Ctrl-C")
	}
	defer p.pairing.running.Unlock()
	host, release, err := p.holdNetwork(ctx)
	if err != nil {
		return err
	}
	defer release()
	run.host = host
	ctx, cancel := context.WithTimeoutCause(ctx, pairingWindow, api.Errorf(api.Timeout, "nothing was paired within %.0f minutes", pairingWindow.Minutes()))
	defer cancel()
	if params.With == "" {
		return run.open(ctx)
	}
	return run.call(ctx, invite)
}

func (r *pairingRun) offer() json.RawMessage {
	r.ours = newOffer(r.p.Roll(), r.p.self, r.params)
	raw, _ := json.Marshal(r.ours)
	return raw
}

func (r *pairingRun) open(ctx context.Context) error {
	window, err := r.host.OpenWindow(r.p.Roll().PlainName(r.p.self))
	if err != nil {
		return err
	}
	defer window.Close()
	if err := r.emit(api.PairStep{Invite: r.host.Invite(ctx).String()}); err != nil {
		return err
	}
	for failures := 1; ; failures++ {
		stopListing := r.listNearby(ctx)
		pairing, err := window.Accept(ctx, r.offer)
		stopListing()
		if err == nil {
			err = r.attempt(ctx, pairing)
		}
		switch {
		case err == nil, errors.Is(err, transport.ErrDeclinedHere), errors.Is(err, transport.ErrDeclinedThere):
			return explain(err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case failures == maxAttempts:
			return api.Errorf(api.Forbidden, "pairing is closed after %d failed attempts; the last: %w", maxAttempts, err).
				WithHint("if they were not yours, someone on this network is trying to pair")
		}
		if err := r.emit(api.PairStep{Failed: err.Error()}); err != nil {
			return err
		}
	}
}

func (r *pairingRun) listNearby(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	found := r.host.WatchNearby(ctx)
	var listing sync.WaitGroup
	listing.Go(func() {
		for shown := map[transport.ID]bool{}; len(shown) < api.MaxMachines; {
			select {
			case <-ctx.Done():
				return
			case n := <-found:
				if !shown[n.Invite.ID] {
					shown[n.Invite.ID] = true
					_ = r.emit(api.PairStep{Nearby: n.Name})
				}
			}
		}
	})
	return func() { cancel(); listing.Wait() }
}

func (r *pairingRun) call(ctx context.Context, invite transport.Invite) (err error) {
	if invite.ID == "" {
		if invite, err = r.findNearby(ctx); err != nil {
			return err
		}
	}
	if r.params.Via != "" {
		r.via = invite.At(r.params.Via)
		invite.Addrs = append(invite.Addrs, r.via...)
	}
	pairing, err := r.host.Pair(ctx, invite, r.offer())
	if err != nil {
		return explain(err)
	}
	return explain(r.attempt(ctx, pairing))
}

func (r *pairingRun) findNearby(ctx context.Context) (transport.Invite, error) {
	const useInvite = "run `hesperctl pair` there, and give its invite in place of the name"
	if r.p.cfg.NoMDNS {
		return transport.Invite{}, api.Errorf(api.NotFound, "with --no-mdns no machine can be found by name").WithHint(useInvite)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, enough := r.host.WatchNearby(ctx), time.After(nearbyPatience)
	var match transport.Invite
	for {
		select {
		case n := <-found:
			switch {
			case !strings.EqualFold(n.Name, r.params.With), n.Invite.ID == match.ID:
			case match.ID != "":
				return match, api.Errorf(api.Ambiguous, "two machines named %s are open for pairing", n.Name).WithHint(useInvite)
			default:
				match, enough = n.Invite, time.After(nearbySettle)
			}
		case <-enough:
			if match.ID == "" {
				return match, api.Errorf(api.NotFound, "no machine named %q is open for pairing on this network", r.params.With).WithHint(useInvite)
			}
			return match, nil
		case <-ctx.Done():
			return match, context.Cause(ctx)
		}
	}
}

// attempt asks the person, and admits the other machine if both say yes.
func (r *pairingRun) attempt(ctx context.Context, pairing *transport.Pairing) error {
	p, other := r.p, api.MachineID(pairing.Peer)
	end := sync.OnceFunc(pairing.Close)
	defer end()
	terms, err := negotiate(p.Roll(), p.self, other, r.ours, pairing.Offer)
	if err != nil {
		return err
	}
	question, answer := terms.question, make(chan bool, 1)
	question.Code, question.Attempt = pairing.Code, rand.Text()
	p.pairing.questions.Store(question.Attempt, answer)
	defer p.pairing.questions.Delete(question.Attempt)
	if err := r.emit(api.PairStep{PairQuestion: &question}); err != nil {
		return err
	}
	ours, _ := json.Marshal(newWelcome(p.cfg.Key, other, r.host.Addrs()))
	raw, err := pairing.Agree(ctx, answer, ours)
	if err != nil {
		return err
	}
	theirs, err := terms.readWelcome(raw)
	if err != nil {
		return err
	}
	p.note("met/"+string(other), theirs.Addrs)
	p.note("via/"+string(other), r.via)
	if err := p.decide(terms.statements(p.cfg.Key, theirs)); err != nil {
		return err
	}
	p.reconcile()
	step := api.PairStep{Paired: p.Name(other), Note: clashNote(p.Roll(), other)}
	if err := pairing.Finish(ctx); err != nil {
		step.Note = err.Error() + ": if it stays offline, pair again"
	}
	end()
	r.awaitRights(ctx, terms)
	return r.emit(step)
}

// awaitRights lets the next command find the new members online and in place.
func (r *pairingRun) awaitRights(ctx context.Context, t terms) {
	ctx, cancel := context.WithTimeout(ctx, connectGrace)
	defer cancel()
	_ = r.p.view.changed.Until(ctx, func() (bool, error) {
		m, _ := r.p.Machine(t.other)
		unknown := func(id api.MachineID) bool { return !r.p.Roll().IsMember(id) }
		return m.Online && m.Control == t.control && !slices.ContainsFunc(t.joining, unknown), nil
	})
}

// explain gives the transport's errors a code and a hint.
func explain(err error) error {
	switch {
	case errors.Is(err, transport.ErrDeclinedHere), errors.Is(err, transport.ErrDeclinedThere):
		return api.Errorf(api.Forbidden, "%w", err).WithHint("nothing was changed; if the codes differed, someone may be between the two machines")
	case errors.Is(err, transport.ErrPairingBusy):
		return api.Errorf(api.Busy, "%w", err).WithHint("look at its screen: if that attempt is not yours, answer n")
	case errors.Is(err, transport.ErrNotOpen), transport.Unanswered(err):
		return api.Errorf(api.Unavailable, "%w", err).
			WithHint("keep `hesperctl pair` running there and use its newest invite; across networks, run `hesperctl relay add` there first")
	}
	return err
}
