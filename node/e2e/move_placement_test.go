package e2e

import (
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestAutoPicksAMachineThatHasTheCLI(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	laptop.Refused(4, "claude", "new", "--machine", "auto", "--kind", "claude", "--scratch")
	mini.InstallAgents()
	if said := laptop.Ctl("new", "--machine", "auto", "--kind", "claude", "--scratch"); !strings.Contains(said, "on mini") || !strings.Contains(said, "GB free") {
		t.Fatalf("auto said\n%s", said)
	}
}

func TestAMovedAgentKeepsItsChildrenAndWaitingMessages(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	p.mini.Trust(p.clone())
	finish := make(chan struct{})
	p.Model.Script("lead", model.Step{Call: model.MCP("hesper", "hesper_agents_new", api.NewAgent{Task: "@work", Name: "child"})})
	p.Model.Script("work", model.Step{Call: model.MCP("hesper", "hesper_agents_report", api.ReportText{Text: "CHILD-DONE"}), Hold: finish})
	parent := p.laptop.NewAgent("@lead", "--project", p.dir, "--wait")
	p.laptop.AwaitState("child", "working")
	p.laptop.Ctl("send", parent.ID, "@stall")
	waiting := p.laptop.Start("hesperctl", "send", parent.ID, "QUEUED-BEFORE", "--after-turn", "--wait")
	nodetest.Await(t, "the message to wait", func() bool { return strings.Contains(p.laptop.Ctl("sends", parent.ID), "in a turn") })
	if moved := p.move(parent.ID, "--to", "mini", "--interrupt"); moved.Machine != "mini" || waiting.Wait().Code != 0 {
		t.Fatalf("the move gave %+v, and the sender %s", moved, waiting.Wait())
	}
	close(finish)
	nodetest.Await(t, "both to arrive", func() bool {
		heard := treeHeard(p.Lab, "@lead")
		return strings.Count(heard, "CHILD-DONE") == 1 && strings.Count(heard, "QUEUED-BEFORE") == 1
	})
}
