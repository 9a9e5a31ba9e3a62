package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest"
)

// lifeShell starts a shell agent that has run command.
func lifeShell(m *nodetest.Machine, command string, flags ...string) nodetest.Agent {
	a := m.NewAgent(append([]string{command, "--kind", "shell"}, flags...)...)
	m.Ctl("wait", a.ID, "--timeout", "2m")
	return a
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	m.WriteFile(".config/hesper/profiles.json", `{"ghost": {"kind": "claude", "argv": ["no-such-cli"]}}`)
	m.Refused(3, "no-such-cli is not installed", "new", "--profile", "ghost", "--scratch")
	m.Refused(3, "no folder /no/where", "new", "--kind", "shell", "--project", "/no/where")
	m.Refused(3, "elsewhere", "new", "--kind", "shell", "--machine", "elsewhere")
	m.Refused(3, `no profile named "x"`, "new", "--profile", "x")
	m.Refused(2, "not one of", "new", "--kind", "cloud")
	m.Refused(2, "1000x500", "new", "--kind", "shell", "--size", "1001x40")
	m.Refused(2, "git repository", "new", "--kind", "shell", "--worktree")
	m.Refused(2, "does not expect", "new", "two", "words")
	m.Refused(3, `{"error":{"code":"not_found"`, "stop", "ghost", "--json")
	if agents, profiles := m.Agents(), m.Ctl("profiles"); len(agents) != 0 || strings.Contains(profiles, "ghost") {
		t.Fatalf("left %v, and offers\n%s", agents, profiles)
	}
	first := lifeShell(m, "true", "--name", "twin")
	lifeShell(m, "true", "--name", "twin")
	m.Refused(2, "2 agents are named", "show", "twin")
	m.Refused(6, "not approval after", "wait", "solo/"+first.ID, "--until", "approval", "--timeout", "50ms")
	m.Ctl("rename", first.ID, "single")
	if m.Agent("single").ID != first.ID {
		t.Fatal("the new name leads elsewhere")
	}
	if m.Ctl("rename", "single", "--auto"); m.Agent(first.ID).Name != "true" {
		t.Fatalf("the automatic name is %q", m.Agent(first.ID).Name)
	}
}

func TestAgentsGetTheLoginEnvironment(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Machine("solo")
	m.WriteFile("tools/only-at-login", "#!/bin/sh\nenv > seen.tmp; hesperctl self --json >> seen.tmp; mv seen.tmp seen; exec cat\n")
	m.WriteFile(".profile", "echo a greeting\nexport PATH=$HOME/tools:$PATH FROM_LOGIN=yes\n")
	m.WriteFile(".config/hesper/profiles.json", `{"p": {"kind": "shell", "argv": ["only-at-login"], "env": {"ACCOUNT": "~/work"}}}`)
	for name, value := range map[string]string{"SHELL": "/bin/sh", "CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1", "TMUX": "x", "SSH_AUTH_SOCK": "/gone"} {
		m.Setenv(name, value)
	}
	m.StartDaemon()
	a := m.NewAgent("--profile", "p")
	m.AwaitFile("seen", `"id":"`+a.ID)
	seen := m.ReadFile("seen")
	for _, want := range []string{"FROM_LOGIN=yes", "ACCOUNT=" + m.Path("work"), "HESPER_AGENT_ID=" + a.ID} {
		if !strings.Contains(seen, want) {
			t.Errorf("no %s in\n%s", want, seen)
		}
	}
	for _, mark := range []string{"CLAUDECODE=", "CHILD_SESSION=", "TMUX=", "SSH_AUTH_SOCK="} {
		if strings.Contains(seen, mark) {
			t.Errorf("the agent got %s", mark)
		}
	}

	// An updater takes the program away for a moment.
	if err := os.Rename(m.Path("tools/only-at-login"), m.Path("aside")); err != nil {
		t.Fatal(err)
	}
	waiting := m.Start("hesperctl", "new", "--profile", "p")
	waiting.Await("the start to wait", func() bool { return strings.Contains(waiting.Stderr(), "waiting for only-at-login") })
	if err := os.Rename(m.Path("aside"), m.Path("tools/only-at-login")); err != nil {
		t.Fatal(err)
	}
	if result := waiting.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
}

func TestEndingAnAgentLosesNoWork(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	dir := m.Project("app")
	m.WriteFile(filepath.Join(dir, ".gitignore"), ".env\n")
	m.WriteFile(filepath.Join(dir, ".worktreeinclude"), ".env\n")
	m.WriteFile(filepath.Join(dir, ".env"), "KEY=1\n")
	m.Git(dir, "add", ".")
	m.Git(dir, "commit", "-m", "include")
	m.Ctl("projects", "update", dir, "--setup", `cp .env "$HOME/set-up"`)
	dirty := lifeShell(m, "echo work > notes", "--project", "app", "--branch", "topic")
	clean := lifeShell(m, "true", "--project", dir, "--worktree")
	if dirty.Branch != "topic" || m.ReadFile("set-up") != "KEY=1\n" || !strings.Contains(dirty.Dir, "worktrees/app/") {
		t.Fatalf("got %+v", dirty)
	}
	m.Refused(7, "already checked out", "new", "--kind", "shell", "--project", "app", "--branch", "topic")
	busy := m.NewAgent("cat", "--kind", "shell", "--scratch")
	m.AwaitState(busy.ID, "working")
	m.Refused(7, "middle of its work", "close", busy.ID)

	if said := m.Ctl("tidy"); !strings.Contains(said, "notes") || len(m.Agents()) != 2 {
		t.Fatalf("tidy said\n%s\nand left %v", said, m.Agents())
	}
	m.Ctl("reopen", clean.ID)
	m.AwaitState(clean.ID, "idle")
	m.Ctl("rm", clean.ID)
	m.Ctl("rm", dirty.ID)
	m.Ctl("rm", busy.ID, "--force")
	if _, err := os.Stat(clean.Dir); err == nil {
		t.Error("the worktree with nothing of its own is still there")
	}
	if _, err := os.Stat(busy.Dir); err != nil || m.ReadFile(filepath.Join(dirty.Dir, "notes")) != "work\n" {
		t.Errorf("work was removed: %v", err)
	}
	m.Refused(3, "no agent", "show", dirty.ID)
}

