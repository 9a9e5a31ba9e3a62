// Package acp drives any agent that speaks the Agent Client Protocol.
//
// Such an agent has no terminal, so the keeper runs hesper-acp (package client),
// which shows the conversation and takes input. That reports [Event]s as hooks,
// and keeps one hook waiting as a mailbox for [Command]s.
package acp

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
)

// Prompt begins the line on which a person types.
const Prompt = "❯ "

// Setup is what hesper-acp is started with, in a file.
type Setup struct {
	Argv         []string
	Keeper       string
	Conversation string
	// Preamble goes before the first prompt.
	Preamble string
	MCP      []driver.MCPServer
}

// Event is what the client reports.
type Event struct {
	// Type is mailbox, prompt, asked, done, halt or error.
	Type string
	// Conversation comes with a prompt, as only then is there one to resume.
	Conversation        string `json:",omitempty"`
	Text, Title, Always string `json:",omitempty"`
}

// Command is the reply to a mailbox: a prompt, or with none an interruption.
type Command struct{ Prompt string }

// Driver is the driver of ACP agents.
type Driver struct{}

var _ driver.Driver = Driver{}

// Command implements driver.Driver.
func (Driver) Command(l driver.Launch) (driver.Command, error) {
	if l.Fork {
		return driver.Command{}, api.Errorf(api.Usage, "the conversation of an ACP agent cannot be forked")
	}
	setup := Setup{Argv: l.Argv, Keeper: l.Keeper, Conversation: l.Conversation, Preamble: l.Note}
	if l.Conversation == "" {
		setup.Preamble = strings.TrimSpace(l.SystemPrompt + "\n\n" + l.Note)
	}
	for _, server := range l.MCP {
		server.Env = server.Environment(l.Place)
		setup.MCP = append(setup.MCP, server)
	}
	data, err := json.Marshal(setup)
	if err != nil {
		return driver.Command{}, err
	}
	path, err := l.WriteFile("acp.json", data)
	return driver.Command{Argv: []string{filepath.Join(filepath.Dir(l.Keeper), "hesper-acp"), path}, Env: l.Env, Conversation: l.Conversation}, err
}

// Exists implements driver.Driver. Only the agent knows: if it cannot load the
// conversation, the client says so and exits, and starts no other in its place.
func (Driver) Exists(context.Context, driver.Place, string) (bool, error) { return true, nil }

// Observe implements driver.Dialect.
func (Driver) Observe(m *driver.Machine, e keeper.Event) {
	var ev Event
	if e.Kind != keeper.EventHook || e.Hook == nil || json.Unmarshal(e.Hook.Payload, &ev) != nil {
		return
	}
	m.Hooked = true
	switch signal := "ACP " + ev.Type; ev.Type {
	case "mailbox":
		m.Mailbox = e.Seq
		m.Ready("ACP session")
	case "prompt":
		m.Enter(ev.Conversation, "")
		m.Busy(signal)
		m.Prompt(ev.Text)
	case "asked":
		m.Ask(driver.Request{Signal: "ACP permission request", Hook: e.Seq, Title: ev.Title, Detail: ev.Text, Always: ev.Always})
	case "done":
		m.Replied(ev.Text)
		m.Finish(signal)
	case "halt":
		m.Halt(signal)
	case "error":
		m.Fail(signal, ev.Text)
	}
}

// Look implements driver.Dialect. The client reports everything.
func (Driver) Look(*driver.Machine, *driver.Screen) {}

// Composer implements driver.Dialect.
func (Driver) Composer(m *driver.Machine, s *driver.Screen) driver.Composer {
	switch {
	case m.Phase == api.Starting:
		return driver.Hidden
	case s.Lines[s.Y] == strings.TrimSpace(Prompt):
		return driver.Empty
	}
	return driver.Drafted
}

// Compose implements driver.Dialect.
func (d Driver) Compose(m *driver.Machine, s *driver.Screen, msg driver.Message) (driver.Input, error) {
	switch {
	case msg.NoSubmit || d.Composer(m, s) == driver.Drafted:
		return driver.Input{Keys: driver.Paste(msg)}, nil
	case m.Phase == api.Working: // the protocol has one prompt at a time
		return driver.Input{}, nil
	}
	reply, err := api.Marshal(Command{Prompt: msg.Text})
	return driver.Input{Hook: m.Mailbox, Reply: reply}, err
}

// Decide implements driver.Dialect. A refusal carries no text in the protocol,
// so its message follows as a prompt.
func (Driver) Decide(_ *driver.Machine, r driver.Request, answer api.Answer) (driver.Input, error) {
	reply, err := api.Marshal(answer.Decision)
	in := driver.Input{Hook: r.Hook, Reply: reply}
	if answer.Decision == api.Deny {
		in.Then = answer.Message
	}
	return in, err
}

// Interrupt implements driver.Dialect.
func (Driver) Interrupt(m *driver.Machine) driver.Input {
	return driver.Input{Hook: m.Mailbox, Reply: json.RawMessage("{}")}
}
