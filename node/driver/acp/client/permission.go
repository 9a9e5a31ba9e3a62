package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/acp"
)

// permission is what a request says that a person needs.
type permission struct {
	Options  []sdk.PermissionOption
	ToolCall struct {
		ID       sdk.ToolCallId `json:"toolCallId"`
		Title    string
		RawInput json.RawMessage
		Content  []sdk.ToolCallContent
	}
}

var optionFor = map[api.Decision]sdk.PermissionOptionKind{
	api.Allow: sdk.PermissionOptionKindAllowOnce, api.Always: sdk.PermissionOptionKindAllowAlways, api.Deny: sdk.PermissionOptionKindRejectOnce,
}

// option is the first option that means exactly the decision, or -1.
func (p permission) option(d api.Decision) int {
	return slices.IndexFunc(p.Options, func(o sdk.PermissionOption) bool { return o.Kind == optionFor[d] })
}

func (p permission) describe(knownTitle string) acp.Event {
	e := acp.Event{Type: "asked", Title: cmp.Or(p.ToolCall.Title, knownTitle, "Use a tool")}
	_, input, _ := driver.Describe("", p.ToolCall.RawInput)
	parts := []string{input}
	for _, content := range p.ToolCall.Content {
		if diff := content.Diff; diff != nil && !strings.Contains(input, diff.NewText) {
			parts = append(parts, diff.Path+"\n"+diff.NewText)
		} else if content.Content != nil && !strings.Contains(input, textOf(content.Content.Content)) {
			parts = append(parts, textOf(content.Content.Content))
		}
	}
	e.Text = strings.TrimSpace(strings.Join(parts, "\n\n"))
	if always := p.option(api.Always); always >= 0 {
		e.Always = fmt.Sprintf("the agent's own %q", p.Options[always].Name)
	}
	return e
}

// ask shows a request in the terminal and in the queue. The first answer decides it.
func (c *client) ask(ctx context.Context, p permission) sdk.RequestPermissionOutcome {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.mu.Lock()
	waiting, stop := context.WithCancel(c.turn)
	c.mu.Unlock()
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	request := p.describe(c.view.title(p.ToolCall.ID))
	c.view.finish()
	c.console.print(yellow, "Allow "+request.Title+"?")
	c.console.print(plain, api.Clip(request.Text, 2000))
	for i, option := range p.Options {
		c.console.print(yellow, fmt.Sprintf("  %d. %s", i+1, option.Name))
	}
	c.console.offer(len(p.Options), stop)
	reply := c.hook(waiting, request, "--wait")
	var decision api.Decision
	if json.Unmarshal(reply, &decision) != nil {
		<-waiting.Done() // only the terminal is left to answer
	}
	chosen := c.console.withdraw()
	if decision != "" {
		chosen = p.option(decision)
	}
	if chosen < 0 {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	c.console.print(faint, "  → "+p.Options[chosen].Name)
	return sdk.NewRequestPermissionOutcomeSelected(p.Options[chosen].OptionId)
}
