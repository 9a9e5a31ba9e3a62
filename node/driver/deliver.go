package driver

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

const (
	// typingPause is how long a person must have left the keyboard alone.
	typingPause = 1500 * time.Millisecond
	// calmTime is how long after a turn a CLI may still open a dialog of its own.
	calmTime = time.Second
	// nudgeTime is how long text may sit in the prompt before Enter is pressed again.
	nudgeTime = 5 * time.Second
	// quitTime is longer than a CLI takes two presses of Ctrl-C to mean quit.
	quitTime = 3 * time.Second
	// confirmTime is how long a CLI that is not at work gets to take a message.
	confirmTime = 45 * time.Second
)

// send is the progress of one message.
type send struct {
	Key string
	// Probe is the message's end, by which its prompt is told from a person's.
	Probe string
	// Pasted and Entered are the journal numbers of the writes.
	Pasted, Entered uint64
	At              time.Time // of the last write
	Dialogs         int       // the machine's count at the paste
	Enters          int
	Final           bool // nothing confirms it
	Ours            bool // the prompt held nothing that a person typed
	Busy, Taken     bool // the CLI was at work after it; the CLI has it
	Problem         string
}

func (m *Machine) send(key string) *send {
	if i := slices.IndexFunc(m.Sends, func(s send) bool { return s.Key == key }); i >= 0 {
		return &m.Sends[i]
	}
	m.Sends = keepLast(append(m.Sends, send{Key: key}))
	return &m.Sends[len(m.Sends)-1]
}

// inFlight is the message that was submitted last, unless it has failed.
func (m *Machine) inFlight() *send {
	for i := len(m.Sends) - 1; i >= 0; i-- {
		if s := &m.Sends[i]; s.Entered != 0 && s.Problem == "" {
			return s
		}
	}
	return nil
}

func (m *Machine) sent(key, verb string) {
	s := m.send(key)
	s.At = m.Now
	if verb == verbPaste {
		if s.Pasted, s.Dialogs = m.Seq, m.Dialogs; s.Final && s.Ours {
			m.OwnDraft = m.Seq
		}
		return
	}
	m.OwnDraft = 0
	if s.Enters++; s.Entered == 0 {
		s.Entered, s.Busy = m.Seq, m.Phase == api.Working
	}
}

// Refuse says that the CLI turned down the message in flight.
func (m *Machine) Refuse(problem string) {
	if s := m.inFlight(); s != nil && !s.Taken {
		s.Problem = problem
	}
}

// Deliver gives the agent a message once it is safe to, and returns when the
// agent has confirmed it. After ctx has ended, or the daemon, a call with the
// same key carries on from where this one was. [ErrEnded] means that the
// message surely has not arrived.
func (r *Run) Deliver(ctx context.Context, msg Message) error {
	if err := api.CheckText(msg.Text); err != nil {
		return err
	}
	if strings.TrimSpace(msg.Text) == "" {
		return api.Errorf(api.Usage, "the message is empty")
	}
	d := &delivery{Message: msg, dialect: r.dialect}
	// The task, or the reason for a refusal, goes first.
	err := r.act(ctx, func(m *Machine, _ *Screen) (move, error) {
		if m.Owed == nil || m.Exit != nil || m.send(msg.Key).At.After(time.Time{}) {
			return move{done: true}, nil
		}
		return move{reason: WaitStarting}, nil
	}, d.waiting)
	if err != nil {
		return err
	}
	return r.deliver(ctx, d)
}

func (r *Run) deliver(ctx context.Context, d *delivery) error {
	release, err := acquire(ctx, r.sending)
	if err != nil {
		return err
	}
	defer release()
	d.began = time.Now()
	return r.act(ctx, d.next, d.waiting)
}

// payDebts delivers what the run itself owes the agent.
func (r *Run) payDebts(ctx context.Context) {
	for {
		var debt *owed
		if r.changed.Until(ctx, func() (bool, error) {
			r.with(func(m *Machine) { debt = m.Owed })
			return debt != nil, nil
		}) != nil {
			return
		}
		text, err := os.ReadFile(runFile(r.dir, debt.Key))
		if err == nil {
			err = r.deliver(ctx, &delivery{dialect: r.dialect, owed: true,
				Message: Message{Key: debt.Key, Text: string(text), Command: debt.Key == taskFile}})
		}
		if ctx.Err() != nil || errors.Is(err, ErrEnded) {
			return
		}
		r.update(func(m *Machine) {
			m.Owed, m.TaskDue, m.pending = nil, false, true
			if err != nil {
				m.Fail("a prompt was not delivered", err.Error())
			}
			m.stamp()
		})
	}
}

// delivery is the plan for one message.
//
// Enter is what can answer a dialog, so it goes with the paste only to a CLI
// that has been at rest for a while. Otherwise it follows in a write of its
// own, once the text shows in the prompt.
type delivery struct {
	Message
	dialect Dialect
	owed    bool
	began   time.Time
	reason  Reason
}

