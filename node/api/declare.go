package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Right is what another machine needs in order to call an operation.
type Right string

// The rights. The zero value is the strictest.
const (
	RightLocal   Right = ""        // only at the machine itself
	RightControl Right = "control" // machines that control this one
	RightMember  Right = "member"  // any machine of the pool
)

// AgentAccess says whether an agent may call an operation, and on whom.
type AgentAccess string

// The kinds of access. The zero value is the strictest.
const (
	NoAgents    AgentAccess = ""
	Descendants AgentAccess = "descendants" // the Target is below the caller
	OwnTree     AgentAccess = "own-tree"    // the Target is the caller or below it
	AnyAgent    AgentAccess = "any"
)

// Spec describes an operation.
type Spec struct {
	Name   string // "agents.new"
	Help   string
	Right  Right
	Agents AgentAccess
	// ReadOnly operations change nothing and give out no credential.
	ReadOnly bool
	// Destructive operations can end a process or discard something.
	Destructive bool
	// Tool lists the operation as an MCP tool.
	Tool bool
	// Here resolves and checks a Target, but serves the call where it was
	// made, so that it works while the agent's machine is unreachable.
	Here bool
	// Internal operations pass between daemons; references leave them out.
	Internal bool
}

// Decl is a declared operation, without its Go type parameters.
type Decl struct {
	Spec
	Params reflect.Type
	Result reflect.Type // of a feed, its item
	Feed   bool
}

var declared = map[string]*Decl{}

// Declarations lists every operation by name.
func Declarations() []*Decl {
	return slices.SortedFunc(maps.Values(declared), func(a, b *Decl) int { return strings.Compare(a.Name, b.Name) })
}

// ToolName is the name of an operation's MCP tool.
func ToolName(op string) string { return "hesper_" + strings.ReplaceAll(op, ".", "_") }

// Lookup returns the operation called name, or nil.
func Lookup(name string) *Decl { return declared[name] }

func declare[P, R any](spec Spec, feed bool) *Decl {
	if declared[spec.Name] != nil {
		panic("api: " + spec.Name + " is declared twice")
	}
	d := &Decl{Spec: spec, Params: reflect.TypeFor[P](), Result: reflect.TypeFor[R](), Feed: feed}
	declared[spec.Name] = d
	return d
}

// None stands for no parameters or no result.
type None struct{}

// Op is an operation with parameters P and result R.
type Op[P, R any] struct{ *Decl }

// Declare declares an operation. Call it only to set a package variable.
func Declare[P, R any](spec Spec) Op[P, R] { return Op[P, R]{declare[P, R](spec, false)} }

// Handle serves the operation on r.
func (op Op[P, R]) Handle(r *Router, serve func(context.Context, P) (R, error)) {
	r.handle(op.Name, func(ctx context.Context, params any, emit Emit) (any, error) {
		return serve(WithProgress(ctx, func(step Step) { _ = emitJSON(emit, step) }), *params.(*P))
	})
}

// Call runs the operation. Its progress goes to the context's [WithProgress].
func (op Op[P, R]) Call(ctx context.Context, via Invoker, params P) (R, error) {
	var result R
	raw, err := op.CallRaw(ctx, via, params)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		return result, fmt.Errorf("result of %s: %w", op.Name, err)
	}
	return result, nil
}

// CallRaw is Call with the result left as JSON.
func (op Op[P, R]) CallRaw(ctx context.Context, via Invoker, params P) (json.RawMessage, error) {
	return invoke(ctx, via, op.Name, params, func(step Step) error { Progress(ctx, step); return nil })
}

// Feed is an operation that yields items of type E until either side ends it.
type Feed[P, E any] struct{ *Decl }

// DeclareFeed declares a feed. Call it only to set a package variable.
func DeclareFeed[P, E any](spec Spec) Feed[P, E] { return Feed[P, E]{declare[P, E](spec, true)} }

// Handle serves the feed on r. Its emit blocks while the reader is slow.
func (f Feed[P, E]) Handle(r *Router, serve func(ctx context.Context, params P, emit func(E) error) error) {
	r.handle(f.Name, func(ctx context.Context, params any, emit Emit) (any, error) {
		return None{}, serve(ctx, *params.(*P), func(item E) error { return emitJSON(emit, item) })
	})
}

// Follow calls each for every item, until the feed ends or each fails.
func (f Feed[P, E]) Follow(ctx context.Context, via Invoker, params P, each func(E) error) error {
	_, err := invoke(ctx, via, f.Name, params, each)
	return err
}

func invoke[E any](ctx context.Context, via Invoker, op string, params any, each func(E) error) (json.RawMessage, error) {
	raw, err := encodeParams(params)
	if err != nil {
		return nil, err
	}
	return via.Invoke(ctx, Request{Op: op, Params: raw, Key: outgoingKey(ctx)}, func(raw json.RawMessage) error {
		var item E
		if err := json.Unmarshal(raw, &item); err != nil {
			return fmt.Errorf("item of %s: %w", op, err)
		}
		return each(item)
	})
}

func emitJSON(emit Emit, item any) error {
	raw, err := Marshal(item)
	if err != nil {
		return err
	}
	return emit(raw)
}

// Marshal is json.Marshal without HTML escapes, which would swell source code
// towards the message limit.
func Marshal(v any) (json.RawMessage, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return buf.Bytes()[:buf.Len()-1], nil
}
