package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/workspace/gittest"
)

// moveSteps are the steps of a move in order, and whether the target takes them.
var moveSteps = []struct {
	name     string
	onTarget bool
}{
	{"checked", false}, {"offered", false}, {"received", true}, {"copied", false}, {"stopped", false}, {"prepared", true},
	{"delivered", false}, {"released", false}, {"decided", true}, {"adopted", true}, {"resumed", true},
}

// moveFaultsRun picks the cases of the default run. The long run takes them all.
var moveFaultsRun = func(name string) bool {
	return slices.Contains([]string{"delivered/source", "released/source", "prepared/target", "decided/target"}, name)
}

// moveHold returns once the machine's daemon stands at a step, where it stays until proceed.
func moveHold(t *testing.T, m *nodetest.Machine, step string, start func()) (proceed func()) {
	t.Helper()
	if err := syscall.Mkfifo(m.Path(step), 0o600); err != nil {
		t.Fatal(err)
	}
	start()
	var pipe *os.File
	nodetest.Eventually(t, func() (err error) {
		pipe, err = os.OpenFile(m.Path(step), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	if err := os.Remove(m.Path(step)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pipe.Close() })
	return func() { _ = pipe.Close() }
}

func TestMoveSurvivesAFaultAtAnyStep(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	for _, step := range moveSteps {
		for _, fault := range []string{"source", "target", "link"} {
			if name := step.name + "/" + fault; moveFaultsRun(name) {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					moveWithFault(t, step.name, step.onTarget, fault)
				})
			}
		}
	}
}

func moveWithFault(t *testing.T, step string, onTarget bool, fault string) {
	p := newMovePool(t)
	checkout := p.clone()
	agent, state := p.start(), gittest.State(t, p.dir)
	held := map[bool]*nodetest.Machine{false: p.laptop, true: p.mini}[onTarget]
	var move *nodetest.Process
	proceed := moveHold(t, held, step, func() { move = p.laptop.Start("hesperctl", "move", agent.ID, "--to", "mini") })

	var heal func()
	if fault == "link" {
		heal = p.Partition(p.laptop, p.mini)
		p.laptop.AwaitOffline(p.mini)
		p.mini.AwaitOffline(p.laptop)
	} else {
		victim := map[string]*nodetest.Machine{"source": p.laptop, "target": p.mini}[fault]
		victim.KillDaemon()
		heal = func() { victim.StartDaemon() }
	}
	proceed()
	t.Log(move.Wait())
	if moveKeepers(p.laptop) > 0 && moveKeepers(p.mini) > 0 {
		t.Fatal("two copies run during the fault")
	}
	heal()

	// Only a source that got as far as the release gives the agent up.
	owner := p.laptop
	if slices.Contains([]string{"released", "decided", "adopted", "resumed"}, step) || step == "delivered" && fault != "source" {
		owner = p.mini
	}
	p.expectState(p.awaitOne(agent.ID, owner).Dir, state)
	p.expectState(p.dir, state)
	moveExpect(t, p.ask(p.mini, agent.ID, "alive").Body, "the first answer")
	p.awaitOne(agent.ID, owner)
	nodetest.Await(t, "the target to clean up", func() bool {
		return strings.Contains(p.mini.Git(checkout, "worktree", "list"), "\n") == (owner == p.mini)
	})
}

// awaitStandby waits until the standby has so many turns of an agent.
func (p movePool) awaitStandby(id, turns string) {
	nodetest.Await(p.t, "the standby's copy", func() bool {
		var shown movedAgent
		return p.mini.TryJSON(&shown, "show", id) == nil && shown.Labels["standbyTurns"] == turns
	})
}

func TestTakeoverFromAMachineThatWasOnlyCutOff(t *testing.T) {
	t.Parallel()
	takeOverWhenCutOff(t, "claude")
}

func takeOverWhenCutOff(t *testing.T, kind string) {
	nodetest.NeedNamespaces(t)
	p := newMovePool(t)
	agent := p.start("--standby", "mini", "--kind", kind)
	gittest.Sh(t, p.dir, "echo second >second")
	p.ask(p.laptop, agent.ID, "the second answer")
	p.awaitStandby(agent.ID, "2")
	state := gittest.State(t, p.dir)
	if visible := gittest.Sh(t, p.mini.Path("projects"), "ls"); visible != "" {
		t.Fatalf("the standby shows %s", visible)
	}
	p.mini.Refused(7, "laptop is reachable", "move", agent.ID, "--takeover")

	heal := p.Partition(p.laptop, p.mini)
	gittest.Sh(t, p.dir, "echo cut off >late")
	p.ask(p.laptop, agent.ID, "only on the laptop")
	late := gittest.State(t, p.dir)
	var attached []struct{ Path string }
	p.laptop.JSON(&attached, "attach-file", agent.ID, p.dir+"/late")
	p.mini.AwaitOffline(p.laptop)
	var taken movedAgent
	p.mini.JSON(&taken, "move", agent.ID, "--to", "mini", "--takeover")
	moveExpect(t, strings.Join(taken.Notes, "\n"), "end of turn 2, copied", " ago")
	p.expectState(taken.Dir, state)
	body := p.ask(p.mini, agent.ID, "only on the mini").Body
	if moveExpect(t, body, "the second answer", "became unreachable"); strings.Contains(body, "only on the laptop") {
		t.Fatal("the standby knows a turn that it cannot have")
	}

	heal()
	now := p.awaitOne(agent.ID, p.mini)
	p.expectState(p.dir, late)
	p.expectState(now.Dir, state)
	nodetest.Await(t, "word in the queue", func() bool { return strings.Contains(p.mini.Ctl("queue"), "mini took it over") })
	moveExpect(t, p.laptop.ReadFile(attached[0].Path), "cut off")
	// Even a move back leaves the laptop's side of the conversation, and of the work, as it was.
	back := p.move(agent.ID, "--to", "laptop")
	p.expectState(back.Dir, state)
	p.expectState(p.dir, late)
	if now.Session == agent.Session {
		t.Fatalf("both sides are in the conversation %s", now.Session)
	}
	histAwait(t, p.mini, 1, `"only on the laptop"`, func(c api.Conversation) bool { return c.Session == agent.Session })
}

func TestAfterARebootAnAgentWaitsForItsStandby(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	p.clone()
	p.laptop.Ctl("standby", "--project", p.dir, "mini")
	agent := p.start()
	p.awaitStandby(agent.ID, "1")
	p.laptop.PowerOff()
	p.mini.AwaitOffline(p.laptop)
	p.mini.Ctl("move", agent.ID, "--takeover")
	p.mini.StopDaemon()

	p.laptop.StartDaemon()
	nodetest.Await(t, "the agent to be held back", func() bool { return strings.Contains(p.laptop.Ctl("show", agent.ID, "--json"), "once mini says") })
	if running := moveKeepers(p.laptop); running != 0 {
		t.Fatal("it resumed without word from its standby")
	}
	p.mini.StartDaemon()
	p.expectState(p.awaitOne(agent.ID, p.mini).Dir, gittest.State(t, p.dir))
}
