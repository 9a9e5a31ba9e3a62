package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

// treeCalls is a script that makes MCP calls one after another.
func treeCalls(hold <-chan struct{}, calls ...model.Call) model.Script {
	return func(r model.Request) model.Step {
		if step := len(r.Results); step < len(calls) {
			return model.Step{Call: calls[step], Hold: hold}
		}
		return model.Step{Text: "Done."}
	}
}

// treeHeard returns the latest whole conversation that began with a prompt.
func treeHeard(lab *nodetest.Lab, first string) (heard string) {
	for _, r := range lab.Model.Requests() {
		if all := strings.Join(r.Prompts, "\n"); len(r.Prompts) > 0 && r.Prompts[0] == first && len(all) > len(heard) {
			heard = all
		}
	}
	return heard
}

func TestReportsComeUpAMixedTreeOnce(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	laptop.InstallAgents()
	mini.InstallAgents()
	dir := mini.Project("app")
	spawn := func(n api.NewAgent) model.Call { return model.MCP("hesper", "hesper_agents_new", n) }
	report := func(text string) model.Call {
		return model.MCP("hesper", "hesper_agents_report", api.ReportText{Text: text})
	}
	work := make(chan struct{})
	lab.Model.ScriptFunc("lead", treeCalls(nil, spawn(api.NewAgent{Task: "@manage", Kind: "codex", Machine: "mini", Project: dir, Role: "subManager", Name: "manager"})))
	lab.Model.ScriptFunc("manage", treeCalls(nil,
		spawn(api.NewAgent{Task: "@left", Kind: "claude", Worktree: true, Role: "worker", Name: "left"}),
		spawn(api.NewAgent{Task: "@right", Kind: "opencode", Worktree: true, Role: "worker", Name: "right"})))
	lab.Model.ScriptFunc("left", treeCalls(work, report("LEFT-FOUND @gather")))
	lab.Model.ScriptFunc("right", treeCalls(work, report("RIGHT-FOUND @gather")))
	lab.Model.ScriptFunc("gather", func(r model.Request) model.Step {
		if heard := strings.Join(r.Prompts, ""); len(r.Results) == 0 && strings.Contains(heard, "LEFT-FOUND") && strings.Contains(heard, "RIGHT-FOUND") {
			return model.Step{Call: report("BOTH-FOUND")}
		}
		return model.Step{Text: "Noted."}
	})
	root := laptop.NewAgent("@lead", "--kind", "claude", "--project", laptop.Project("home"), "--role", "root")
	left, right := laptop.AwaitState("left", "working"), laptop.AwaitState("right", "working")
	if manager := laptop.AwaitState("manager", "done"); manager.Parent != root.ID || left.Parent != manager.ID || left.Dir == right.Dir || left.Machine != "mini" {
		t.Fatalf("the tree is %+v", laptop.Agents())
	}

	laptop.AwaitState(root.ID, "done")
	laptop.Ctl("sleep", root.ID)
	laptop.KillDaemon()
	mini.KillDaemon()
	mini.StartDaemon()
	close(work)
	nodetest.Eventually(t, func() error {
		if log := mini.Ctl("tree", "manager"); !strings.Contains(log, "report  "+left.Parent) {
			return fmt.Errorf("the manager has not reported:\n%s%s%s", log, mini.Ctl("ls"), mini.Ctl("screen", "manager"))
		}
		return nil
	})
	mini.KillDaemon()
	mini.StartDaemon()
	laptop.StartDaemon()
	nodetest.Await(t, "the report to reach the root", func() bool { return strings.Contains(treeHeard(lab, "@lead"), "BOTH-FOUND") })
	laptop.Ctl("wait", root.ID, "manager", "left", "right", "--timeout", "2m")
	for first, reports := range map[string]int{"@lead": 1, "@manage": 2} {
		if heard := treeHeard(lab, first); strings.Count(heard, "-FOUND") != reports || strings.Count(heard, "our child") != reports {
			t.Errorf("%s heard:\n%s", first, heard)
		}
	}
	for _, r := range lab.Model.Requests() {
		if r.Prompt == "@left" && slices.ContainsFunc(r.Tools, func(tool string) bool { return strings.HasSuffix(tool, "hesper_agents_new") }) {
			t.Fatal("a worker was offered more than report")
		}
	}

	laptop.Ctl("kill", root.ID)
	for _, a := range laptop.Agents() {
		laptop.Ctl("rm", a.ID)
	}
	if log := laptop.Ctl("tree", left.ID); strings.Count(log, "spawn") != 3 || strings.Count(log, "report") != 3 || !strings.Contains(log, "kill") {
		t.Errorf("the finished tree reads\n%s", log)
	}
}

