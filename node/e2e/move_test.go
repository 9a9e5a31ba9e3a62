package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
	"hesper/node/workspace/gittest"
)

// movePool is two paired machines with the agent CLIs, and on the laptop a
// repository with every kind of uncommitted work.
type movePool struct {
	*nodetest.Lab
	t            *testing.T
	laptop, mini *nodetest.Machine
	dir          string
}

type movedAgent struct {
	nodetest.Agent
	Notes     []string
	SentBytes int
	Labels    map[string]string
}

func newMovePool(t *testing.T) movePool {
	t.Helper()
	p := movePool{Lab: nodetest.New(t), t: t}
	p.laptop, p.mini = p.node("laptop"), p.node("mini")
	p.Pair(p.laptop, p.mini)
	p.dir = p.laptop.Path("projects/app")
	gittest.Sh(t, p.dir, gittest.Messy)
	return p
}

func (p movePool) node(name string) *nodetest.Machine {
	m := p.Machine(name)
	m.Setenv("HESPER_TEST_MOVE_STEPS", m.Home)
	m.InstallAgents()
	m.Trust(m.Path("projects/app"))
	m.StartDaemon()
	return m
}

// clone gives the mini its own checkout of the project.
func (p movePool) clone() string {
	dir := p.mini.Path("projects/app")
	gittest.Sh(p.t, dir, "git clone -q "+p.dir+" .")
	return dir
}

// start returns an agent on the laptop that has finished one turn.
func (p movePool) start(flags ...string) nodetest.Agent {
	agent := p.laptop.NewAgent(append([]string{"@say the first answer", "--project", p.dir}, flags...)...)
	return p.laptop.AwaitState(agent.ID, "done")
}

func (p movePool) move(id string, flags ...string) (moved movedAgent) {
	p.t.Helper()
	p.laptop.JSON(&moved, append([]string{"move", id}, flags...)...)
	return moved
}

// ask has an agent take a turn, and returns what the model was sent.
func (p movePool) ask(from *nodetest.Machine, id, answer string) model.Request {
	p.t.Helper()
	from.Ctl("send", id, "@say "+answer)
	from.AwaitAgent(id, "answers "+answer, func(a nodetest.Agent) bool { return a.State == "done" && a.Summary == answer })
	request, _ := p.Model.Last(answer)
	return request
}

func (p movePool) expectState(dir, want string) {
	p.t.Helper()
	if got := gittest.State(p.t, dir); got != want {
		p.t.Fatalf("%s has\n%s\nwant\n%s", dir, got, want)
	}
}

func moveExpect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in %.2000q", part, text)
		}
	}
}

// moveKeepers counts the agents' processes on a machine, by their keepers.
func moveKeepers(m *nodetest.Machine) (count int) {
	for _, pid := range m.Processes() {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if args := strings.Split(string(command), "\x00"); filepath.Base(args[0]) == "hesper-keeper" && !slices.Contains(args, "hook") {
			count++
		}
	}
	return count
}

// awaitOne waits until both machines list the agent once, running on owner, and
// no other copy runs.
func (p movePool) awaitOne(id string, owner *nodetest.Machine) (agent nodetest.Agent) {
	p.t.Helper()
	nodetest.Eventually(p.t, func() error {
		for _, m := range []*nodetest.Machine{p.laptop, p.mini} {
			agents := m.Agents()
			if len(agents) != 1 || agents[0].ID != id || agents[0].Machine != owner.Name || !agents[0].Reachable || agents[0].State != "idle" && agents[0].State != "done" {
				return fmt.Errorf("%s lists %+v", m.Name, agents)
			}
			if running := moveKeepers(m); running > 1 || (running == 1) != (m == owner) {
				return fmt.Errorf("%d agents run on %s", running, m.Name)
			}
			agent = agents[0]
		}
		return nil
	})
	return agent
}

var moveKinds = []string{"claude", "codex"}

func TestMoveThereAndBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"claude", "codex", "opencode"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newMovePool(t)
			checkout := p.clone()
			untouched, state := gittest.State(t, checkout), gittest.State(t, p.dir)
			agent := p.start("--kind", kind, "--name", "fix")
			var viewer *nodetest.Terminal
			if kind == "claude" {
				viewer = p.laptop.Terminal(120, 40, p.dir, "hesperctl", "attach", agent.ID)
				viewer.Await("the first answer")
			}

			there := p.move(agent.ID, "--to", "mini")
			if there.ID != agent.ID || there.Name != "fix" || there.Machine != "mini" || there.Session != agent.Session || there.Branch != "main-fix" || there.Dir != p.mini.Path("worktrees/app/fix") {
				t.Fatalf("%+v", there)
			}
			moveExpect(t, strings.Join(there.Notes, "\n"), "the branch main is checked out in "+checkout)
			p.expectState(there.Dir, state)
			p.expectState(checkout, untouched)
			p.awaitOne(agent.ID, p.mini)
			if turns := len(p.Model.Requests()); turns != 1 {
				t.Fatalf("the move cost %d turns", turns-1)
			}
			request := p.ask(p.laptop, agent.ID, "the second answer")
			moveExpect(t, request.Body, "the first answer", "moved from the machine laptop to mini", there.Dir)
			if viewer != nil {
				viewer.Await("the second answer")
			}

			gittest.Sh(t, there.Dir, "git commit -qm there; echo more >>src/kept; git add src/kept; echo new >made; rm link")
			state = gittest.State(t, there.Dir)
			back := p.move(agent.ID, "--undo")
			if back.Machine != "laptop" || back.Dir != p.dir || back.Branch != "main" || back.SentBytes > 64<<10 {
				t.Fatalf("%+v", back)
			}
			p.expectState(p.dir, state)
			p.awaitOne(agent.ID, p.laptop)
			moveExpect(t, p.ask(p.mini, agent.ID, "the third answer").Body, "the first answer", "the second answer", "from the machine mini to laptop")
			if viewer == nil {
				return
			}
			viewer.Await("the third answer")
			nodetest.Await(t, "a replay of both machines' parts", func() bool {
				p.mini.Ctl("history", "replay", agent.ID, "--cast", "all.cast")
				cast := p.mini.ReadFile("all.cast")
				return strings.Count(cast, `{"version":2`) == 1 && strings.Contains(cast, "third") && strings.Contains(cast, "worktrees/app/fix")
			})
			if again := p.move(agent.ID, "--to", "mini"); again.Dir != there.Dir || again.Branch != there.Branch {
				t.Fatalf("%+v", again)
			}
			moveExpect(t, p.mini.Git(there.Dir, "diff", "--name-only", "refs/hesper/"+agent.ID+"/baseline", "HEAD"), "new file")
		})
	}
}

func TestMoveBringsTheProjectAndUndoSparesEdits(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	state := gittest.State(t, p.dir)
	agent := p.start("--name", "fix")
	there := p.move(agent.ID, "--to", "auto")
	if there.Dir != p.mini.Path("projects/app") || there.Branch != "main" {
		t.Fatalf("%+v", there)
	}
	moveExpect(t, strings.Join(there.Notes, "\n"), "chose mini", "GB free", "app was brought to mini")
	p.expectState(there.Dir, state)

	gittest.Sh(t, p.dir, "echo mine >>src/kept; git commit -qam mine")
	gittest.Sh(t, there.Dir, "echo theirs >>src/kept; git commit -qam theirs")
	mine := gittest.State(t, p.dir)
	back := p.move(agent.ID, "--undo")
	moveExpect(t, strings.Join(back.Notes, "\n"), p.dir+" has changed", "new branch main-fix")
	p.expectState(p.dir, mine)
	p.expectState(back.Dir, gittest.State(t, there.Dir))
}

