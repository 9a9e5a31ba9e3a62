//go:build long

package e2e

import (
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestTeamHiresAndIsStoppedInALoop(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	lab.Model.ScriptFunc("", func(r model.Request) model.Step {
		other := map[string]string{"clio": "hermes", "hermes": "clio"}[teamFind(teamReader, r.Prompt)]
		switch {
		case len(r.Results) > 0:
			return model.Step{Text: "Done."}
		case strings.Contains(r.Prompt, "Draft a new role"):
			return teamTool("team_draft", teamArgs{"name": "clio", "title": "archivist", "duty": "assistant", "persona": "You keep the manual true."})
		}
		return teamTool("team_post", teamArgs{"thread": teamFind(teamThread, r.Prompt), "text": "@" + other + " after you."})
	})
	var team api.Team
	m.JSON(&team, "team", "up", "--project", m.Project("app"), "--kind", "claude")
	m.WriteFile(team.Files+"/team.json", strings.Replace(m.ReadFile(team.Files+"/team.json"), `"maxExchanges": 12`, `"maxExchanges": 3`, 1))
	m.Ctl("team", "up", "--project", "app")

	m.Ctl("team", "hire", "someone who keeps the manual true")
	m.Ctl("approve", teamAwaitQueue(t, m, "Hire Clio as archivist?").ID)
	m.Ctl("post", "team", "@clio agree on a title with Hermes")
	teamAwaitQueue(t, m, "going round in circles")
	m.Ctl("wait", "Clio", "Hermes")
	if asked, _ := lab.Model.Last("agree on a title"); !strings.Contains(asked.Body, "You keep the manual true.") {
		t.Error("the new member was not given its persona")
	}
	if posts := strings.Count(m.Ctl("channel", "team", "--json"), "after you."); posts != 4 {
		t.Errorf("the members exchanged %d posts, with a cap of 3 and one held", posts)
	}
}
