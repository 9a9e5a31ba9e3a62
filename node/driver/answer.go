package driver

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

const (
	// keyLag is what a key pressed in the terminal gets to decide a request first.
	keyLag = 700 * time.Millisecond
	// CLIs ignore keys in a dialog that opened soon after typing, for a while.
	deafAfterTyping, deafFor = 2500 * time.Millisecond, 1200 * time.Millisecond
	// answerTime is how long a CLI gets to act on an answer.
	answerTime = 30 * time.Second
)

// Answer decides a request, or the current one if the answer names none, and
// returns once the CLI has acted on it. Of several answers to one request, from
// here or in the terminal, one succeeds and the others get an Exists error.
func (r *Run) Answer(ctx context.Context, answer api.Answer) error {
	if err := api.CheckText(answer.Message); err != nil {
		return err
	}
	if answer.Request == "" {
		attention := r.Status().Attention
		if attention == nil || attention.Kind == api.Errored {
			return api.Errorf(api.NotFound, "the agent is not asking anything").WithHint("`hesperctl queue` lists who is")
		}
		answer.Request = attention.ID
	}
	release, err := acquire(ctx, r.answering)
	if err != nil {
		return err
	}
	defer release()
	a := &answering{Answer: answer, run: r, began: time.Now()}
	defer r.changed.Raise()
	if err := r.act(ctx, a.next, nil); err != nil || a.then == "" {
		return err
	}
	return r.follow(ctx, "reason-"+a.id, a.then)
}

// follow owes the agent a prompt, and gives it a moment to arrive.
func (r *Run) follow(ctx context.Context, key, text string) error {
	if err := os.WriteFile(runFile(r.dir, key), []byte(text), 0o600); err != nil {
		return api.Errorf(api.Failed, "the request was denied, but the message was not stored: %w", err)
	}
	r.update(func(m *Machine) { m.Owed, m.pending = &owed{Key: key}, true })
	deadline := time.Now().Add(2 * nudgeTime)
	return r.act(ctx, func(m *Machine, _ *Screen) (move, error) {
		left := deadline.Sub(m.Now)
		return move{done: m.Owed == nil || m.Exit != nil || left <= 0, wait: left}, nil
	}, nil)
}

// answering is the plan for one answer.
type answering struct {
	api.Answer
	run   *Run
	began time.Time

	id       string // of the request, once found
	presses  int    // its count then
	dialogs  int    // the machine's count then
	then     string
	selected int // in a menu, when an arrow was last pressed
}

func (a *answering) next(m *Machine, screen *Screen) (move, error) {
	r := m.Current()
	if a.id == "" {
		if r == nil || r.attention().ID != a.Request {
			return move{}, a.absent(m)
		}
		if err := a.suits(r); err != nil {
			return move{}, err
		}
		if r.Presses > 0 && m.Now.Sub(m.latestStir()) < answerTime {
			return move{}, api.Errorf(api.Exists, "request %s has already been answered", a.Request)
		}
		a.id, a.presses, a.dialogs, a.selected = r.ID, r.Presses, m.Dialogs, -1
	}
	if m.Now.Sub(a.began) > answerTime {
		return move{}, api.Errorf(api.Timeout, "the agent did not act on the answer").WithHint("answer in its terminal with `hesperctl attach`")
	}
	mv, err := a.step(m, r, screen)
	if mv.wait == 0 {
		mv.wait = time.Second
	}
	return mv, err
}

func (a *answering) step(m *Machine, r *Request, screen *Screen) (move, error) {
	if i := slices.IndexFunc(m.Closed, func(c closed) bool { return c.ID == a.id }); i >= 0 {
		if !m.Closed[i].Ours {
			return move{}, a.absent(m)
		}
		// A reply closes the request. The dialog's going shows that it was heard.
		return move{done: !m.halting() && (len(m.Blocks) == 0 || m.Dialogs != a.dialogs || r != nil)}, nil
	}
	if left := keyLag - m.Now.Sub(m.KeysAt); r == nil || r.ID != a.id || left > 0 {
		return move{wait: max(left, 0)}, nil
	}
	if r.Menu {
		return a.pick(m, r, screen)
	}
	request := *r
	if a.Decision == api.Choose {
		request.Picked = append(slices.Clone(r.Picked), a.Choice-1)
		if len(request.Picked) < len(r.Questions) {
			r.Picked = request.Picked
			m.stamp()
			return move{done: true}, nil
		}
	}
	in, err := a.run.dialect.Decide(m, request, a.Answer)
	if err != nil {
		return move{}, err
	}
	if a.then = in.Then; in.Halts {
		m.HaltingAt = m.Now
	}
	press := move{key: writeKey(verbAnswer, m, r.ID), input: in}
	if in.Keys == "" {
		if in.Hook == 0 || r.Presses > a.presses {
			return move{}, nil
		}
		return press, nil
	}
	// A key goes to whatever dialog is open, so make sure that it is this one.
	if mv, wait := a.keyWait(m, r, screen); wait {
		return mv, nil
	}
	if !screen.ShowsRequest(*r) {
		return again(m, a.began, ""), nil
	}
	if in.Keys == Escape {
		press.input.Keys = screen.key("esc")
	}
	return press, nil
}

