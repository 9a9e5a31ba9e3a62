package pool

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"

	"hesper/node/api"
	"hesper/node/pool/trust"
	"hesper/transport"
)

// trustKind is the kind of the statements that package trust reads.
const trustKind = "trust"

// decide makes the statements that change returns, if there is a change, and
// then all that follow from what anyone has said. They are in force on return.
func (p *Pool) decide(change func(*trust.Roll) ([]trust.Statement, error)) error {
	p.deciding.Lock()
	defer p.deciding.Unlock()
	statements := StatementsOf[trust.Statement](p, trustKind)
	roll := p.readRoll()
	// Duties come before the roll is used, so that a revocation never waits
	// behind the admission it cancels. If they fail, the old roll stays.
	for {
		next := roll.Duties(p.cfg.Key)
		if next == nil && change != nil {
			var err error
			if next, err = change(roll); err != nil {
				return err
			}
			change = nil
		}
		if next == nil {
			break
		}
		keyed := map[string]trust.Statement{}
		for _, s := range roll.Number(next) {
			keyed[rand.Text()] = s
		}
		if err := statements.MakeAll(keyed); err != nil {
			return err
		}
		roll = p.readRoll()
	}
	if old := p.roll.Swap(roll); old != roll {
		p.auditChanges(old, roll)
		p.cfg.Docs.MembersChanged()
		p.rights.Raise()
		p.refreshView()
	}
	return nil
}

// readRoll returns the roll in force unless there are new statements.
func (p *Pool) readRoll() *trust.Roll {
	statements := StatementsOf[trust.Statement](p, trustKind)
	raws := p.ledger.list(statements.prefix)
	if len(raws) == p.Roll().Statements() {
		return p.Roll()
	}
	all := make([]trust.Statement, len(raws))
	for i, raw := range raws {
		if s, ok := statements.decode(raw); ok {
			all[i] = s.Value
			all[i].Author, all[i].Key = s.Author, s.Key
		}
	}
	return trust.NewRoll(p.self, all)
}

// Controls reports whether who controls target, as far as this machine knows.
func (p *Pool) Controls(who, target api.MachineID) bool { return p.Roll().Controls(who, target) }

// SharesHistory is false between the two sides of a `pair --no-history`.
func (p *Pool) SharesHistory(owner, reader api.MachineID) bool {
	return p.Roll().SharesHistory(owner, reader)
}

// Authorize implements [api.Machines].
func (p *Pool) Authorize(from api.MachineID, op *api.Decl) error { return p.check(from, op.Right) }

func (p *Pool) check(from api.MachineID, right api.Right) error {
	roll := p.Roll()
	here, there := roll.Name(p.self), roll.Name(from)
	switch {
	case !roll.IsMember(from):
		return api.Errorf(api.Forbidden, "%s is not in the pool of %s", there, here).WithHint("run `hesperctl pair` on both")
	case right == api.RightMember, right == api.RightControl && roll.Controls(from, p.self):
		return nil
	case right == api.RightControl:
		return api.Errorf(api.Forbidden, "%s does not control %s", there, here).
			WithHint("on %s, run `hesperctl machines allow %s`", here, there)
	}
	return api.Errorf(api.Forbidden, "that works only at %s itself", here)
}

// whileAllowed returns a context that ends, with the refusal as its cause, as
// soon as from has lost the right.
func (p *Pool) whileAllowed(ctx context.Context, from api.MachineID, right api.Right) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		cancel(p.rights.Until(ctx, func() (bool, error) { return false, p.check(from, right) }))
	}()
	return ctx, func() { cancel(nil) }
}

func (p *Pool) setControl(ctx context.Context, params api.SetControl) (api.None, error) {
	by := api.CallerOf(ctx).Machine
	if by == "" {
		by = p.self
	}
	return api.None{}, p.decide(func(roll *trust.Roll) ([]trust.Statement, error) {
		who, err := roll.Resolve(params.Who)
		if err != nil {
			return nil, err
		}
		if who == p.self {
			return nil, api.Errorf(api.Usage, "%s always controls itself", roll.Name(who)).
				WithHint("name the machine to be controlled with --on")
		}
		// Granting again would tie a standing grant to the fate of the caller.
		if params.Allow && by != p.self && roll.Controls(who, p.self) {
			return nil, nil
		}
		return []trust.Statement{trust.NewGrant(p.cfg.Key, who, params.Allow, by)}, nil
	})
}

func (p *Pool) rename(_ context.Context, params api.RenameMachine) (api.Machine, error) {
	err := p.decide(func(roll *trust.Roll) ([]trust.Statement, error) {
		if err := trust.CheckName(params.Name); err != nil {
			return nil, err
		}
		if holder, err := roll.Resolve(params.Name); api.CodeOf(err) != api.NotFound && holder != p.self {
			return nil, api.Errorf(api.Exists, "the pool already has a machine named %s", params.Name)
		}
		own, _ := roll.OwnName(p.self)
		return []trust.Statement{{Name: &trust.Name{Name: params.Name, Configured: own.Configured}}}, nil
	})
	self, _ := p.Machine(p.self)
	return self, err
}

func (p *Pool) revoke(_ context.Context, params api.RevokeMachine) (result api.Revoked, err error) {
	err = p.decide(func(roll *trust.Roll) (statements []trust.Statement, err error) {
		ids := make([]api.MachineID, 1+len(params.Keep))
		for i, name := range append([]string{params.Name}, params.Keep...) {
			if ids[i], err = roll.Resolve(name); err != nil {
				return nil, err
			}
		}
		statements, result, err = roll.Revoke(p.cfg.Key, ids[0], ids[1:])
		result.Machine, _ = p.Machine(ids[0])
		if params.DryRun {
			return nil, err
		}
		return statements, err
	})
	p.reconcile()
	return result, err
}

// hearFarewell takes the revocations of a member that has stopped talking to
// us. It is how a revoked machine, and one that fell with it, find out.
func (p *Pool) hearFarewell(from transport.ID, farewell json.RawMessage) {
	var revocations []trust.Revocation
	if json.Unmarshal(farewell, &revocations) != nil {
		return
	}
	err := p.decide(func(roll *trust.Roll) ([]trust.Statement, error) {
		if !roll.IsMember(api.MachineID(from)) {
			return nil, nil
		}
		return roll.Adopt(revocations), nil
	})
	if err != nil {
		slog.Error("cannot store a revocation", "err", err)
	}
}
