package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
	"hesper/pty/sock"
)

func TestAReusedPidIsNotTheAgent(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	a := lifeShell(m, "true")
	m.PowerOff()
	// After a reboot the agent's number belongs to a stranger that leads a group, as it did.
	stranger := m.Start(nodetest.Tool(t, "perl"), "-e", `$|=1; setpgrp; print "ready\n"; print while <STDIN>`)
	stranger.ReadLine()
	spare := filepath.Join(m.StateDir, "agents", a.ID, "record.json")
	var stored map[string]any
	if err := json.Unmarshal([]byte(m.ReadFile(spare)), &stored); err != nil {
		t.Fatal(err)
	}
	record := stored["record"].(map[string]any)
	record["pid"], record["launched"] = stranger.PID(), time.Now().Add(-time.Hour)
	m.WriteFile(spare, string(poolMust(json.Marshal(stored))))
	m.Run("sh", "-c", `rm "$1"/agents.db*`, "sh", m.StateDir)

	m.StartDaemon()
	m.AwaitAgent(a.ID, "a process of its own", func(now nodetest.Agent) bool { return now.PID != 0 && now.PID != stranger.PID() })
	m.Ctl("kill", a.ID)
	if stranger.Input("unharmed\n"); stranger.ReadLine() != "unharmed" {
		t.Error(stranger.Stdout())
	}
}

func TestAnAgentsSSHSocketOutlivesTheLogin(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Machine("solo")
	login := func(name string) (logout func() error) {
		m.Setenv("SSH_AUTH_SOCK", m.Path(name))
		listener := poolMust(sock.Listen(m.Path(name)))
		t.Cleanup(func() { listener.Close() })
		return listener.Close
	}
	logout := login("first")
	m.StartDaemon()
	lifeShell(m, `printf %s "$SSH_AUTH_SOCK" >given`)
	leadsTo := func(name string) {
		if target, err := filepath.EvalSymlinks(m.ReadFile("given")); target != m.Path(name) {
			t.Fatalf("the agent's socket is %s, not the %s login's: %v", target, name, err)
		}
	}
	leadsTo("first")
	_ = logout()
	login("second")
	lifeShell(m, "true")
	leadsTo("second")
}

func TestNamesFromAnotherMachineStayText(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b]52;c;aGk=\a\u009b2J\u202e"
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Machine("mini")
	mini.Setenv("HESPER_MACHINE", "mini"+hostile)
	mini.StartDaemon()
	opening, invite := laptop.OpenPairing()
	lab.ConfirmPairing(opening, mini.Start("hesperctl", "pair", invite, "--json"))
	a := lifeShell(mini, ": marked"+hostile, "--project", mini.Project("marked"+hostile))
	mini.Ctl("drafts", "save", "marked"+hostile)
	for command, want := range map[string]string{"machines": "mini", "ls": "marked", "show " + a.ID: "marked", "projects ls": "marked", "drafts ls": "marked"} {
		var said string
		nodetest.Await(t, want+" in "+command, func() bool {
			said = laptop.Try(strings.Fields(command)...).Stdout
			return strings.Contains(said, want)
		})
		if strings.ContainsAny(said, "\x1b\a\u009b\u202e") {
			t.Errorf("%s prints %q", command, said)
		}
	}
}

// On a Mac the temporary folder is behind a link, and no socket's path is over 104 bytes.
func TestALongHomeBehindALink(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Machine("solo")
	home := m.Path(strings.Repeat("long-", 25))
	if err := os.Symlink(m.Home, home); err != nil {
		t.Fatal(err)
	}
	m.Project("app")
	m.Setenv("HOME", home)
	m.Setenv("TMPDIR", home+"/tmp")
	m.StartDaemon()
	a := lifeShell(m, "echo work >notes; hesperctl self --json >../self", "--project", home+"/projects/app", "--worktree")
	m.AwaitFile(filepath.Join(a.Dir, "../self"), a.ID)
	attachTo(m, 80, 24, a.ID).Await("echo work")
	moveExpect(t, m.Ctl("review", "diff", a.ID), "+work")
	m.Ctl("rm", a.ID)
	if m.ReadFile(filepath.Join(a.Dir, "notes")) != "work\n" {
		t.Error("the work is gone")
	}
}

func TestADroppedLinkHangsUpNoAgent(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	_, laptop, mini := attachPair(t, "--allow-shell")
	a := laptop.NewAgent("trap 'touch hung-up' HUP; echo ready-$((1+1))", "--kind", "shell", "--machine", "mini", "--project", mini.Home)
	term := attachTo(laptop, 80, 24, a.ID)
	term.Await("ready-2")
	a = mini.AwaitAgent(a.ID, "a process", func(a nodetest.Agent) bool { return a.PID != 0 })
	laptop.PowerOff()
	mini.AwaitOffline(laptop)
	mini.Ctl("send", a.ID, "echo alive-$$")
	mini.AwaitScreen(a.ID, fmt.Sprint("alive-", a.PID))
	if _, err := os.Stat(mini.Path("hung-up")); err == nil || syscall.Kill(a.PID, 0) != nil {
		t.Error("the agent was hung up")
	}
}

func TestMCPRefusesWhatIsNotARequest(t *testing.T) {
	t.Parallel()
	server := nodetest.New(t).Node("solo").Start("hesperctl", "mcp")
	for line, want := range map[string]string{
		`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`: "-32600", `{"id":2}`: "-32600", `{`: "-32700",
		`{"jsonrpc":"2.0","id":3,"result":{}}` + "\n" + `{"jsonrpc":"2.0","id":4,"method":"ping"}`: `"id":4`,
	} {
		server.Input(line + "\n")
		moveExpect(t, server.ReadLine(), want)
	}
}