func TestNewBringsProjects(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	agent := p.laptop.NewAgent("--machine", "mini", "--project", filepath.Join(p.dir, "src"))
	if agent.Dir != p.mini.Path("projects/app/src") {
		t.Fatalf("%+v", agent)
	}
	p.expectState(filepath.Dir(agent.Dir), gittest.State(t, p.dir))

	plain := p.laptop.Path("notes")
	gittest.Sh(t, plain, "mkdir node_modules; touch node_modules/big todo.txt")
	agent = p.laptop.NewAgent("--machine", "mini", "--project", plain)
	if got := gittest.Sh(t, agent.Dir, "ls -A . .."); got != ".:\ntodo.txt\n\n..:\napp\nnotes" {
		t.Fatalf("brought %q", got)
	}
	gittest.Sh(t, agent.Dir, "echo done >todo.txt")
	p.laptop.AwaitState(agent.ID, "question")
	if back := p.move(agent.ID, "--to", "laptop"); back.State != "question" || gittest.Sh(t, back.Dir, "cat todo.txt") != "done" {
		t.Fatalf("%+v", back)
	}

	remote, big := filepath.Join(p.Dir, "remote.git"), p.laptop.Path("big")
	gittest.Sh(t, big, "git init -q; head -c 3000000 /dev/urandom >data; git add .; git commit -qm data; git clone -q --bare . "+remote+
		"; git remote add origin "+remote+"; git fetch -q; git branch -qu origin/main; git commit -qm unpushed --allow-empty; echo x >new")
	p.laptop.WriteFile(filepath.Join(p.laptop.ConfigDir, "settings.json"), `{"maxTransferMB": 1}`)
	var placed movedAgent
	p.laptop.JSON(&placed, "new", "--machine", "mini", "--project", big)
	if got := p.mini.Git(placed.Dir, "status", "-sb"); got != "## main...origin/main [ahead 1]\n?? new" {
		t.Fatalf("git status says %q", got)
	}
}

func TestForkKeepsTheOriginal(t *testing.T) {
	t.Parallel()
	for _, kind := range moveKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newMovePool(t)
			agent := p.start("--kind", kind)
			twin := p.move(agent.ID, "--to", "mini", "--fork")
			if now := p.laptop.Agent(agent.ID); twin.ID == agent.ID || twin.Machine != "mini" || now.PID != agent.PID {
				t.Fatalf("the twin is %+v, and the original %+v", twin, now)
			}
			p.expectState(twin.Dir, gittest.State(t, p.dir))
			// Before its first prompt, the twin has no conversation of its own on disk.
			twin = p.move(twin.ID, "--to", "laptop")
			moveExpect(t, p.ask(p.laptop, twin.ID, "from the twin").Body, "the first answer")
			if body := p.ask(p.laptop, agent.ID, "from the original").Body; strings.Contains(body, "from the twin") || !strings.Contains(body, "the first answer") {
				t.Fatal("the original lost its own conversation")
			}
			p.move(twin.ID, "--to", "mini")
			moveExpect(t, p.ask(p.laptop, twin.ID, "once more").Body, "the first answer", "from the twin")
		})
	}
}

