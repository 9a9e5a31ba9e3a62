package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
)

type echoParams struct {
	On
	Text string `json:"text"`
}

var (
	testEcho  = Declare[echoParams, string](Spec{Name: "test.echo", Right: RightControl, Agents: AnyAgent})
	testSteer = Declare[Target, Caller](Spec{Name: "test.steer", Right: RightControl, Agents: Descendants})
	testLocal = Declare[On, None](Spec{Name: "test.local"})
	testCount = DeclareFeed[None, int](Spec{Name: "test.count", ReadOnly: true})
)

// pair is two machines, a and b. The agent "child" lives on b, below "parent".
type pair struct {
	self   MachineID
	other  *Client
	router *Router
	served atomic.Int32
	ended  chan struct{}
}

func (p *pair) Self() MachineID                      { return p.self }
func (*pair) Name(id MachineID) string               { return "machine-" + string(id) }
func (*pair) Resolve(name string) (MachineID, error) { return MachineID(name), nil }
func (*pair) Authorize(MachineID, *Decl) error       { return nil }
func (*pair) Audit(Call, error)                      {}
func (*pair) Descends(id, ancestor AgentID) bool     { return id == "child" && ancestor == "parent" }
func (*pair) Locate(name string, _ AgentID) (AgentID, MachineID, error) {
	return AgentID(name), "b", nil
}

func (p *pair) Invoke(ctx context.Context, _ MachineID, req Request, emit Emit) (json.RawMessage, error) {
	return p.other.Invoke(ctx, req, emit)
}

