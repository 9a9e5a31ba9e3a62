package opencode

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
)

const (
	// touched is the memo that says that something was typed since the last prompt.
	touched = "touched"
	// homeHint is the placeholder of the screen that is in no conversation.
	homeHint = "Ask anything"
	// longRetry tells a usage limit, which OpenCode waits out by itself, from a hiccup.
	longRetry = time.Minute
	// pluginPatience is how long the prompt may show before the plugin has spoken.
	pluginPatience = time.Minute
)

// event is what the plugin reports.
type event struct {
	Type, ID, Text, Owner, Tool string
	Running, Ours               bool
	Until                       int64
	Input                       json.RawMessage
	Patterns, Always            []string
	Questions                   []driver.Question
}

// Observe implements driver.Dialect.
func (Driver) Observe(m *driver.Machine, e keeper.Event) {
	if e.Kind == keeper.EventKeys || e.Kind == keeper.EventWrite {
		m.Memo[touched] = "yes"
	}
	var ev event
	if e.Kind != keeper.EventHook || e.Hook == nil || json.Unmarshal(e.Hook.Payload, &ev) != nil {
		return
	}
	m.Hooked = true
	switch signal := "plugin event " + ev.Type; ev.Type {
	case "mailbox":
		if m.Mailbox = e.Seq; m.Phase == api.Starting {
			m.LookSoon(0)
		}
	case "conversation":
		m.Enter(ev.ID, "")
		m.Job(driver.Job{ID: ev.ID}, false)
		m.Halt(signal)
	case "prompt":
		m.Busy(signal)
		m.Prompt(ev.Text)
		delete(m.Memo, touched)
	case "refused":
		m.Refuse("OpenCode refused the message: " + ev.Text)
	case "busy":
		m.Busy(signal)
		m.InTurn = m.InTurn || m.Rest == api.Held
	case "retry":
		if until := time.UnixMilli(ev.Until); until.Sub(m.Now) > longRetry {
			m.Hold(signal, until)
		}
	case "done":
		if m.InTurn {
			m.Replied(ev.Text)
		}
		m.Finish(signal)
	case "halt":
		if m.Phase == api.Held {
			m.Busy(signal)
		}
		m.Halt(signal)
	case "error":
		m.Fail(signal, ev.Text)
	case "job":
		m.Job(driver.Job{ID: ev.ID, Subagent: true}, ev.Running)
	case "asked":
		m.Ask(request(ev, signal))
	case "resolved":
		m.Resolve(ev.ID, ev.Ours)
	}
}

func request(ev event, signal string) driver.Request {
	r := driver.Request{Signal: signal, Ref: ev.ID, Owner: ev.Owner, Questions: ev.Questions}
	r.Title, r.Detail, _ = driver.Describe(ev.Tool, ev.Input)
	if r.Title == ev.Tool && len(ev.Patterns) > 0 {
		r.Title += ": " + strings.Join(ev.Patterns, ", ")
	}
	if len(ev.Always) > 0 {
		r.Always = ev.Tool + " " + strings.Join(ev.Always, ", ") + " until OpenCode restarts"
	}
	return r
}

// Look implements driver.Dialect.
func (d Driver) Look(m *driver.Machine, s *driver.Screen) {
	showing := m.Phase == api.Starting && d.Composer(m, s) != driver.Hidden
	if showing && m.Mailbox != 0 {
		m.Ready("the plugin and the prompt")
	} else if m.Lasted("plugin", showing, pluginPatience) {
		m.Fail("no word from the plugin", "OpenCode did not load Hesper's plugin, so its state is unknown and it cannot be sent messages. Is --pure in the profile?")
	}
}

// Composer implements driver.Dialect. The prompt is a box with a bar down its
// left side, which ends in ╹ below a line that names the model.
func (Driver) Composer(_ *driver.Machine, s *driver.Screen) driver.Composer {
	for bottom, line := range slices.Backward(s.Lines) {
		before, _, found := strings.Cut(line, "╹")
		if !found {
			continue
		}
		left, top := len([]rune(before)), bottom
		for top > 0 && strings.HasPrefix(strings.TrimSpace(s.Lines[top-1]), "┃") {
			top--
		}
		if !s.CursorVisible || s.Y < top || s.Y >= bottom {
			return driver.Hidden
		}
		// A placeholder is not faint here, but leaves the cursor at the start.
		row := []rune(s.Lines[s.Y])
		text := string(row[min(len(row), left+3):])
		if s.X == left+3 && s.Y == top+1 && (text == "" || text[0] == ' ' || strings.HasPrefix(text, homeHint)) {
			return driver.Empty
		}
		return driver.Drafted
	}
	return driver.Hidden
}

// post puts a command in the mailbox. While the plugin is busy with the one
// before there is no mailbox, and the Input is empty.
func post(m *driver.Machine, command object) (driver.Input, error) {
	reply, err := api.Marshal(command)
	return driver.Input{Hook: m.Mailbox, Reply: reply}, err
}

// Compose implements driver.Dialect.
func (d Driver) Compose(m *driver.Machine, s *driver.Screen, msg driver.Message) (driver.Input, error) {
	switch {
	case msg.NoSubmit || d.Composer(m, s) == driver.Drafted:
		return driver.Input{Keys: driver.Paste(msg)}, nil
	case msg.IsCommand():
		return driver.Input{Keys: driver.Bracket(strings.TrimSpace(msg.Text))}, nil
	case !m.Hooked:
		return driver.Input{}, api.Errorf(api.Failed, "OpenCode did not load Hesper's plugin")
	}
	// No event tells of /new.
	fresh := m.Memo[touched] != "" && strings.Contains(s.Lines[s.Y], homeHint)
	return post(m, object{"type": "prompt", "text": msg.Text, "fresh": fresh})
}

// Decide implements driver.Dialect.
func (Driver) Decide(m *driver.Machine, r driver.Request, answer api.Answer) (driver.Input, error) {
	path, body := "/permission/"+url.PathEscape(r.Ref)+"/reply", object{"reply": "once"}
	switch question := "/question/" + url.PathEscape(r.Ref); {
	case answer.Decision == api.Choose:
		answers := [][]string{}
		for _, label := range r.Labels() {
			answers = append(answers, []string{label})
		}
		path, body = question+"/reply", object{"answers": answers}
	case len(r.Questions) > 0:
		in, err := post(m, object{"type": "answer", "id": r.Ref, "path": question + "/reject"})
		in.Then = answer.Message
		return in, err
	case answer.Decision == api.Always:
		body["reply"] = "always"
	case answer.Decision == api.Deny:
		body = object{"reply": "reject", "message": cmp.Or(answer.Message, driver.Denied)}
	}
	return post(m, object{"type": "answer", "id": r.Ref, "path": path, "body": body})
}

// Interrupt implements driver.Dialect.
func (Driver) Interrupt(m *driver.Machine) driver.Input {
	in, _ := post(m, object{"type": "abort"}) // one string cannot fail to marshal
	return in
}
