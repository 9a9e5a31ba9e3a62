package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

// What agents may call is spelt out here, apart from the declarations, so that
// opening an operation to agents takes two deliberate edits.
var (
	treeOpenToAll = strings.Fields(`agents.new agents.list agents.show agents.queue agents.events agents.wait agents.report agents.revision
		history.search history.show history.brief machines.list machines.watch machines.presence projects.list projects.locate
		profiles.list node.status tree.log tree.tools mcp.exchange`)
	treeOpenBelow = strings.Fields(`agents.request agents.screen agents.result agents.interrupt agents.stop agents.kill agents.sleep
		agents.resume agents.close agents.reopen agents.remove agents.background agents.rename agents.send agents.sends
		agents.cancelSend agents.move agents.cancelMove checkpoints.take review.diff review.evidence`)
)

func TestEveryOperationAsParentChildSiblingAndStranger(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	treePuppets(t, m)
	free := api.NewAgent{Profile: "free"}
	parent, stranger := treeRoot(t, m, "free", "--scratch"), treeRoot(t, m, "free", "--scratch")
	child, sibling := parent.spawn(m, free), parent.spawn(m, free)
	for _, op := range api.Declarations() {
		if strings.HasPrefix(op.Name, "test.") {
			continue
		}
		toAll, below := slices.Contains(treeOpenToAll, op.Name), slices.Contains(treeOpenBelow, op.Name)
		for relation, refused := range map[string]bool{
			"child": child.refused(op, parent.ID), "sibling": sibling.refused(op, child.ID), "stranger": stranger.refused(op, child.ID),
		} {
			if refused == toAll {
				t.Errorf("%s as a %s: refused is %v", op.Name, relation, refused)
			}
		}
		target := child.ID
		if below {
			target = parent.spawn(m, free).ID
		}
		if refused := parent.refused(op, target); refused == (toAll || below) {
			t.Errorf("%s as the parent: refused is %v", op.Name, refused)
		}
		if below {
			m.Try("rm", "--force", string(target))
		}
	}
	trusted := parent.spawn(m, api.NewAgent{Profile: "free", LetParentAnswer: true})
	if parent.refused(api.AgentsAnswer.Decl, trusted.ID) || !trusted.refused(api.AgentsAnswer.Decl, trusted.ID) {
		t.Error("letParentAnswer does not let exactly the parent answer")
	}

	m.Ctl("rename", string(child.ID), "given")
	for _, p := range []treePuppet{child, sibling} {
		if _, err := api.AgentsRename.Call(t.Context(), p, api.RenameAgent{Target: api.Target{Agent: "self"}, Name: "own"}); err != nil {
			t.Fatal(err)
		}
	}
	if a, b := m.Agent(string(child.ID)).Name, m.Agent(string(sibling.ID)).Name; a != "given" || b != "own" {
		t.Errorf("the names are %q and %q", a, b)
	}
	m.Setenv("HESPER_AGENT_ID", string(parent.ID))
	m.Refused(3, "only from inside", "self")
}

func TestTreeLimitsHoldAcrossMachines(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	a, b := lab.Node("a", "--allow-shell"), lab.Node("b", "--allow-shell")
	lab.Pair(a, b)
	treePuppets(t, a, b)
	a.WriteFile(".config/hesper/settings.json", `{"maxAgentChildren": 3, "maxAgentDepth": 2}`)
	free, root := api.NewAgent{Profile: "free", Scratch: true}, treeRoot(t, a, "free", "--scratch")
	child := root.spawn(b, free)
	grandchild := child.spawn(a, free)
	if _, err := grandchild.try(b, free); err == nil || !strings.Contains(err.Error(), "maxAgentDepth") {
		t.Errorf("past the depth: %v", err)
	}

	var started atomic.Int32
	var all sync.WaitGroup
	for _, on := range slices.Repeat([]*nodetest.Machine{a, b}, 4) {
		all.Go(func() {
			if _, err := root.try(on, free); err == nil {
				started.Add(1)
			} else if !strings.Contains(err.Error(), "maxAgentChildren") {
				t.Error(err)
			}
		})
	}
	if all.Wait(); started.Load() != 2 {
		t.Errorf("%d more children started, for 2 places", started.Load())
	}
	if _, err := api.AgentsKill.Call(t.Context(), root, api.To(child.ID)); err != nil || a.Agent(string(grandchild.ID)).State != "exited" {
		t.Fatalf("the kill did not cascade: %v", err)
	}
	a.AwaitState(string(child.ID), "exited")
	root.spawn(a, free)
	if !root.refused(api.AgentsResume.Decl, child.ID) {
		t.Error("a resume went past the limit")
	}

	careful, bold := treeRoot(t, a, "careful", "--scratch"), treeRoot(t, a, "bold", "--scratch")
	var said string
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"hesper_agents_new","arguments":{"letParentAnswer":true}}}`
	err := api.MCPExchange.Follow(t.Context(), careful, api.MCPMessage{Message: []byte(call)}, func(m json.RawMessage) error { said += string(m); return nil })
	if err != nil || !strings.Contains(said, "takes the person's approval") {
		t.Errorf("a parent that prompts gave itself the right to answer: %s, %v", said, err)
	}
	for _, c := range []struct {
		parent  treePuppet
		profile string
		want    string
	}{{careful, "", "careful"}, {careful, "bold", ""}, {careful, "free", ""}, {bold, "", "bold"}, {bold, "careful", "careful"}, {bold, "free", "free"}} {
		got, err := c.parent.try(b, api.NewAgent{Profile: c.profile, Scratch: true})
		if got.Profile != c.want || (c.want == "") != (api.CodeOf(err) == api.Forbidden) {
			t.Errorf("asking for %q gave %q, %v", c.profile, got.Profile, err)
		}
	}
}

func TestRoles(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	treePuppets(t, m)
	dir := m.Project("app")
	m.WriteFile(".config/hesper/roles.json", `{"worker": {"profile": "careful", "model": "gpt-5.5"}, "scout": {"profile": "careful", "model": "haiku"}}`)
	m.WriteFile(filepath.Join(dir, ".hesper/roles.json"), `{"worker": {"tools": ["hesper_agents_new"]}, "root": {"profile": "bold"}}`)
	m.Refused(5, "cannot raise permissions", "new", "--role", "root", "--project", dir)
	m.Refused(3, "root, scout, subManager, worker", "new", "--role", "boss", "--project", dir)
	root := treeRoot(t, m, "free", "--project", dir)
	worker, scout := root.spawn(m, api.NewAgent{Role: "worker"}), root.spawn(m, api.NewAgent{Role: "scout"})
	tools, err := api.TreeTools.Call(t.Context(), worker, api.None{})
	if err != nil || !slices.Equal(tools, []string{"agents.report"}) || !worker.refused(api.AgentsNew.Decl, "") {
		t.Errorf("a worker has %v, %v", tools, err)
	}
	for id, want := range map[api.AgentID]bool{worker.ID: false, scout.ID: true} {
		argv := m.Run("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(m.Agent(string(id)).PID))
		if strings.Contains(argv, "--model") != want {
			t.Errorf("a model of the right family is %v, and the command is %s", want, argv)
		}
	}
}
