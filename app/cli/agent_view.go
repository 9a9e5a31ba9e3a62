package cli

import (
	"cmp"
	"fmt"
	"strings"

	"hesper/node/api"
)

var stateStyles = map[api.State]style{
	api.Approval: yellow, api.Question: yellow, api.Errored: red, api.Done: green,
	api.Starting: cyan, api.Working: cyan, api.Moving: cyan, api.Asleep: dim, api.Exited: dim,
}

// stateCell is an agent's state, with all that qualifies it.
func stateCell(a api.Agent) cell {
	c := cell{string(a.State), stateStyles[a.State]}
	switch {
	case !a.Reachable && a.LastSeen.IsZero():
		return cell{"unreachable, was " + c.text, dim}
	case !a.Reachable:
		return cell{fmt.Sprintf("unreachable, was %s %s ago", c.text, ago(a.LastSeen)), dim}
	case a.Closed:
		c.text = "closed"
	case a.Attention != nil && a.Attention.Kind == api.Errored:
		c.style = red
	case a.State == api.Held && !a.ResetAt.IsZero():
		c.text += " until " + a.ResetAt.Local().Format("15:04")
	case a.Unread:
		c.text += ", unread"
	}
	if a.Jobs > 0 {
		c.text += fmt.Sprintf(" +%d jobs", a.Jobs)
	}
	return c
}

func attentionLine(request *api.Attention) string {
	if request.Detail == "" {
		return api.Line(request.Title, 300)
	}
	return api.Line(request.Title+": "+request.Detail, 300)
}

// doing is what an agent waits for, or else its summary.
func doing(a api.Agent) string {
	if a.Attention != nil {
		return a.Attention.Title
	}
	return cmp.Or(a.Labels[api.LabelMove], a.Summary)
}

// state prints one line on an agent.
func (o output) state(a api.Agent) {
	o.table(nil, [][]cell{{{string(a.ID), bold}, {a.Name, plain}, stateCell(a), {doing(a), dim}}})
}

// request prints what an agent waits for, and the commands that answer it.
func (o output) request(a api.Agent) {
	request := a.Attention
	o.styled(cell{api.Line(request.Title, 1024), stateStyles[request.Kind]})
	if request.Detail != "" {
		o.line("  %s", strings.ReplaceAll(strings.TrimRight(request.Detail, "\n"), "\n", "\n  "))
	}
	if request.Clipped {
		o.styled(cell{fmt.Sprintf("  (cut short; `hesperctl show %s` has it all)", a.ID), dim})
	}
	for i, choice := range request.Choices {
		o.line("  %d. %s", i+1, api.Line(choice, 1024))
	}
	var next string
	switch {
	case request.Kind == api.Approval:
		next = fmt.Sprintf("approve|deny %s --request %s", a.ID, request.ID)
		if request.Always != "" {
			next += "   (--always: " + api.Line(request.Always, 1024) + ")"
		}
	case len(request.Choices) > 0:
		next = fmt.Sprintf("choose %s N --request %s", a.ID, request.ID)
	case a.State == api.Exited:
		next = fmt.Sprintf("resume|close %s", a.ID)
	default:
		next = fmt.Sprintf("attach %s", a.ID)
	}
	o.styled(cell{"  hesperctl " + next, dim})
}

// asTree puts children after their parents, and draws the branches in their names.
func asTree(agents []api.Agent) []api.Agent {
	children, listed := map[api.AgentID][]api.Agent{}, map[api.AgentID]bool{}
	for _, a := range agents {
		children[a.Parent], listed[a.ID] = append(children[a.Parent], a), true
	}
	var ordered []api.Agent
	drawn := map[api.AgentID]bool{}
	var draw func(a api.Agent, branch, below string)
	draw = func(a api.Agent, branch, below string) {
		if drawn[a.ID] {
			return
		}
		a.Name, drawn[a.ID] = branch+a.Name, true
		ordered = append(ordered, a)
		for i, child := range children[a.ID] {
			if i < len(children[a.ID])-1 {
				draw(child, below+"├─", below+"│ ")
			} else {
				draw(child, below+"└─", below+"\u2800\u2800") // blanks that a table does not fold
			}
		}
	}
	for _, a := range agents {
		if !listed[a.Parent] {
			draw(a, "", "")
		}
	}
	for _, a := range agents { // any that name each other as parents
		draw(a, "", "")
	}
	return ordered
}