// keyWait holds a key back until the CLI will hear it, and until the one before
// has had its time. With another dialog waiting, no key is ever repeated.
func (a *answering) keyWait(m *Machine, r *Request, screen *Screen) (mv move, wait bool) {
	typedAt := slices.MaxFunc([]time.Time{m.KeysAt, m.WroteAt}, time.Time.Compare)
	openedAt := slices.MaxFunc([]time.Time{m.DialogAt, r.At}, time.Time.Compare)
	left := min(deafAfterTyping-m.Now.Sub(typedAt), deafFor-m.Now.Sub(openedAt))
	if r.Menu {
		left = deafFor - m.Now.Sub(openedAt)
	}
	if pressed := r.Presses - a.presses; pressed > 1 || pressed > 0 && len(m.Requests) > 1 {
		return move{}, true
	} else if pressed > 0 {
		left = nudgeTime - m.Now.Sub(m.WroteAt)
	}
	if left > 0 {
		return move{wait: left}, true
	}
	return move{look: true}, screen == nil
}

// pick moves through a menu with the arrows, and presses Enter only when the
// screen shows the choice selected.
func (a *answering) pick(m *Machine, r *Request, screen *Screen) (move, error) {
	if mv, wait := a.keyWait(m, r, screen); wait {
		return mv, nil
	}
	menu, _ := screen.Menu()
	if menu.identity() != r.Needle {
		return again(m, a.began, ""), nil
	}
	switch want := a.Choice - 1; {
	case a.Decision == api.Deny:
		return move{key: writeKey(verbAnswer, m, r.ID), input: Input{Keys: screen.key("esc")}}, nil
	case menu.Selected == want:
		return move{key: writeKey(verbAnswer, m, r.ID), input: Input{Keys: "\r"}}, nil
	case menu.Selected == a.selected && m.Now.Sub(m.WroteAt) < nudgeTime:
		return again(m, a.began, ""), nil
	default:
		a.selected = menu.Selected
		arrow := "down"
		if menu.Selected > want {
			arrow = "up"
		}
		return move{key: writeKey(verbMove, m, r.ID), input: Input{Keys: screen.key(arrow)}}, nil
	}
}

func (a *answering) absent(m *Machine) error {
	base, _, _ := strings.Cut(a.Request, ".")
	for _, c := range slices.Backward(m.Closed) {
		if c.ID != a.Request && c.ID != base {
			continue
		}
		if c.Ours {
			return api.Errorf(api.Exists, "request %s has already been answered", a.Request)
		}
		return api.Errorf(api.Exists, "request %s has already been answered in the terminal, or withdrawn", a.Request)
	}
	if r := m.find(base); r != nil && len(r.Picked) > 0 {
		return api.Errorf(api.Exists, "request %s has already been answered", a.Request)
	}
	return api.Errorf(api.NotFound, "request %s is not pending", api.Line(a.Request, 40)).WithHint("`hesperctl queue` lists those that are")
}

// suits checks that the answer is one that the request can take.
func (a *answering) suits(r *Request) error {
	shown := r.attention()
	question := shown.Kind == api.Question
	switch a.Decision {
	case api.Allow, api.Always:
		if question {
			return api.Errorf(api.Usage, "the agent asks a question, not for approval: %s", shown.Title).
				WithHint("answer it with `hesperctl choose`")
		}
		if a.Decision == api.Always && r.Always == "" {
			return api.Errorf(api.Usage, "this request can only be allowed once").WithHint("approve it without --always")
		}
	case api.Choose:
		switch {
		case !question:
			return api.Errorf(api.Usage, "the agent asks for approval, not for a choice").WithHint("use `hesperctl approve` or `deny`")
		case len(shown.Choices) == 0:
			return api.Errorf(api.Usage, "this question has no choices").WithHint("answer in its terminal with `hesperctl attach`")
		case a.Choice < 1 || a.Choice > len(shown.Choices):
			return api.Errorf(api.Usage, "there is no choice %d: they run from 1 to %d", a.Choice, len(shown.Choices))
		}
	case api.Deny:
		if r.Menu && a.Message != "" {
			return api.Errorf(api.Usage, "this dialog takes no message")
		}
	default:
		return api.Errorf(api.Usage, "%q is not a decision: use allow, always, deny or choose", a.Decision)
	}
	return nil
}
