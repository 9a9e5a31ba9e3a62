package driver

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"hesper/node/api"
)

const (
	maxTitle = 200
	// maxRequests bounds the requests that never reach a dialog, because a hook
	// of the user's own decided them.
	maxRequests = 16
	// remembered is how many closed requests and finished sends a run keeps.
	remembered = 64
	// hookLag is how far apart a dialog's report and its hook may arrive.
	hookLag = 2 * time.Second
)

// Request is something that a CLI asks a person.
type Request struct {
	Title, Detail string
	// Always says what always-allow grants. Empty means that it is not offered.
	Always string
	// Questions makes it a question, asked one by one. Picked holds the
	// choices made so far, from 0.
	Questions []Question
	Picked    []int

	Signal string
	// Hook is the hook that waits for the answer, if one does.
	Hook uint64
	// Owner is the subagent that asks, if it is not the main conversation.
	Owner string
	// Needle is text by which its dialog is known on the screen.
	Needle string
	// Ref and Data are the dialect's own.
	Ref  string
	Data json.RawMessage `json:",omitempty"`

	ID string
	At time.Time
	// Menu marks a dialog known only from the screen.
	Menu bool
	// Presses counts the answers that were typed or replied for it.
	Presses int
}

// Question is one multiple-choice question, in the JSON form that the CLIs share.
type Question struct {
	Text    string   `json:"question"`
	Options []Option `json:"options"`
}

// Option is one choice of a Question.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Labels returns the label picked for each question.
func (r *Request) Labels() []string {
	labels := make([]string, len(r.Picked))
	for i, picked := range r.Picked {
		labels[i] = r.Questions[i].Options[picked].Label
	}
	return labels
}

func (r *Request) attention() *api.Attention {
	a := &api.Attention{ID: r.ID, Kind: api.Approval, Title: r.Title, Detail: r.Detail, Always: r.Always, Choices: []string{}}
	if n := len(r.Picked); n < len(r.Questions) {
		q := r.Questions[n]
		a.Kind, a.Title = api.Question, q.Text
		if n > 0 {
			a.ID += fmt.Sprintf(".%d", n+1)
		}
		if !r.Menu {
			a.Detail = q.Text
		}
		for _, option := range q.Options {
			a.Choices = append(a.Choices, api.Line(option.Label, maxTitle))
			if option.Description != "" {
				a.Detail += "\n" + option.Label + ": " + option.Description
			}
		}
	}
	a.Title = api.Line(a.Title, maxTitle)
	return a
}

// requestState is the part of a Machine that knows what is being asked.
//
// A hook says what a request is, and OSC 7501 says whether a dialog is open.
// They come in either order, and a request that the user's own hook decides
// gets no dialog at all. So where there are reports, a request shows only while
// the CLI is blocked, and the screen settles which of several it is.
type requestState struct {
	Requests []Request
	// Blocks holds the message of each record that is blocked.
	Blocks map[string]string
	// OnScreen is the request whose dialog is open. It outlives that request
	// until the CLI reports a change.
	OnScreen string
	// Dismissed is the needle of the last dialog that the CLI reported closed.
	Dismissed string
	// DialogAt is when a dialog last opened or was answered. Dialogs counts them.
	DialogAt time.Time
	Dialogs  int
	Closed   []closed
	// Release lists hooks that still wait for requests that have closed.
	Release []uint64
}

type closed struct {
	ID   string
	Ours bool
}

// Dialog reports whether a dialog is open or about to be, so that Enter could answer it.
func (m *Machine) Dialog() bool {
	return len(m.Blocks) > 0 || m.Current() != nil ||
		slices.ContainsFunc(m.Requests, func(r Request) bool { return m.Now.Sub(r.At) < 2*hookLag })
}

func (m *Machine) find(id string) *Request {
	if i := slices.IndexFunc(m.Requests, func(r Request) bool { return r.ID == id }); i >= 0 {
		return &m.Requests[i]
	}
	return nil
}