func TestACrashReachesTheQueue(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	m.InstallAgents()
	a := m.NewAgent("remember the heron", "--kind", "claude", "--project", m.Project("app"), "--wait")
	histAwait(t, m, 1, "heron") // the CLI writes its conversation a moment late
	if err := syscall.Kill(a.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	m.Ctl("wait", a.ID, "--until", "needs-you", "--timeout", "2m")
	if queue := m.Ctl("queue"); !strings.Contains(queue, "SIGKILL") {
		t.Fatalf("the queue shows\n%s", queue)
	}
	m.Ctl("resume", a.ID)
	m.AwaitState(a.ID, "idle")
	m.AwaitScreen(a.ID, "heron")
	m.Ctl("sleep", a.ID)
	if asleep := m.Agent(a.ID); asleep.State != "asleep" || asleep.PID != 0 || !strings.Contains(m.Ctl("screen", a.ID), "heron") {
		t.Fatalf("asleep, it is %+v with the screen\n%s", asleep, m.Ctl("screen", a.ID))
	}
	m.Ctl("send", a.ID, "@say awake again")
	m.Ctl("wait", a.ID, "--timeout", "2m")
	if woken := m.Agent(a.ID); woken.Session != a.Session || !strings.Contains(m.Ctl("result", a.ID), "awake again") {
		t.Fatalf("woken, it is %+v", woken)
	}
}

func TestProjectsDraftsAndUnreadConverge(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini", "--allow-shell")
	lab.Pair(laptop, mini)
	here, there := laptop.Project("app"), mini.Path("code/elsewhere")
	mini.Run("git", "clone", "-q", here, there)
	mini.Git(there, "remote", "remove", "origin")
	heal := lab.Partition(laptop, mini)
	laptop.Ctl("projects", "add", here)
	mini.Ctl("projects", "add", there, "--name", "app")
	mini.Ctl("drafts", "save", "written offline")
	heal()
	nodetest.Eventually(t, func() error {
		var projects []struct{ Paths map[string]string }
		if laptop.JSON(&projects, "projects", "ls"); len(projects) != 1 || len(projects[0].Paths) != 2 || !strings.Contains(laptop.Ctl("drafts"), "offline") {
			return fmt.Errorf("projects: %v", projects)
		}
		return nil
	})
	laptop.Ctl("projects", "update", "app", "--machine", "mini", "--profile", "shell")
	a := laptop.NewAgent("echo finished", "--project", here)
	if a.Machine != "mini" || a.Dir != there || a.Kind != "shell" {
		t.Fatalf("the defaults gave %+v", a)
	}
	laptop.Ctl("wait", a.ID, "--until", "done", "--timeout", "2m")
	if queue := laptop.Ctl("queue"); !strings.Contains(queue, a.ID) {
		t.Fatalf("the finished turn is not below the queue:\n%s", queue)
	}
	laptop.Ctl("seen", a.ID)
	nodetest.Await(t, "the turn to be read on mini", func() bool { return !strings.Contains(mini.Ctl("queue"), a.ID) })
}

func TestWaitForTheNextStateSeesWhatARestartHid(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	m.Run("mkfifo", "gate")
	a := m.NewAgent("cat ~/gate; echo passed >~/mark", "--kind", "shell", "--scratch")
	m.AwaitState(a.ID, "working")
	waiting := m.Start("hesperctl", "wait", a.ID, "--next", "--timeout", "2m")
	waiting.Await("the wait to begin", func() bool { return strings.Contains(waiting.Stderr(), "is working") })
	tools := m.Start("hesperctl", "mcp")
	tools.Input(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"hesper_agents_wait","_meta":{"progressToken":1},` +
		`"arguments":{"agents":["` + a.ID + `"],"next":true,"timeout":"2m"}}}` + "\n")
	moveExpect(t, tools.ReadLine(), "is working")
	m.KillDaemon()
	m.Run("sh", "-c", "echo >gate")
	m.AwaitFile("mark", "passed")
	m.StartDaemon()
	if result := waiting.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	tools.Await("the tool's answer", func() bool { return strings.Contains(tools.Stdout(), `\"state\":\"done\"`) })
}

func TestTidyGivesEachAgentOfAFolderItsCheckpoint(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	dir := m.Project("app")
	var shells []nodetest.Agent
	for range 4 {
		shells = append(shells, lifeShell(m, "true", "--project", dir))
	}
	m.WriteFile(filepath.Join(dir, "late"), "work")
	m.Ctl("tidy")
	for _, a := range shells {
		var list []struct{ Ref, Reason string }
		if m.JSON(&list, "checkpoints", "ls", a.ID); list[0].Reason != "close" || m.Git(dir, "show", list[0].Ref+":late") != "work" {
			t.Errorf("%s has %+v", a.ID, list)
		}
	}
}
