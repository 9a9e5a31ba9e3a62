package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestAgentsThatEditTheWallAreGuardedAndCommittedApart(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	dir := m.Path(".config/hesper/wall")
	m.Trust(dir)
	var edits api.WallEdits
	edit := func(script, kind string) (a nodetest.Agent) {
		m.JSON(&a, "wall", "edit", "@"+script, "--kind", kind)
		return a
	}
	write := func(name, text string) model.Step { return model.Step{Call: model.Write(name, text)} }
	m.Refused(5, "prompts", "wall", "edit", "anything", "--profile", "claude-unattended")

	finish := make(chan struct{})
	lab.Model.Script("left", write("left.ts", "export {};\n"), model.Step{Text: "Done.", Hold: finish})
	lab.Model.Script("right", write("right.ts", "export {};\n"), model.Step{Text: "Done.", Hold: finish})
	left, right := edit("left", "claude"), edit("right", "claude")
	m.AwaitFile(dir+"/left.ts", "export")
	m.AwaitFile(dir+"/right.ts", "export")
	m.Refused(7, "still editing", "wall", "keep")
	close(finish)
	nodetest.Eventually(t, func() error {
		m.JSON(&edits, "wall", "changes")
		if len(edits.Changes) != 2 || edits.Busy || edits.Preview == "" || slices.ContainsFunc(edits.Changes, func(c api.WallChange) bool {
			return !slices.Equal(c.Files, []string{c.Subject[1:] + ".ts"})
		}) {
			return fmt.Errorf("the changes are %+v", edits)
		}
		return nil
	})
	m.Ctl("stop", right.ID)

	forbidden := []string{"../profiles.json", ".git/hooks/pre-commit", ".env", "trusted/denied.ts"}
	lab.Model.Script("tiers", write(forbidden[0], "{}"), write(forbidden[1], "x"), write(forbidden[2], "x"), write(forbidden[3], "x"), write("trusted/allowed.ts", "x"))
	m.Ctl("send", left.ID, "@tiers")
	for _, c := range [][2]string{{"deny", "denied.ts"}, {"approve", "allowed.ts"}} {
		var queue []nodetest.Agent
		nodetest.Await(t, "the request for "+c[1], func() bool {
			m.JSON(&queue, "queue")
			return len(queue) == 1 && strings.Contains(queue[0].Attention.Title, "protected code: trusted/"+c[1])
		})
		m.Ctl(c[0], queue[0].ID)
	}
	m.AwaitFile(dir+"/trusted/allowed.ts", "x")
	for _, name := range forbidden {
		if _, err := os.Stat(dir + "/" + name); err == nil {
			t.Errorf("%s was written", name)
		}
	}

	lab.Model.Script("break", write("ui/toasts.ts", "export const = ;\n"))
	m.Ctl("wait", left.ID, "--timeout", "2m")
	m.Ctl("send", left.ID, "@break")
	nodetest.Await(t, "the build error to reach the agent", func() bool { return strings.Contains(treeHeard(lab, "@left"), "ui/toasts.ts:1") })
	m.Ctl("wait", left.ID, "--timeout", "2m")
	m.Ctl("send", left.ID, "@sh touch by-shell")
	m.AwaitState(left.ID, "approval")
}

func TestTheWallsGuardHoldsForCodexAndOpenCode(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	dir := m.Path(".config/hesper/wall")
	m.Trust(dir)
	for _, kind := range []string{"codex", "opencode"} {
		lab.Model.Script(kind, model.Step{Call: model.Write("../escaped", "x")}, model.Step{Call: model.Write(kind+".ts", "export {};\n")})
		var a nodetest.Agent
		m.JSON(&a, "wall", "edit", "@"+kind, "--kind", kind)
		if asking := m.AwaitState(a.ID, "approval"); !strings.Contains(asking.Attention.Title, kind+".ts") {
			t.Fatalf("%s got as far as asking %+v", kind, asking.Attention)
		}
		m.Ctl("approve", a.ID)
		m.AwaitFile(dir+"/"+kind+".ts", "export")
	}
}
