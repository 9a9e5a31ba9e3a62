package cli

import (
	"cmp"
	"fmt"
	"strings"

	"hesper/node/api"
)

var teamModes = map[api.TeamMode]string{
	api.AskAll:       "asks for everything",
	api.AllowSafe:    "does safe work without asking",
	api.AllowWatched: "does anything while you are at the wall, and otherwise only safe work",
}

func (o output) teams(teams []api.Team) {
	if len(teams) == 0 {
		o.line("There is no team. `hesperctl team up` gives a project one.")
	}
	for i, t := range teams {
		if i > 0 {
			o.line("")
		}
		state := teamModes[t.Mode]
		if !t.Up {
			state = "is down"
		} else if !t.Reachable {
			state = "cannot be reached"
		}
		o.styled(cell{t.Project, bold}, cell{fmt.Sprintf(" %s. Its roles are in %s on %s.", state, t.Files, t.Machine), plain})
		var rows [][]cell
		for _, m := range t.Members {
			rows = append(rows, []cell{{"@" + m.Name, bold}, {string(m.Agent), dim}, {cmp.Or(string(m.State), "gone"), plain},
				{m.Machine, plain}, {string(m.Kind), plain}, {m.Title, plain}})
		}
		o.table([]string{"MEMBER", "ID", "STATE", "MACHINE", "KIND", "ROLE"}, rows)
	}
}

func (o output) postNote(note string) {
	if note != "" {
		o.styled(cell{"Note: " + note + ".", yellow})
	}
}

func (o output) indented(text string) { o.line("  %s", strings.ReplaceAll(text, "\n", "\n  ")) }

func (o output) posts(posts []api.Post) {
	for _, p := range posts {
		head := []cell{{p.Time.Local().Format("Jan 2 15:04  "), dim}, {p.From, bold}}
		if p.To != "" {
			head = append(head, cell{" → " + p.To, plain})
		}
		if p.Kind == api.PostQuestion {
			head = append(head, cell{"  asks you, in #" + p.Channel, yellow})
		} else if p.Kind != api.PostMessage {
			head = append(head, cell{"  " + string(p.Kind), cyan})
		}
		if head = append(head, cell{"  " + p.ID, dim}); p.Thread != "" {
			head = append(head, cell{" in thread " + p.Thread, dim})
		}
		for i := range head {
			head[i].text = strings.ReplaceAll(head[i].text, "\n", " ")
		}
		o.styled(head...)
		o.indented(p.Text)
		for i, choice := range p.Choices {
			o.indented(fmt.Sprintf("%d. %s", i+1, choice))
		}
		if p.Problem != "" {
			o.styled(cell{"  not acted on: " + api.Line(p.Problem, 300), red})
		}
	}
}

func (o output) tickets(tickets []api.Ticket) {
	if len(tickets) == 0 {
		o.line("There are no tickets.")
		return
	}
	var rows [][]cell
	for _, t := range tickets {
		with := cell{t.With, plain}
		if t.With == api.FromPerson {
			with.style = yellow
		}
		rows = append(rows, []cell{{t.ID, bold}, {string(t.Stage), plain}, with, {t.Engineer, plain}, {ago(t.Updated), dim}, {t.Title, plain}})
	}
	o.table([]string{"ID", "STAGE", "WITH", "ENGINEER", "AGE", "TITLE"}, rows)
}

func (o output) ticketStage(t api.Ticket) {
	stage := string(t.Stage)
	if t.With != "" {
		stage += ", with " + t.With
	}
	o.styled(cell{t.ID, bold}, cell{fmt.Sprintf("  %s  (%s)", t.Title, stage), plain})
}

func (o output) ticket(t api.Ticket) {
	o.ticketStage(t)
	o.fields("engineer", t.Engineer, "commit", t.Commit, "branch", t.Branch, "gate", t.Gate, "promoted", t.Promoted, "waits", t.Blocked)
	for _, part := range [][2]string{{"Request", t.Text}, {"Spec", t.Spec}, {"Review", t.Changes}} {
		if part[1] != "" {
			o.styled(cell{"\n" + part[0], bold})
			o.indented(part[1])
		}
	}
	o.styled(cell{"\nLog", bold})
	o.posts(t.Log)
	if t.With == api.FromPerson && t.Blocked == "" {
		o.styled(cell{fmt.Sprintf("\nhesperctl tickets approve %s --of %.12s", t.ID, t.Gate), yellow})
	}
}