func (d *delivery) waiting(reason Reason) {
	if reason != d.reason && d.Waiting != nil {
		d.Waiting(reason)
	}
	d.reason = reason
}

func (d *delivery) next(m *Machine, screen *Screen) (move, error) {
	s := m.send(d.Key)
	typed := s.Pasted != 0 || s.Entered != 0
	switch {
	case s.Problem != "":
		return move{}, api.Errorf(api.Failed, "%s", s.Problem)
	case typed && s.Final, s.Taken && (s.Busy || m.Exit != nil), s.Busy && !m.Hooked:
		return move{done: true}, nil
	case m.Exit != nil && s.Entered != 0:
		if d.IsCommand() {
			return move{done: true}, nil
		}
		return d.fail(m, "the agent ended before it confirmed the message")
	case m.Exit != nil:
		return move{}, ErrEnded
	case s.Entered != 0:
		return d.confirm(m, s, screen)
	case s.Pasted != 0:
		return d.submit(m, s, screen)
	}
	return d.begin(m, s, screen)
}

func (d *delivery) fail(m *Machine, problem string) (move, error) {
	m.send(d.Key).Problem, m.pending = problem, true
	return move{}, api.Errorf(api.Failed, "%s", problem)
}

// again waits for the screen to change, which is no event, ever more patiently.
func again(m *Machine, since time.Time, reason Reason) move {
	waited := m.Now.Sub(slices.MaxFunc([]time.Time{since, m.latestStir()}, time.Time.Compare))
	if waited < 4*echoTime {
		reason = ""
	}
	return move{reason: reason, wait: min(5*time.Millisecond+waited/4, 10*time.Second)}
}

// halting reports whether the turn is about to end. What is submitted then
// comes back as a draft.
func (m *Machine) halting() bool {
	return m.Phase == api.Working && m.HaltingAt.After(m.PhaseAt) && m.Now.Sub(m.HaltingAt) < nudgeTime
}

// justHalted reports whether the prompt may still change. A CLI reports an
// interruption before it draws what that leaves there.
func (m *Machine) justHalted(s *Screen) bool {
	halted := m.Now.Sub(m.PhaseAt)
	return m.Phase == api.Idle && m.Started && (halted < 2*echoTime || halted < nudgeTime && s.Busy())
}

// bounced reports whether the draft is only the last prompt, which a CLI puts
// back when it is interrupted before the model has begun. A person who stopped
// their own prompt at the terminal means to edit it, and it stays theirs.
func (m *Machine) bounced(s *Screen) bool {
	if m.Phase != api.Idle || m.Last.Seq <= max(m.TextSeq, m.OwnDraft) || m.KeysAt.After(m.PhaseAt) || !m.Last.Ours && m.HaltingAt.Before(m.Last.At) {
		return false
	}
	shown := Squash(strings.Join(s.Lines[max(0, s.Y-2):s.Y+1], ""))
	return strings.Contains(shown, m.Last.Probe) || strings.Contains(shown, "Pasted")
}

// obstacle says what keeps Hesper from typing now, if anything does.
func obstacle(m *Machine) (mv move, found bool) {
	left := typingPause - m.Now.Sub(m.KeysAt)
	switch {
	case len(m.Blocks) > 0 || m.Current() != nil:
		return move{reason: WaitDialog}, true
	case m.Dialog() || m.halting():
		return move{wait: echoTime}, true
	case m.Phase == api.Starting:
		return move{reason: WaitStarting}, true
	case m.Left:
		return move{reason: WaitHidden}, true
	case left > 0:
		return move{reason: WaitTyping, wait: left}, true
	}
	return move{}, false
}