func machine(id MachineID) *pair {
	p := &pair{self: id, ended: make(chan struct{}, 1)}
	p.router = &Router{Machines: p, Agents: p}
	testEcho.Handle(p.router, func(ctx context.Context, e echoParams) (string, error) {
		p.served.Add(1)
		Progress(ctx, Step{Text: "half"})
		if e.Text == "panic" {
			panic("on purpose")
		}
		return string(id) + e.Text + e.Text, nil
	})
	testSteer.Handle(p.router, func(ctx context.Context, _ Target) (Caller, error) { return CallerOf(ctx), nil })
	testLocal.Handle(p.router, func(context.Context, On) (None, error) { return None{}, nil })
	testCount.Handle(p.router, func(ctx context.Context, _ None, emit func(int) error) error {
		defer func() { p.ended <- struct{}{} }()
		if err := emit(1); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	return p
}

func connect(t *testing.T, to *pair, as Caller) *Client {
	near, far := net.Pipe()
	go func() { _ = Serve(t.Context(), far, to.router, as) }()
	return NewClient(near)
}

func twoMachines(t *testing.T) (a, b *pair) {
	a, b = machine("a"), machine("b")
	a.other, b.other = connect(t, b, Caller{Machine: "a"}), connect(t, a, Caller{Machine: "b"})
	return a, b
}

func TestACallReachesItsMachineOnceWithProgress(t *testing.T) {
	a, b := twoMachines(t)
	var steps []string
	ctx := WithKey(WithProgress(t.Context(), func(s Step) { steps = append(steps, s.Text) }), "k")
	for range 2 {
		got, err := testEcho.Call(ctx, connect(t, a, Caller{}), echoParams{On: At("b"), Text: "<"})
		if err != nil || got != "b<<" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if b.served.Load() != 1 || len(steps) != 1 {
		t.Fatalf("served %d times, with progress %v", b.served.Load(), steps)
	}
}

func TestALocalAnswerMayBeLargerThanAPeers(t *testing.T) {
	got, err := testEcho.Call(t.Context(), connect(t, machine("a"), Caller{}), echoParams{Text: strings.Repeat("x", MaxMessage/2)})
	if err != nil || len(got) <= MaxMessage {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestRefusals(t *testing.T) {
	a, _ := twoMachines(t)
	for name, c := range map[string]struct {
		as         Caller
		op, params string
		want       Code
	}{
		"an agent, undeclared":     {Caller{Agent: "parent"}, "test.local", `{}`, Forbidden},
		"an agent on a stranger":   {Caller{Agent: "other"}, "test.steer", `{"agent":"child"}`, Forbidden},
		"an agent on itself":       {Caller{Agent: "child"}, "test.steer", `{"agent":"child"}`, Forbidden},
		"a write when read-only":   {Caller{ReadOnly: true}, "test.echo", `{}`, Forbidden},
		"a local call sent abroad": {Caller{}, "test.local", `{"machine":"b"}`, Forbidden},
		"a peer's call passed on":  {Caller{Machine: "c"}, "test.echo", `{"machine":"b"}`, Unavailable},
		"an unknown parameter":     {Caller{}, "test.echo", `{"txet":""}`, Usage},
		"an unknown operation":     {Caller{}, "test.nothing", `{}`, Usage},
		"a panic":                  {Caller{}, "test.echo", `{"text":"panic"}`, Failed},
		"a result over the limit":  {Caller{}, "test.echo", `{"machine":"b","text":"` + strings.Repeat("x", MaxMessage/2) + `"}`, TooLarge},
		"a call over the limit":    {Caller{}, "test.echo", `{"text":"` + strings.Repeat("x", MaxMessage) + `"}`, TooLarge},
	} {
		client := connect(t, a, c.as)
		_, err := client.Invoke(t.Context(), Request{Op: c.op, Params: []byte(c.params)}, func(json.RawMessage) error { return nil })
		if CodeOf(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		select {
		case <-client.Done():
			t.Errorf("%s: the connection ended", name)
		default:
		}
	}
}

func TestOnlyADaemonNamesTheCallingAgent(t *testing.T) {
	a, b := twoMachines(t)
	got, err := testSteer.Call(t.Context(), connect(t, a, Caller{Agent: "parent"}), To("child"))
	if err != nil || got != (Caller{Machine: "a", Agent: "parent"}) {
		t.Fatalf("the far handler saw %+v, %v", got, err)
	}
	claim := Request{Op: "test.steer", Params: []byte(`{"agent":"child"}`), Agent: "parent"}
	if _, err := connect(t, b, Caller{Agent: "other"}).Invoke(t.Context(), claim, nil); CodeOf(err) != Forbidden {
		t.Fatalf("a claimed identity got %v", err)
	}
}

func TestLeavingAFeedEndsItsHandler(t *testing.T) {
	a, _ := twoMachines(t)
	enough := errors.New("enough")
	if err := testCount.Follow(t.Context(), connect(t, a, Caller{}), None{}, func(int) error { return enough }); !errors.Is(err, enough) {
		t.Fatal(err)
	}
	<-a.ended
}

type canned struct {
	io.Reader
	io.Writer
}

func (canned) Close() error { return nil }

func FuzzWire(f *testing.F) {
	f.Add([]byte(`{"id":1,"method":"test.echo","params":{"text":"x"},"key":"k"}` + "\n" + `{"method":"$/cancel","params":{"id":1}}`))
	f.Add([]byte(`{"method":"$/item","params":{"id":1,"item":{}}}` + "\n" + `{"id":1,"error":{"code":1}}`))
	f.Add([]byte("\x00\xff{"))
	f.Fuzz(func(t *testing.T, input []byte) {
		a, _ := twoMachines(t)
		a.ended = make(chan struct{}, len(input))
		var out bytes.Buffer
		_ = Serve(t.Context(), canned{bytes.NewReader(input), &out}, a.router, Caller{Machine: "b"})
		for line := range bytes.Lines(out.Bytes()) {
			if !json.Valid(line) {
				t.Fatalf("the server wrote %q", line)
			}
		}
		client := NewClient(canned{bytes.NewReader(input), io.Discard})
		_, _ = testEcho.Call(t.Context(), client, echoParams{})
		<-client.Done()
	})
}

func FuzzPlainResult(f *testing.F) {
	for _, rest := range []string{`[{"a":"}"}]}`, `{"a":1}`, `1,"error":{"code":1}}`, ` null }`} {
		f.Add([]byte(`{"jsonrpc":"2.0","id":17,"result":` + rest))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var want message
		if got, ok := plainResult(line); ok && (json.Unmarshal(line, &want) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("%q was read as %+v, not as %+v", line, got, want)
		}
	})
}

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Plain("a\x1b]52;c;x\a\r\nb\u009b\u202e\t"), "a\ufffd]52;c;x\ufffd\nb\ufffd\ufffd\t"},
		{Line(" two\n\tlines ", 80), "two lines"},
		{Clip("日本語です", 10), "日本…"},
		{Slug("Fix the ../login: redirect, loop today"), "fix-the-login-redirect-loop"},
		{Slug("修复 登录"), "修复-登录"},
		{Slug("!!"), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
