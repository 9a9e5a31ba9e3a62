package term

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/pty/attach"
)

const firstRetry, lastRetry = 50 * time.Millisecond, 2 * time.Second

// process tells one screen of an agent from the next.
type process struct {
	machine api.MachineID
	run     int
	live    bool
}

func processOf(a api.Agent) process { return process{a.MachineID, a.Run, a.Live()} }

// viewer follows an agent from stream to stream. All connecting happens inside
// Next, so output passes through no goroutine of its own.
type viewer struct {
	service *Service
	agent   api.AgentID
	name    string
	ctx     context.Context
	close   context.CancelFunc
	changed event.Signal
	keys    keystrokes
	// direct makes Next end with Elsewhere when the agent runs on this machine.
	direct bool

	// Only Next uses these.
	link     attach.Link
	text     string
	greeted  process   // whose Welcome came last
	lost     time.Time // when the link was found dead
	failures int

	mu      sync.Mutex
	options attach.Options
	stream  *attach.Stream     // changed only by Next
	hangUp  context.CancelFunc // ends the stream, or the attempt to open one
	from    process            // where that leads
	over    bool               // from has ended, and its last screen was shown
	scanner attach.KeyScanner
	waking  bool
	trouble string // why the last wake failed
}

func newViewer(ctx context.Context, s *Service, id api.AgentID, o attach.Options) *viewer {
	v := &viewer{service: s, agent: id, name: rand.Text(), options: o, hangUp: func() {}}
	v.ctx, v.close = context.WithCancel(ctx)
	context.AfterFunc(v.ctx, s.Roster.Changed.Subscribe(func(e api.AgentEvent) {
		if e.Agent == nil || e.Agent.ID != id {
			return
		}
		v.mu.Lock()
		if e.Agent.MachineID != v.from.machine {
			v.hangUp()
		}
		v.mu.Unlock()
		v.changed.Raise()
	}))
	return v
}

// Next implements attach.Viewer. Its errors, other than io.EOF, are refusals.
func (v *viewer) Next() (attach.Update, error) {
	for v.ctx.Err() == nil {
		step := v.read
		if v.stream == nil {
			step = v.seek
		}
		if update, err := step(); update.Kind != 0 || err != nil {
			return update, err
		}
	}
	return attach.Update{}, io.EOF
}

func (v *viewer) read() (attach.Update, error) {
	update, err := v.stream.Next()
	if err == nil {
		v.failures = 0
		return update, nil
	}
	v.keys.pause()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hangUp()
	end, ended := errors.AsType[*attach.End](err)
	v.stream, v.over = nil, ended && end.Reason == attach.Exited
	return attach.Update{}, nil
}

// seek takes one step towards a stream: it gives a notice, connects or waits.
func (v *viewer) seek() (attach.Update, error) {
	changed := v.changed.Next()
	a, known := v.service.Roster.Get(v.agent)
	v.mu.Lock()
	// Between two processes there is nothing newer to show.
	shown := v.over && (v.from == processOf(a) || !a.Live() && !a.State.Settled())
	trouble := v.trouble
	v.mu.Unlock()

	var notice attach.Update
	switch {
	case !known:
		notice = v.notice(attach.Ended, "the agent was removed")
	case !a.Reachable && v.link != "":
		notice = v.reconnecting(a)
	case shown:
		notice = v.explain(a, trouble)
	default:
		if v.failures > 0 {
			v.wait(changed, time.After(min(firstRetry<<min(v.failures-1, 10), lastRetry)))
			if now, _ := v.service.Roster.Get(v.agent); now.MachineID != a.MachineID {
				return attach.Update{}, nil
			}
		}
		return v.connect(a)
	}
	if notice.Kind == 0 {
		v.wait(changed, nil)
		v.failures = 0
	}
	return notice, nil
}

func (v *viewer) wait(changed <-chan struct{}, retry <-chan time.Time) {
	select {
	case <-changed:
	case <-retry:
	case <-v.ctx.Done():
	}
}