func (d *delivery) begin(m *Machine, s *send, screen *Screen) (move, error) {
	if mv, found := obstacle(m); found {
		return mv, nil
	}
	switch {
	case m.OwnDraft > 0 && m.Now.Sub(m.WroteAt) < 3*echoTime:
		// An attached image takes a moment to load.
		return move{wait: echoTime}, nil
	case m.TaskDue && !d.owed:
		return move{reason: WaitStarting}, nil
	case m.Phase == api.Working && (d.AfterTurn || d.IsCommand() && m.Hooked || m.Reports && !m.Hooked):
		return move{reason: WaitTurn}, nil
	case m.Phase == api.Held && d.AfterTurn && m.ResetAt.After(m.Now):
		return move{reason: WaitLimit, wait: m.ResetAt.Sub(m.Now)}, nil
	case screen == nil:
		return move{look: true}, nil
	}
	composer := d.dialect.Composer(m, screen)
	ours := composer == Empty || composer == Backlog || m.OwnDraft > m.TextSeq
	joins := d.Command && (ours || d.NoSubmit)
	switch {
	case m.justHalted(screen):
		return move{wait: echoTime}, nil
	case composer == Hidden:
		return again(m, d.began, WaitHidden), nil
	case composer == Backlog && !d.NoSubmit:
		return again(m, d.began, WaitBacklog), nil
	case composer == Drafted && m.bounced(screen):
		// Ctrl-C empties the prompt. A second would quit, even with a turn in between.
		if left := quitTime - m.Now.Sub(m.ClearedAt); left > 0 {
			return move{wait: left}, nil
		}
		return move{key: writeKey(verbClear, m, d.Key), input: Input{Keys: "\x03"}}, nil
	case !ours && d.NoSubmit && m.TextSeq < m.Last.Seq && m.Now.Sub(m.Last.At) < nudgeTime:
		// A CLI confirms a prompt before it clears it away, and that is nobody's draft.
		return again(m, d.began, ""), nil
	case composer == Drafted && !joins:
		return again(m, d.began, WaitDraft), nil
	}
	in, err := d.dialect.Compose(m, screen, d.Message)
	if err != nil {
		return move{}, err
	}
	if in.Hook == 0 && in.Keys == "" {
		return move{}, nil
	}
	verb := verbEnter
	calm := m.Phase != api.Working && len(m.Jobs) == 0 && (m.Now.Sub(m.PhaseAt) > calmTime)
	switch {
	case d.NoSubmit:
		verb = verbPaste
	case in.Final || in.Hook != 0:
	case calm && !d.IsCommand():
		in.Keys += "\r"
	default:
		verb = verbPaste
	}
	s.Ours = ours
	s.Final, s.Probe, m.pending = in.Final || d.NoSubmit, probe(d.Text), true
	d.reason = ""
	return move{key: writeKey(verb, m, d.Key), input: in, before: d.Commit}, nil
}

// submit presses Enter on text that has been pasted.
func (d *delivery) submit(m *Machine, s *send, screen *Screen) (move, error) {
	if m.TextSeq > s.Pasted {
		return d.fail(m, "someone typed just as the message was pasted; it is in the prompt and Hesper did not submit it")
	}
	if mv, found := obstacle(m); found {
		if mv.reason != "" {
			mv.reason = WaitEnter
		}
		return mv, nil
	}
	if screen == nil {
		return move{look: true}, nil
	}
	composer, quiet := d.dialect.Composer(m, screen), m.Now.Sub(m.latestStir())
	switch {
	case composer == Drafted:
		return move{key: writeKey(verbEnter, m, d.Key), input: Input{Keys: "\r"}}, nil
	case composer == Hidden:
		return again(m, s.At, WaitEnter), nil
	case s.Dialogs != m.Dialogs && quiet > nudgeTime:
		// The dialog swallowed the paste.
		s.Pasted, m.pending = 0, true
		return move{look: true}, nil
	case quiet > confirmTime:
		return d.fail(m, "the message did not appear in the agent's prompt")
	}
	return again(m, s.At, ""), nil
}

// confirm waits for the agent to take a submitted message.
func (d *delivery) confirm(m *Machine, s *send, screen *Screen) (move, error) {
	waited, quiet := m.Now.Sub(s.At), m.Now.Sub(m.latestStir())
	if !d.IsCommand() && waited < nudgeTime {
		if waited < calmTime {
			return move{wait: calmTime - waited}, nil
		}
		return move{reason: WaitStep, wait: nudgeTime - waited}, nil
	}
	if screen == nil {
		return move{look: true}, nil
	}
	_, hindered := obstacle(m)
	stuck := d.dialect.Composer(m, screen) == Drafted && m.TextSeq < s.Entered
	switch {
	case !s.Taken && d.IsCommand() && !stuck && waited < calmTime/2:
		// Codex empties the prompt, and puts back a command that it does not know.
		return move{wait: calmTime/2 - waited}, nil
	case s.Taken, d.IsCommand() && !stuck:
		// A command has no hook. That it left the prompt is all there is to see.
		s.Final, m.pending = true, true
		return move{done: true}, nil
	case stuck && !hindered && waited >= nudgeTime && s.Enters < 3:
		keys := "\r"
		if d.IsCommand() {
			// The CLI knows no such command, so it is text: Home, a space, End.
			keys = "\x01" + Bracket(" ") + "\x05" + Bracket(" ") + keys
		}
		return move{key: writeKey(verbEnter, m, d.Key), input: Input{Keys: keys}}, nil
	case stuck && !hindered && waited >= 2*nudgeTime:
		return d.fail(m, "the agent did not accept the message; it is still in its prompt")
	case m.Phase != api.Working && m.Phase != api.Held && !hindered && min(waited, quiet) > confirmTime:
		return d.fail(m, "the agent did not confirm the message")
	}
	return again(m, s.At, WaitStep), nil
}

// Drafted reports whether the prompt holds text that has not been submitted.
func (r *Run) Drafted(ctx context.Context) (drafted bool) {
	screen, err := readScreen(ctx, r.dir)
	if err == nil {
		r.with(func(m *Machine) { drafted = r.dialect.Composer(m, screen) == Drafted })
	}
	return drafted
}