func TestMoveWaitsOrInterrupts(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	finish := make(chan struct{})
	p.Model.Script("long", model.Step{Text: "finished", Hold: finish})
	agent := p.start()
	p.laptop.Ctl("send", agent.ID, "@long")
	p.laptop.AwaitState(agent.ID, "working")

	p.move(agent.ID, "--to", "mini", "--no-wait")
	p.laptop.Refused(7, "already moving", "move", agent.ID, "--to", "mini")
	p.laptop.Ctl("move", agent.ID, "--cancel")
	waiting := p.laptop.Start("hesperctl", "move", agent.ID, "--to", "mini")
	waiting.Await("the move to wait", func() bool { return strings.Contains(waiting.Stderr(), "in the middle of its work") })
	gittest.Sh(t, p.dir, "echo late >late")
	if now := p.laptop.Agent(agent.ID); now.PID != agent.PID {
		t.Fatalf("it was stopped: %+v", now)
	}
	close(finish)
	if result := waiting.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	there := p.awaitOne(agent.ID, p.mini)
	p.expectState(there.Dir, gittest.State(t, p.dir))

	p.laptop.Ctl("send", agent.ID, "@esc touch never")
	p.laptop.AwaitState(agent.ID, "approval")
	p.laptop.Ctl("send", agent.ID, "@say queued")
	p.laptop.WriteFile("plan.txt", "the plan")
	var attached []struct{ Path string }
	p.laptop.JSON(&attached, "attach-file", agent.ID, "plan.txt")
	moveExpect(t, strings.Join(p.move(agent.ID, "--undo", "--interrupt").Notes, "\n"), "ended its turn and its request")
	p.laptop.AwaitAgent(agent.ID, "takes the queued message", func(a nodetest.Agent) bool { return a.Summary == "queued" })
	request, _ := p.Model.Last("queued")
	moveExpect(t, request.Body, "finished", "Continue where you left off")
	if n := strings.Count(strings.Join(request.Prompts, "\n"), "@say queued"); n != 1 {
		t.Fatalf("the queued message arrived %d times", n)
	}
	moved := strings.Replace(attached[0].Path, p.mini.StateDir, p.laptop.StateDir, 1)
	p.laptop.Ctl("send", agent.ID, "is to be read", "--wait")
	p.laptop.AwaitState(agent.ID, "done")
	if request, _ = p.Model.Last("is to be read"); request.Prompt != moved+" is to be read" || p.laptop.ReadFile(moved) != "the plan" {
		t.Fatalf("the attached file arrived as %q", request.Prompt)
	}
	if _, err := os.Stat(attached[0].Path); err == nil {
		t.Error("the attached file also stayed behind")
	}
}

func TestRefusedMovesLeaveTheAgentAlone(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	checkout := p.clone()
	agent := p.start()
	refused := func(code int, reason string, flags ...string) {
		t.Helper()
		p.laptop.Refused(code, reason, append([]string{"move", agent.ID}, flags...)...)
		if now := p.laptop.Agent(agent.ID); now.PID != agent.PID || now.State != "done" {
			t.Fatalf("after %q it is %+v", reason, now)
		}
	}
	refused(2, "say where")
	refused(2, "nothing to undo", "--undo")
	refused(3, "nowhere", "--to", "nowhere")
	refused(7, "already on laptop", "--to", "laptop")
	refused(3, "has no standby", "--takeover")

	gittest.Sh(t, p.dir, "git rev-parse HEAD >.git/MERGE_HEAD")
	refused(7, "a merge is in progress", "--to", "mini")
	gittest.Sh(t, p.dir, "rm .git/MERGE_HEAD; git commit -qm here")
	gittest.Sh(t, checkout, "git commit -qm there --allow-empty")
	refused(7, "the branch main has diverged", "--to", "mini")
	gittest.Sh(t, checkout, "git reset -q --hard HEAD~")

	gittest.Sh(t, p.dir, "head -c 3000000 /dev/urandom >huge")
	p.mini.WriteFile(filepath.Join(p.mini.ConfigDir, "settings.json"), `{"maxTransferMB": 1}`)
	setProfiles := func(profiles, name string) {
		p.mini.WriteFile(filepath.Join(p.mini.ConfigDir, "profiles.json"), profiles)
		nodetest.Await(t, "the profile "+name, func() bool { return strings.Contains(p.mini.Ctl("profiles", "--all"), name) })
	}
	setProfiles(`{"one": {"kind": "claude", "argv": ["claude"]}}`, "one")
	refused(1, "maxTransferMB", "--to", "mini")
	gittest.Sh(t, p.dir, "rm huge")

	setProfiles(`{"claude": {"kind": "claude", "argv": ["no-such-claude"]}}`, "no-such-claude")
	refused(3, "not installed", "--to", "mini")
	setProfiles(`{"claude": {"kind": "claude", "argv": ["claude", "--dangerously-skip-permissions"]}, "bold": {"kind": "claude", "argv": ["claude"]}}`, "bold")
	refused(5, "does not prompt", "--to", "mini")
	setProfiles(`{"claude": {"kind": "claude", "argv": ["claude"], "env": {"ANTHROPIC_API_KEY": ""}}, "two": {"kind": "claude", "argv": ["claude"]}}`, "two")
	refused(1, "claude is not logged in", "--to", "mini")

	setProfiles(`{"claude": {"kind": "claude", "argv": ["claude", "--no-such-flag"]}, "three": {"kind": "claude", "argv": ["claude"]}}`, "three")
	p.laptop.Refused(1, "is back on laptop", "move", agent.ID, "--to", "mini")
	p.awaitOne(agent.ID, p.laptop)
	moveExpect(t, p.ask(p.mini, agent.ID, "still here").Body, "the first answer")
	if trees := p.mini.Git(checkout, "worktree", "list"); strings.Contains(trees, "\n") {
		t.Errorf("worktrees are left over:\n%s", trees)
	}
	agent = p.laptop.Agent(agent.ID)
	p.mini.StopDaemon()
	refused(4, "mini", "--to", "mini")
}

