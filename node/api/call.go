package api

import (
	"context"
	"encoding/json"
)

// MachineID is the unpadded lower-case base32 of a machine's public key.
type MachineID string

// Request is one call of an operation.
type Request struct {
	Op     string
	Params json.RawMessage
	// Key makes a retry harmless.
	Key string
	// Agent is the calling agent. Only another machine's daemon is believed.
	Agent AgentID
}

// Emit receives a call's items or progress, in order.
type Emit func(json.RawMessage) error

// An Invoker runs requests. Its emit is never nil.
type Invoker interface {
	Invoke(ctx context.Context, req Request, emit Emit) (json.RawMessage, error)
}

// Caller is who made a call, as the daemon established it. The zero value is
// the person at this machine, or the daemon itself.
type Caller struct {
	Machine  MachineID // empty unless the call came from another machine
	Agent    AgentID   // empty for a person
	ReadOnly bool
}

// Remote reports whether the call came from another machine.
func (c Caller) Remote() bool { return c.Machine != "" }

// Step is the progress of long work.
type Step struct {
	Text  string `json:"text"`
	Done  int64  `json:"done,omitempty"`
	Total int64  `json:"total,omitempty"`
}

type (
	callerKey     struct{}
	incomingKey   struct{}
	nextKey       struct{}
	progressKey   struct{}
	unpromptedKey struct{}
)

// WithCaller sets who calls the router. Calls that a handler makes with its
// own context are checked as its caller's; use [AsDaemon] to act for the node.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// AsDaemon makes calls count as this machine's own.
func AsDaemon(ctx context.Context) context.Context { return WithCaller(ctx, Caller{}) }

// CallerOf tells a handler who called.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// WithoutPrompt marks calls that an agent makes through a tool for which the
// person is not asked.
func WithoutPrompt(ctx context.Context) context.Context {
	return context.WithValue(ctx, unpromptedKey{}, true)
}

// Unprompted reports whether ctx is [WithoutPrompt].
func Unprompted(ctx context.Context) bool { return ctx.Value(unpromptedKey{}) != nil }

// WithKey sets the idempotency key of the call made with ctx.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, nextKey{}, key)
}

// KeyOf tells a handler the idempotency key of its call, if there is one.
func KeyOf(ctx context.Context) string {
	key, _ := ctx.Value(incomingKey{}).(string)
	return key
}

func outgoingKey(ctx context.Context) string {
	key, _ := ctx.Value(nextKey{}).(string)
	return key
}

// WithProgress has show called for the progress of work done with ctx.
func WithProgress(ctx context.Context, show func(Step)) context.Context {
	return context.WithValue(ctx, progressKey{}, show)
}

// Progress tells the caller how far the work is.
func Progress(ctx context.Context, step Step) {
	if show, ok := ctx.Value(progressKey{}).(func(Step)); ok {
		show(step)
	}
}

// Target is embedded in parameters to send a call to the machine that owns an
// agent. Handlers see the name resolved to an id.
type Target struct {
	Agent string `json:"agent" help:"an agent's id, machine/id, unique name, or self"`
}

// To is the Target for a known agent.
func To(id AgentID) Target { return Target{Agent: string(id)} }

// ID is the agent, in a handler.
func (t Target) ID() AgentID { return AgentID(t.Agent) }

func (t *Target) target() *Target { return t }

// On is embedded in parameters to send a call to a machine.
type On struct {
	Machine string `json:"machine,omitempty" help:"a machine's name or id; by default this one"`
}

// At is the On for a known machine.
func At(id MachineID) On { return On{Machine: string(id)} }

func (o *On) on() *On { return o }
