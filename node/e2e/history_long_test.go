//go:build long

package e2e

import (
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
	"hesper/node/workspace/gittest"
)

func init() { histKinds = append(histKinds, "codex", "opencode") }

func TestEvidenceAndDeletionWithEachCLI(t *testing.T) {
	t.Parallel()
	for _, kind := range histKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			lab := nodetest.New(t)
			m := lab.Node("solo")
			m.InstallAgents()
			dir := m.Project("app")
			m.WriteFile("projects/app/test.sh", "#!/bin/sh\ngrep -q fixed new.txt\n")
			gittest.Sh(t, dir, "git add .; git commit -qm test")
			lab.Model.Script("zqxwork", model.Step{Call: model.Write("new.txt", "a fresh file\n")}, model.Step{Call: model.Shell("./test.sh")})
			a := reviewFinish(m, m.NewAgent("@zqxwork", "--project", dir, "--kind", kind).ID)
			expect := func(outcome, age string) (d reviewed) {
				t.Helper()
				d = reviewDiff(m, a.ID)
				if checks := d.Evidence.Checks; len(checks) != 1 || checks[0].Outcome != outcome || checks[0].Age != age {
					t.Fatalf("want a check that %s and is %s: %+v", outcome, age, d.Evidence)
				}
				return d
			}
			if d := expect("failed", "current"); d.Evidence.Origins[d.hunk(t, "+a fresh")].Text != "written in turn 1" {
				t.Errorf("origins: %+v", d.Evidence.Origins)
			}
			for _, step := range [][3]string{{"echo fixed >>new.txt", "failed", "stale"}, {"./test.sh", "passed", "current"}} {
				m.Ctl("send", a.ID, "@sh "+step[0], "--wait")
				reviewFinish(m, a.ID)
				expect(step[1], step[2])
			}

			m.Ctl("rm", a.ID, "--force")
			histAwait(t, m, 1, "zqxwork", func(c api.Conversation) bool { return c.Session == a.Session })
			stored := func() bool {
				if kind == "opencode" {
					return strings.Contains(m.Run("sh", "-c", "cd projects/app; opencode session list"), a.Session)
				}
				return strings.Contains(m.Run("find", m.Path("."+kind), "-name", "*.jsonl"), a.Session)
			}
			if !stored() {
				t.Fatal("the CLI has no such conversation")
			}
			m.Ctl("history", "delete", a.Session, "--file")
			nodetest.Await(t, "the CLI's copy to go", func() bool { return !stored() })
		})
	}
}
