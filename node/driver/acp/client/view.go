package client

import (
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"hesper/node/api"
)

// view turns an agent's updates into lines of the conversation.
type view struct {
	console *console

	mu      sync.Mutex // guards the rest
	style   style      // of the text that is streaming
	partial string     // its last line, not yet printed
	reply   strings.Builder
	titles  map[sdk.ToolCallId]string
	running map[sdk.ToolCallId]bool
}

func newView(c *console) *view {
	return &view{console: c, titles: map[sdk.ToolCallId]string{}, running: map[sdk.ToolCallId]bool{}}
}

func textOf(block sdk.ContentBlock) string {
	if block.Text != nil {
		return block.Text.Text
	}
	return "[attachment]"
}

func (v *view) prompt(text string) {
	v.finish()
	v.console.print(bold, "> "+api.Clip(text, 4000))
	v.console.print(plain, "")
}

// finish prints what is left, and returns the agent's message since its last tool call.
func (v *view) finish() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.flush()
	defer v.reply.Reset()
	return v.reply.String()
}

func (v *view) title(id sdk.ToolCallId) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.titles[id]
}

func (v *view) update(u sdk.SessionUpdate) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case u.UserMessageChunk != nil:
		v.stream(bold, textOf(u.UserMessageChunk.Content))
	case u.AgentThoughtChunk != nil:
		v.stream(faint, textOf(u.AgentThoughtChunk.Content))
	case u.AgentMessageChunk != nil:
		text := textOf(u.AgentMessageChunk.Content)
		if v.stream(plain, text); v.reply.Len() < api.MaxText {
			v.reply.WriteString(text)
		}
	case u.ToolCall != nil:
		v.flush()
		v.reply.Reset()
		v.titles[u.ToolCall.ToolCallId] = u.ToolCall.Title
		v.tool(u.ToolCall.ToolCallId, u.ToolCall.Status, u.ToolCall.Content)
	case u.ToolCallUpdate != nil:
		if title, ok := u.ToolCallUpdate.Title.Value(); ok {
			v.titles[u.ToolCallUpdate.ToolCallId] = title
		}
		status, _ := u.ToolCallUpdate.Status.Value()
		content, _ := u.ToolCallUpdate.Content.Value()
		v.tool(u.ToolCallUpdate.ToolCallId, status, content)
	case u.Plan != nil:
		v.flush()
		for _, entry := range u.Plan.Entries {
			v.console.print(cyan, map[bool]string{true: "☑ ", false: "☐ "}[entry.Status == sdk.PlanEntryStatusCompleted]+entry.Content)
		}
	}
}

// tool shows a call when it begins to run, and when it has ended.
func (v *view) tool(id sdk.ToolCallId, status sdk.ToolCallStatus, content []sdk.ToolCallContent) {
	title, shown := api.Line(v.titles[id], 200), cyan
	switch status {
	case sdk.ToolCallStatusFailed:
		shown = red
	case sdk.ToolCallStatusCompleted:
	case sdk.ToolCallStatusInProgress:
		if !v.running[id] {
			v.running[id] = true
			v.console.print(faint, "… "+title)
		}
		return
	default:
		return
	}
	v.flush()
	v.console.print(shown, "● "+title)
	for _, part := range content {
		if part.Content != nil {
			v.console.print(faint, "  "+api.Line(textOf(part.Content.Content), 240))
		}
	}
	delete(v.titles, id)
	delete(v.running, id)
}

// stream prints text as soon as it makes a whole row.
func (v *view) stream(s style, text string) {
	if s != v.style {
		v.flush()
	}
	rows := strings.Split(v.partial+text, "\n")
	last := rows[len(rows)-1]
	if cut := strings.LastIndexByte(last[:min(len(last), v.console.width())], ' '); len(last) > v.console.width() && cut > 0 {
		rows = append(rows[:len(rows)-1], last[:cut], last[cut+1:])
	}
	v.style, v.partial = s, rows[len(rows)-1]
	if len(rows) > 1 {
		v.console.print(s, strings.Join(rows[:len(rows)-1], "\n"))
	}
}

func (v *view) flush() {
	if v.partial != "" {
		v.console.print(v.style, v.partial+"\n")
	}
	v.partial = ""
}
