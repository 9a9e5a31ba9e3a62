package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/pty/keeper"
)

// The journal key of a write is VERB/ATTEMPT/SUBJECT, which is how a machine
// that replays the journal learns what was typed for which message or request.
const (
	verbPaste  = "paste"
	verbEnter  = "enter"
	verbAnswer = "answer"
	verbClear  = "clear"
	verbPress  = "press"
	verbMove   = "move"
)

func writeKey(verb string, m *Machine, subject string) string {
	return verb + "/" + strconv.FormatUint(m.Seq, 10) + "/" + subject
}

// Submits reports whether an event is Hesper's submitting of a message.
func Submits(e keeper.Event) bool {
	return e.Kind == keeper.EventWrite && strings.HasPrefix(e.Key, verbEnter+"/")
}

// asTyped makes a key that Press wrote count as a person's.
func asTyped(e keeper.Event) keeper.Event {
	if e.Kind == keeper.EventWrite && strings.HasPrefix(e.Key, verbPress+"/") {
		e.Kind, e.Keys = keeper.EventKeys, &keeper.Keys{Classes: []keeper.KeyClass{keeper.KeyClass(path.Base(e.Key))}}
	}
	return e
}

func (m *Machine) wrote(e keeper.Event) {
	if e.Kind == keeper.EventWrite {
		m.WroteAt = m.Now
	}
	verb, rest, _ := strings.Cut(e.Key, "/")
	_, subject, _ := strings.Cut(rest, "/")
	switch verb {
	case verbPaste, verbEnter:
		m.sent(subject, verb)
	case verbClear:
		m.Last, m.ClearedAt = lastPrompt{}, m.Now
	case verbAnswer:
		if r := m.find(subject); r != nil {
			r.Presses++
		}
	}
	if m.Dialog() || m.Phase == api.Starting {
		m.LookSoon(echoTime)
	}
}

// A move is what a plan wants next. The zero move waits for a change.
type move struct {
	done bool
	// look asks to be called again with the screen.
	look bool
	// wait bounds the wait for a change.
	wait   time.Duration
	reason Reason
	// key asks for input to be given under that journal key, after before.
	key    string
	input  Input
	before func() error
}

// A plan decides the next move. It gets a screen only after asking for one,
// and that screen is as of the machine's last event.
type plan func(*Machine, *Screen) (move, error)

// act follows a plan to its end. Input is given only if nothing has happened
// since the plan chose it; otherwise the plan is asked again.
func (r *Run) act(ctx context.Context, next plan, waiting func(Reason)) error {
	var screen *Screen
	var written uint64
	for {
		change := r.changed.Next()
		var mv move
		var seq uint64
		var err error
		r.with(func(m *Machine) {
			if screen != nil && screen.seq < m.Seq {
				screen = nil
			}
			if seq, err = m.Seq, r.lost; err != nil {
				return
			}
			if m.Exit != nil || seq >= written && (screen == nil || screen.seq == seq) {
				mv, err = next(m, screen)
			}
		})
		screen = nil
		if mv.reason != "" && waiting != nil {
			waiting(mv.reason)
		}
		switch {
		case err != nil || mv.done:
			return err
		case mv.look:
			if screen, err = readScreen(ctx, r.dir); err == nil {
				continue
			}
		case mv.key != "":
			written, err = r.play(ctx, mv, seq)
		}
		if errors.Is(err, keeper.ErrBacklog) {
			mv.wait = echoTime
		} else if err != nil && !explained(err) {
			return err
		}
		if err := pause(ctx, change, mv.wait); err != nil {
			return err
		}
	}
}

// play gives a move's input, unless an event has followed number after.
func (r *Run) play(ctx context.Context, mv move, after uint64) (seq uint64, err error) {
	if mv.before != nil {
		if err := mv.before(); err != nil {
			return 0, err
		}
	}
	return r.give(ctx, mv.input, keeper.Write{Key: mv.key, After: after})
}

// explained reports whether an event follows that tells a plan what happened.
func explained(err error) bool {
	return errors.Is(err, keeper.ErrStale) || errors.Is(err, keeper.ErrGone) || errors.Is(err, keeper.ErrHookGone)
}

// give hands input to the keeper under the key and guard of w.
func (r *Run) give(ctx context.Context, in Input, w keeper.Write) (seq uint64, err error) {
	client, err := keeper.Dial(r.dir)
	if err != nil {
		return 0, err
	}
	if in.Hook != 0 {
		w.Data = in.Reply
		return client.Reply(ctx, in.Hook, w)
	}
	if in.Context != "" {
		path := runFile(r.dir, exactPart)
		if err := os.WriteFile(path, []byte(in.Context), 0o600); err != nil {
			return 0, fmt.Errorf("store the message: %w", err)
		}
		defer func() {
			if err != nil {
				_ = os.Remove(path)
			}
		}()
	}
	w.Data = []byte(in.Keys)
	return client.Write(ctx, w)
}

// acquire takes a turn at something that admits one caller.
func acquire(ctx context.Context, turn chan struct{}) (release func(), err error) {
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
