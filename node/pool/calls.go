package pool

import (
	"context"
	"encoding/json"
	"errors"

	"hesper/node/api"
)

// callProtocol is JSON-RPC as on the local socket. Each call has a stream of
// its own, so a slow one holds up no other and takes the best path there is.
const callProtocol = "/hesper/call/1"

// Invoke implements [api.Machines].
func (p *Pool) Invoke(ctx context.Context, on api.MachineID, req api.Request, emit api.Emit) (json.RawMessage, error) {
	s, err := p.Open(ctx, on, callProtocol)
	if err != nil {
		return nil, err
	}
	client := api.NewPeerClient(s)
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	result, err := client.Invoke(ctx, req, emit)
	if !errors.Is(err, api.ErrDisconnected) {
		return result, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	lost := api.Errorf(api.Unavailable, "%w", linkLost(p.Name(on)))
	if op := api.Lookup(req.Op); op != nil && !op.ReadOnly {
		lost = lost.WithHint("it may have acted on the request: check before repeating it")
	}
	return nil, lost
}

// linkLost is [api.ErrDisconnected] with a machine's name.
type linkLost string

func (name linkLost) Error() string { return "the connection to " + string(name) + " was lost" }
func (linkLost) Unwrap() error      { return api.ErrDisconnected }

func (p *Pool) serveCalls(ctx context.Context, s *Stream) {
	_ = api.Serve(ctx, s, remoteCalls{p, s.Peer()}, api.CallerOf(ctx))
}

// remoteCalls ends a member's running calls when it loses their right.
type remoteCalls struct {
	p    *Pool
	from api.MachineID
}

func (r remoteCalls) Invoke(ctx context.Context, req api.Request, emit api.Emit) (json.RawMessage, error) {
	op := api.Lookup(req.Op)
	if op == nil || r.p.check(r.from, op.Right) != nil {
		return r.p.cfg.Router.Invoke(ctx, req, emit) // which refuses it
	}
	ctx, cancel := r.p.whileAllowed(ctx, r.from, op.Right)
	defer cancel()
	result, err := r.p.cfg.Router.Invoke(ctx, req, emit)
	if cause := context.Cause(ctx); api.CodeOf(cause) == api.Forbidden && (err != nil || op.Feed) {
		return nil, cause
	}
	return result, err
}

func (p *Pool) register(r *api.Router) {
	api.MachinesList.Handle(r, p.list)
	api.MachinesWatch.Handle(r, func(ctx context.Context, _ api.None, emit func([]api.Machine) error) error {
		return p.view.changed.Until(ctx, func() (bool, error) { return false, emit(p.Members()) })
	})
	api.MachinesPresence.Handle(r, p.presence)
	api.MachinesControl.Handle(r, p.setControl)
	api.MachinesRename.Handle(r, p.rename)
	api.MachinesRevoke.Handle(r, p.revoke)
	api.MachinesAudit.Handle(r, func(_ context.Context, params api.ReadAudit) ([]api.AuditEntry, error) {
		return p.audit.tail(params.Limit)
	})
	api.MachinesNewKey.Handle(r, func(context.Context, api.None) (api.None, error) { return api.None{}, p.replaceKey() })
	api.PairRun.Handle(r, p.pair)
	api.PairConfirm.Handle(r, p.pairing.confirm)
	api.RelayAdd.Handle(r, p.addRelay)
	api.RelayList.Handle(r, p.listRelays)
	api.RelayRemove.Handle(r, p.removeRelay)
}