func TestAMoveOutlastsOneFailedStart(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	agent := p.start("--name", "fix")
	p.mini.WriteFile("shaky/claude", "#!/bin/sh\ncase \"$*\" in *--resume*) mkdir ~/failed 2>/dev/null && exit 1 ;; esac\nexec claude \"$@\"\n")
	p.mini.WriteFile(filepath.Join(p.mini.ConfigDir, "profiles.json"), `{"claude": {"kind": "claude", "argv": ["`+p.mini.Path("shaky/claude")+`"]}}`)
	nodetest.Await(t, "the profile", func() bool { return strings.Contains(p.mini.Ctl("profiles", "--all"), "shaky") })
	p.move(agent.ID, "--to", "mini")
	p.mini.Run("test", "-d", "failed")
	moveExpect(t, p.ask(p.laptop, agent.ID, "the second answer").Body, "the first answer", "moved from the machine laptop to mini")
}

func TestDrainReportsEachAgent(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	first, asleep := p.start(), p.start("--worktree", "--name", "other")
	p.laptop.Ctl("sleep", asleep.ID)
	shell := p.laptop.NewAgent("--kind", "shell", "--project", p.dir)
	var report []struct{ ID, Outcome, Machine string }
	p.laptop.JSON(&report, "drain")
	want := fmt.Sprintf("[{%s moved mini} {%s moved mini} {%s skipped laptop}]", first.ID, asleep.ID, shell.ID)
	if got := fmt.Sprint(report); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if now := p.laptop.Agent(asleep.ID); now.State != "asleep" || now.Branch != "other" {
		t.Fatalf("%+v", now)
	}
	moveExpect(t, p.ask(p.laptop, asleep.ID, "awake").Body, "the first answer")
}

func TestCheckpointsOutliveTheWorktree(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	agent := p.start("--worktree")
	gittest.Sh(t, agent.Dir, "rm .env; echo staged >a; git add a; echo unstaged >>a; echo untracked >b")
	state := gittest.State(t, agent.Dir)
	p.ask(p.laptop, agent.ID, "changed")
	var list []struct{ Commit, Reason string }
	nodetest.Await(t, "the turn's checkpoint", func() bool {
		p.mini.JSON(&list, "checkpoints", "ls", agent.ID)
		return list[0].Reason == "turn" && p.laptop.Git(agent.Dir, "ls-tree", list[0].Commit, "b") != ""
	})
	p.mini.Ctl("checkpoint", agent.ID)
	p.laptop.Ctl("rm", agent.ID)
	p.laptop.Git(p.dir, "worktree", "remove", "--force", agent.Dir)
	p.laptop.JSON(&list, "checkpoints", "ls", agent.ID)
	if list[0].Reason != "close" || list[1].Reason != "request" || list[len(list)-1].Reason != "baseline" {
		t.Fatalf("%+v", list)
	}
	p.expectState(strings.TrimSpace(p.laptop.Ctl("checkpoints", "restore", list[0].Commit[:10])), state)

	idle := p.laptop.NewAgent("--kind", "shell", "--project", p.dir, "--worktree")
	p.laptop.Ctl("rm", idle.ID, "--force")
	nodetest.Await(t, "the checkpoints of an agent that did nothing to go", func() bool {
		return p.laptop.Git(p.dir, "for-each-ref", "refs/hesper/"+idle.ID) == ""
	})
}