func TestASilentChildIsReportedFor(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	lab.Model.ScriptFunc("lead", treeCalls(nil, model.MCP("hesper", "hesper_agents_new", api.NewAgent{Task: "@say QUIET-END", Name: "quiet"})))
	root := m.NewAgent("@lead", "--kind", "claude", "--project", m.Project("app"))
	nodetest.Await(t, "the report", func() bool {
		return strings.Contains(treeHeard(lab, "@lead"), "finished without reporting. Its last message was:\nQUIET-END")
	})

	treePuppets(t, m)
	parent := treeRoot(t, m, "free", "--scratch")
	orphan := parent.spawn(m, api.NewAgent{Profile: "free"})
	m.Ctl("stop", string(parent.ID))
	if _, err := api.AgentsReport.Call(t.Context(), orphan, api.ReportText{Text: "late"}); err == nil || !strings.Contains(err.Error(), "has ended") {
		t.Errorf("a report to a parent that has ended: %v", err)
	}
	m.Ctl("wait", root.ID, "--timeout", "2m")
	if heard := treeHeard(lab, "@lead"); strings.Count(heard, "QUIET-END") != 1 {
		t.Errorf("the root heard:\n%s", heard)
	}
}

// Every sh block runs inside a shell agent, which another one started.
func TestTheCommandsOfTheSkillAndTheManualRun(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	m.InstallAgents()
	script := "set -ex\n"
	for _, page := range []string{"app/skill/SKILL.md", "docs/trees.md"} {
		text, err := os.ReadFile(filepath.Join(nodetest.Checkout(t), page))
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1)
		if err != nil || len(blocks) < 2 {
			t.Fatalf("%s has %d blocks: %v", page, len(blocks), err)
		}
		for _, block := range blocks {
			script += string(block[1])
		}
	}
	m.WriteFile("commands", script)
	m.WriteFile("child", "#!/bin/sh\nsh ~/commands > ~/said 2>&1; echo status $? > ~/ended\n")
	parent := m.NewAgent("hesperctl new ~/child --kind shell", "--kind", "shell", "--project", m.Project("app"))
	if m.AwaitFile("ended", "status"); m.ReadFile("ended") != "status 0\n" {
		t.Fatal(m.ReadFile("said"))
	}
	m.AwaitScreen(parent.ID, ": 'Report from your child parser-tests")
}

func TestTheOfficialMCPClientUsesEveryToolAndResource(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	m.InstallAgents()
	modules := filepath.Dir(nodetest.NPM(t, "@modelcontextprotocol/sdk@1.32.3"))
	client, err := filepath.Abs("testdata/mcp-client.cjs")
	if err != nil {
		t.Fatal(err)
	}
	m.WriteFile("child", fmt.Sprintf("#!/bin/sh\nNODE_PATH=%s %s %s > ~/said 2>&1; echo status $? > ~/ended\n", modules, nodetest.Tool(t, "node"), client))
	m.NewAgent("hesperctl new ~/child --kind shell", "--kind", "shell", "--project", m.Project("app"))
	if m.AwaitFile("ended", "status"); m.ReadFile("ended") != "status 0\n" {
		t.Fatal(m.ReadFile("said"))
	}
	t.Log(m.ReadFile("said"))
}
