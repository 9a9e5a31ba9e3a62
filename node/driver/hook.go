package driver

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/pty/keeper"
)

// HookEvent is a payload of the hook protocol that Claude Code and Codex share.
type HookEvent struct {
	Name         string          `json:"hook_event_name"`
	Conversation string          `json:"session_id"`
	Transcript   string          `json:"transcript_path"`
	Subagent     string          `json:"agent_id"`
	Prompt       string          `json:"prompt"`
	Reason       string          `json:"reason"`
	Reply        string          `json:"last_assistant_message"`
	Tool         string          `json:"tool_name"`
	Input        json.RawMessage `json:"tool_input"`
}

// Signal names the hook as the cause of a state.
func (h HookEvent) Signal() string { return "hook " + h.Name }

// Questions returns those that the tool's input holds.
func (h HookEvent) Questions() []Question {
	var input struct{ Questions []Question }
	if json.Unmarshal(h.Input, &input) != nil {
		return nil
	}
	return input.Questions
}

// Hook applies what an event means in both CLIs, and returns the payload of a
// hook for the dialect to do the rest. Its Name is empty for any other event.
func (m *Machine) Hook(e keeper.Event) HookEvent {
	var h HookEvent
	if e.Kind != keeper.EventHook || e.Hook == nil {
		m.watchWithoutReports(e)
		return h
	}
	if json.Unmarshal(e.Hook.Payload, &h) != nil || e.Hook.Waiting && h.Name != "PermissionRequest" {
		if e.Hook.Waiting {
			m.Release = append(m.Release, e.Seq)
		}
		return HookEvent{}
	}
	m.Hooked = true
	switch h.Name {
	case "SessionStart":
		m.Left = false
		m.Enter(h.Conversation, h.Transcript)
	case "SessionEnd":
		m.Left = h.Reason != "clear" && h.Reason != "resume" && h.Conversation == m.Conversation
	case "UserPromptSubmit":
		if h.Subagent != "" {
			m.Job(Job{ID: h.Subagent, Subagent: true}, true)
			break
		}
		// Codex names no subagent for what a person types into one's thread.
		if m.Left = false; h.Transcript != "" && !strings.Contains(h.Transcript, h.Conversation) {
			break
		}
		m.Enter(h.Conversation, h.Transcript)
		if !m.Reports {
			m.Busy(h.Signal())
			m.LookSoon(workingLook)
		}
		if !strings.HasPrefix(h.Prompt, "<task-notification>") {
			m.Prompt(h.Prompt)
		}
	case "SubagentStart", "SubagentStop":
		m.Job(Job{ID: h.Subagent, Subagent: true}, h.Name == "SubagentStart")
	case "Stop":
		m.Replied(h.Reply)
	}
	return h
}

// watchWithoutReports asks for a look after whatever may have ended a turn.
func (m *Machine) watchWithoutReports(e keeper.Event) {
	if m.Reports || m.Phase != api.Working && len(m.Requests) == 0 {
		return
	}
	if e.Kind != keeper.EventTitle || !spins(e.Text) {
		m.LookSoon(500 * time.Millisecond)
	}
}

// foreign reports whether an event is a hook run by something other than the
// CLI, such as a second CLI that the agent started. It does not speak for the agent.
func (m *Machine) foreign(e keeper.Event) bool {
	if e.Hook == nil {
		return false
	}
	depth := slices.IndexFunc(e.Hook.Ancestors, func(p keeper.Process) bool { return p.PID == m.Speaker })
	if m.Speaker != 0 && (depth > 0 || !e.Hook.Inside) {
		if e.Hook.Waiting {
			m.Release = append(m.Release, e.Seq)
		}
		return true
	}
	if e.Hook.Inside {
		m.Speaker = e.Hook.Ancestors[0].PID
	}
	return false
}