// Current is the request to show, if there is one.
func (m *Machine) Current() *Request {
	if r := m.find(m.OnScreen); r != nil {
		return r
	}
	if !m.Reports && len(m.Requests) > 0 {
		return &m.Requests[0]
	}
	return nil
}

// Ask adds requests, in the order in which the CLI will show them.
func (m *Machine) Ask(requests ...Request) {
	wasMenu := m.closeMenu()
	for i, r := range requests {
		r.ID, r.At = m.requestID(), m.Now
		if i > 0 {
			r.ID += fmt.Sprintf(".%d", i+1)
		}
		m.Requests = append(m.Requests, r)
	}
	for len(m.Requests) > maxRequests {
		i := 0
		if m.Requests[0].ID == m.OnScreen {
			i = 1
		}
		m.close(m.Requests[i].ID)
	}
	if len(m.Blocks) > 0 {
		if m.OnScreen == "" || wasMenu {
			m.OnScreen = m.requestID()
		}
		m.LookSoon(echoTime)
	}
}

// Resolve closes the request with the dialect's reference. ours says whether
// Hesper's answer decided it.
func (m *Machine) Resolve(ref string, ours bool) {
	if i := slices.IndexFunc(m.Requests, func(r Request) bool { return r.Ref == ref }); i >= 0 {
		if !ours {
			m.Requests[i].Presses = 0
		}
		m.close(m.Requests[i].ID)
	}
}

// Unhook lets a request's hook go, which leaves it to be answered with keys.
func (m *Machine) Unhook(r *Request) {
	if r.Hook != 0 {
		m.Release, r.Hook, r.Always = append(m.Release, r.Hook), 0, ""
	}
}

// CloseAll closes the requests of a subagent, or those of the main conversation.
func (m *Machine) CloseAll(owner string) {
	for _, r := range slices.Clone(m.Requests) {
		if r.Owner == owner {
			m.close(r.ID)
		}
	}
}

func (m *Machine) close(id string) {
	r := m.find(id)
	if r == nil {
		return
	}
	m.Unhook(r)
	m.Closed = keepLast(append(m.Closed, closed{ID: id, Ours: r.Presses > 0}))
	m.Requests = slices.DeleteFunc(m.Requests, func(r Request) bool { return r.ID == id })
	m.DialogAt = m.Now
	if len(m.Blocks) > 0 {
		m.LookSoon(echoTime)
	}
}

func (m *Machine) closeMenu() bool {
	i := slices.IndexFunc(m.Requests, func(r Request) bool { return r.Menu })
	if i >= 0 {
		m.close(m.Requests[i].ID)
	}
	return i >= 0
}

func (m *Machine) hookEnded(hook uint64) {
	if m.Mailbox == hook {
		m.Mailbox = 0
	}
	if i := slices.IndexFunc(m.Requests, func(r Request) bool { return r.Hook == hook }); i >= 0 {
		m.Requests[i].Hook = 0
		m.close(m.Requests[i].ID)
	}
}

func (m *Machine) block(record, message string) {
	if previous, ok := m.Blocks[record]; ok && previous == message {
		return
	} else if ok {
		m.close(m.OnScreen)
	} else if len(m.Blocks) > 0 {
		m.Blocks[record] = message
		return
	}
	if m.Blocks == nil {
		m.Blocks = map[string]string{}
	}
	m.Blocks[record] = message
	m.OnScreen, m.DialogAt = "", m.Now
	m.Dialogs++
	// Only a lone new request is surely this dialog's. Others wait for a look.
	if len(m.Requests) == 1 && m.Now.Sub(m.Requests[0].At) < hookLag {
		m.OnScreen = m.Requests[0].ID
	}
	m.LookSoon(echoTime)
}

func (m *Machine) unblock(record string) {
	if _, ok := m.Blocks[record]; !ok {
		return
	}
	delete(m.Blocks, record)
	if len(m.Blocks) == 0 {
		if r := m.find(m.OnScreen); r != nil {
			m.Dismissed = r.Needle
		}
		m.close(m.OnScreen)
		m.OnScreen = ""
		m.Dialogs++
	}
}

func keepLast[T any](items []T) []T { return items[max(0, len(items)-remembered):] }
