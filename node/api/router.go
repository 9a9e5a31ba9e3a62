package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Machines is what the router needs of the pool.
type Machines interface {
	Self() MachineID
	Name(MachineID) string
	// Resolve finds a member by name or id.
	Resolve(name string) (MachineID, error)
	// Authorize decides whether another machine has an operation's right here.
	Authorize(from MachineID, op *Decl) error
	// Invoke runs req on another machine, or fails as Unavailable.
	Invoke(ctx context.Context, on MachineID, req Request, emit Emit) (json.RawMessage, error)
	// Audit notes how a call from another machine ended.
	Audit(call Call, err error)
}

// Agents is what the router needs of the roster.
type Agents interface {
	// Locate resolves an agent's name, with "self" standing for caller.
	Locate(name string, caller AgentID) (AgentID, MachineID, error)
	// Descends reports whether id is below ancestor in the tree.
	Descends(id, ancestor AgentID) bool
}

// Call is a request that the router has decoded and resolved.
type Call struct {
	Caller Caller
	Op     *Decl
	Params any       // a pointer to Op.Params
	Agent  AgentID   // the Target, if there is one
	On     MachineID // where it is served
}

// A Guard may refuse a call. It runs on the caller's machine and again on the
// one that serves the call.
type Guard func(context.Context, Call) error

// A Wrapper surrounds the serving of a call, on the machine that serves it.
type Wrapper func(call Call, serve func() error) error

type handler func(ctx context.Context, params any, emit Emit) (any, error)

// Router is the one way into a node's operations. Set its fields, handlers and
// guards before the first call.
type Router struct {
	Machines Machines
	Agents   Agents

	handlers map[string]handler
	guards   []Guard
	wrappers []Wrapper
	replays  replays
}

// Guard adds a check to every call.
func (r *Router) Guard(g Guard) { r.guards = append(r.guards, g) }

// Wrap adds a wrapper to every call that is served here.
func (r *Router) Wrap(w Wrapper) { r.wrappers = append(r.wrappers, w) }

// Serves reports whether op has a handler.
func (r *Router) Serves(op *Decl) bool { return r.handlers[op.Name] != nil }

func (r *Router) handle(op string, h handler) {
	if r.handlers[op] != nil {
		panic("api: " + op + " has two handlers")
	}
	if r.handlers == nil {
		r.handlers = map[string]handler{}
	}
	r.handlers[op] = h
}

// Invoke runs req for the context's [Caller], here or on the machine it names.
func (r *Router) Invoke(ctx context.Context, req Request, emit Emit) (result json.RawMessage, err error) {
	op := Lookup(req.Op)
	if op == nil || !r.Serves(op) {
		return nil, r.lacks(CallerOf(ctx), fmt.Sprintf("operation %.80q", req.Op))
	}
	call := Call{Caller: CallerOf(ctx), Op: op}
	defer func() {
		if p := recover(); p != nil { // one bad call must not take down the others
			slog.Error("operation panicked", "op", op.Name, "panic", p, "stack", string(debug.Stack()))
			err = Errorf(Failed, "%s failed inside the daemon; its log has the details", op.Name)
		}
		if call.Caller.Remote() {
			r.Machines.Audit(call, err)
		}
	}()
	if err := r.admit(ctx, &call, req.Params); err != nil {
		return nil, err
	}
	if call.On != r.Machines.Self() {
		return r.forward(ctx, call, req.Key, emit)
	}
	serve := func() (json.RawMessage, error) {
		ctx := WithKey(context.WithValue(ctx, incomingKey{}, req.Key), "")
		return r.serve(ctx, call, emit)
	}
	if req.Key == "" || op.ReadOnly || op.Feed {
		return serve()
	}
	return r.replays.once(ctx, replayKey{call.Caller, op.Name, req.Key}, serve)
}

func (r *Router) serve(ctx context.Context, call Call, emit Emit) (json.RawMessage, error) {
	var result any
	run := func() (err error) {
		result, err = r.handlers[call.Op.Name](ctx, call.Params, emit)
		return err
	}
	for _, wrap := range r.wrappers {
		inner := run
		run = func() error { return wrap(call, inner) }
	}
	if err := run(); err != nil {
		return nil, err
	}
	return Marshal(result)
}

// Admit makes every check that a call of op would meet, without serving it.
// A stream that is not JSON-RPC uses it to have an operation's rules.
func (r *Router) Admit(ctx context.Context, op *Decl, params any) (Call, error) {
	call := Call{Caller: CallerOf(ctx), Op: op}
	raw, err := Marshal(params)
	if err == nil {
		err = r.admit(ctx, &call, raw)
	}
	if call.Caller.Remote() {
		r.Machines.Audit(call, err)
	}
	return call, err
}

func (r *Router) admit(ctx context.Context, call *Call, params json.RawMessage) (err error) {
	if err := r.checkCaller(call.Caller, call.Op); err != nil {
		return err
	}
	if call.Params, err = r.decode(*call, params); err != nil {
		return err
	}
	if err := r.resolve(call); err != nil {
		return err
	}
	if err := r.checkReach(*call); err != nil {
		return err
	}
	for _, guard := range r.guards {
		if err := guard(ctx, *call); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) checkCaller(c Caller, op *Decl) error {
	switch {
	case c.ReadOnly && !op.ReadOnly:
		return Errorf(Forbidden, "%s is not allowed on a read-only connection", op.Name)
	case c.Agent != "" && op.Agents == NoAgents:
		return Errorf(Forbidden, "an agent may not call %s", op.Name).WithHint("ask the person to do it")
	case c.Remote() && op.Right == RightLocal:
		return Errorf(Forbidden, "%s works only at the machine itself", op.Name)
	case c.Remote():
		return r.Machines.Authorize(c.Machine, op)
	}
	return nil
}

func (r *Router) resolve(call *Call) (err error) {
	call.On = r.Machines.Self()
	switch p := call.Params.(type) {
	case interface{ target() *Target }:
		id, owner, err := r.Agents.Locate(p.target().Agent, call.Caller.Agent)
		if err != nil {
			return err
		}
		call.Agent, *p.target() = id, To(id)
		if !call.Op.Here {
			call.On = owner
		}
	case interface{ on() *On }:
		if name := p.on().Machine; name != "" {
			call.On, err = r.Machines.Resolve(name)
		}
		*p.on() = At(call.On)
	}
	return err
}

func (r *Router) checkReach(call Call) error {
	// Passing a peer's call on would lend it this machine's rights.
	if call.Caller.Remote() && call.On != r.Machines.Self() {
		return Errorf(Unavailable, "%s reached a machine that does not serve it", call.Op.Name).
			WithHint("the agent may have just moved; try again")
	}
	caller := call.Caller.Agent
	switch {
	case caller == "", call.Op.Agents == AnyAgent, call.Op.Agents == OwnTree && call.Agent == caller:
		return nil
	case call.Agent != "" && r.Agents.Descends(call.Agent, caller):
		return nil
	}
	return Errorf(Forbidden, "an agent may call %s only on the agents that it started", call.Op.Name)
}

func (r *Router) forward(ctx context.Context, call Call, key string, emit Emit) (json.RawMessage, error) {
	params, err := encodeParams(call.Params)
	if err != nil {
		return nil, err
	}
	if key == "" && !call.Op.ReadOnly {
		key = rand.Text()
	}
	return r.Machines.Invoke(ctx, call.On, Request{Op: call.Op.Name, Params: params, Key: key, Agent: call.Caller.Agent}, emit)
}