// explain says why an agent has no process.
func (v *viewer) explain(a api.Agent, trouble string) attach.Update {
	switch {
	case a.Live():
		return attach.Update{} // the roster has yet to hear of the exit
	case a.State == api.Moving:
		return v.notice(attach.Moving, "moving to another machine")
	case !a.State.Settled():
		return v.notice(attach.Reconnecting, "starting")
	case a.State != api.Asleep && a.State != api.Held:
		return v.notice(attach.Ended, "the agent has exited")
	case trouble != "":
		return v.notice(attach.Asleep, "cannot wake it: "+trouble)
	}
	return v.notice(attach.Asleep, "asleep; a key wakes it")
}

func (v *viewer) reconnecting(a api.Agent) attach.Update {
	if v.lost.IsZero() {
		v.lost = time.Now()
	}
	return v.notice(attach.Reconnecting, fmt.Sprintf("reconnecting to %s…", a.Machine))
}

// notice returns an update, unless the viewer has been told just that.
func (v *viewer) notice(link attach.Link, text string) attach.Update {
	if link == v.link && text == v.text {
		return attach.Update{}
	}
	v.link, v.text = link, text
	return attach.Update{Kind: attach.Notice, Link: link, Text: text}
}

func (v *viewer) connect(a api.Agent) (attach.Update, error) {
	ctx, hangUp := context.WithCancel(v.ctx)
	v.mu.Lock()
	v.hangUp, v.from, v.over = hangUp, processOf(a), false
	asked := v.options
	hello := attach.Hello{Options: asked, Agent: string(v.agent), Viewer: v.name}
	v.mu.Unlock()
	// A new process has no size yet; the same one keeps whichever it has.
	hello.Again = v.greeted == processOf(a)
	if v.greeted != (process{}) && hello.Fixed {
		hello.Scrollback = 0
	}

	v.failures++ // until the stream has shown something
	timer := time.AfterFunc(greetingPatience, hangUp)
	stream, err := v.greet(ctx, hangUp, a.MachineID, hello)
	if timer.Stop(); err != nil {
		hangUp()
		if fatal := refusal(err); fatal != nil {
			return attach.Update{}, fatal
		}
		slog.Debug("no terminal stream", "agent", v.agent, "err", err)
		return v.reconnecting(a), nil
	}
	live := stream.Welcome.Run != ""
	if live && v.direct && a.MachineID == v.service.Pool.Self() {
		return attach.Update{}, &attach.End{Reason: attach.Elsewhere}
	}

	var outage time.Duration
	if !v.lost.IsZero() {
		outage = time.Since(v.lost)
	}
	v.greeted, v.lost = processOf(a), time.Time{}
	v.keys.resume(stream, stream.Welcome, outage)
	go v.keys.flush() // may wait for an agent that waits for its output to be read
	v.mu.Lock()
	v.stream, v.trouble = stream, ""
	options := v.options
	v.mu.Unlock()
	if options != asked {
		_ = stream.SetOptions(options) // they changed meanwhile; a failure shows in read
	}
	switch {
	case !live:
		v.text = "" // the redraw wipes the notice, so it is due again
		return attach.Update{}, nil
	case stream.Welcome.ReadOnly && !hello.ReadOnly:
		return v.notice(attach.Connected, fmt.Sprintf("read-only: %s does not allow shells from other machines", a.Machine)), nil
	}
	return v.notice(attach.Connected, ""), nil
}

// greet opens a stream that lasts as long as ctx. It calls hangUp when a better path appears.
func (v *viewer) greet(ctx context.Context, hangUp func(), machine api.MachineID, hello attach.Hello) (*attach.Stream, error) {
	var conn io.ReadWriteCloser
	if machine == v.service.Pool.Self() {
		var err error
		if conn, err = v.service.dialHere(v.agent, hello.Options); err != nil {
			return nil, err
		}
	} else {
		stream, err := v.service.Pool.Open(ctx, machine, protocol)
		if err != nil {
			return nil, err
		}
		conn = &peerConn{Stream: stream}
		go func() {
			select {
			case <-stream.Better():
				hangUp()
			case <-ctx.Done():
			}
		}()
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return attach.Open(conn, hello)
}

// refusal returns the error to give up with, or nil if trying again may help.
func refusal(err error) error {
	if end, ok := errors.AsType[*attach.End](err); ok && end.Reason == attach.Refused {
		err = api.Refusal(end.Code, end.Text, end.Hint)
	}
	if code := api.CodeOf(err); code == api.Forbidden || code == api.Usage {
		return err
	}
	return nil
}
