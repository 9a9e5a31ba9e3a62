package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/sock"
)

var fixtureVersion = flag.String("write-fixture", "", "write the state of this version to testdata/state/`VERSION`.tar.gz")

// Each archive in testdata/state is a home that a released version wrote. They
// are never rewritten: every later version must open them all.
func TestStateOfEarlierVersionsOpens(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t) // the daemon dials the addresses that it remembers
	if *fixtureVersion != "" {
		t.Run("write", func(t *testing.T) { fixtureWrite(t, "testdata/state/"+*fixtureVersion+".tar.gz") })
	}
	archives, _ := filepath.Glob("testdata/state/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			m := fixtureUnpack(t, archive)
			m.StartDaemon()
			fixtureRead(t, m)
			fixtureUse(t, m)
		})
	}
}

func fixtureMachine(lab *nodetest.Lab, name string) *nodetest.Machine {
	m := lab.Machine(name)
	m.WriteFile(".local/bin/claude", string(poolMust(os.ReadFile("testdata/claude-stand-in"))))
	return m
}

// fixtureUnpack links the home's old path to its new one, since state names folders.
func fixtureUnpack(t *testing.T, archive string) *nodetest.Machine {
	m := fixtureMachine(nodetest.New(t), "laptop")
	m.Run("tar", "xzf", poolMust(filepath.Abs(archive)))
	old := m.ReadFile("old-home")
	nodetest.Await(t, "another run to let go of "+old, func() bool {
		if _, err := os.Stat(old); err != nil {
			_ = os.Remove(old) // left by a run that was killed
		}
		return os.MkdirAll(filepath.Dir(old), 0o755) == nil && os.Symlink(m.Home, old) == nil
	})
	t.Cleanup(func() { m.PowerOff(); _ = os.Remove(old); _ = os.Remove(filepath.Dir(old)) })
	return m
}

func fixtureClient(t *testing.T, m *nodetest.Machine) *api.Client {
	client := api.NewClient(poolMust(sock.Dial(filepath.Join(m.StateDir, "hesperd.sock"))))
	t.Cleanup(func() { client.Close() })
	return client
}

func fixtureRead(t *testing.T, m *nodetest.Machine) {
	for command, wants := range map[string][]string{
		"ls --closed":                     {"renamed", "put-away", "closed", "far-shell", "unreachable"},
		"screen renamed":                  {"kept-on-screen"},
		"sends renamed":                   {"delivered"},
		"sends arrived":                   {"queued", "still waiting", "notes.txt"},
		"result arrived":                  {"It is done."},
		"tree far-shell":                  {"spawn", "report"},
		"show child --json":               {"sending"},
		"projects ls":                     {"app", "echo set up"},
		"profiles":                        {"mine"},
		"drafts ls":                       {"an idea for later"},
		"machines":                        {"mini"},
		"machines audit":                  {"gained control"},
		"relay ls":                        {"/tcp/"},
		"forwards ls":                     {"mini:3000"},
		"history search heron":            {"mini", "heron"},
		"history search osprey":           {"osprey"},
		"history search --archived egret": {"laptop", "egret"},
		"history replay arrived --cast -": {"Running: echo osprey"},
		"checkpoints ls":                  {"baseline"},
		"team ls":                         {"app", "zeus"},
		"channel general":                 {"a post for the team"},
		"tickets show T-1":                {"a ticket for the team"},
		"wall changes":                    {"mine.ts"},
	} {
		said := m.Try(strings.Fields(command)...)
		for _, want := range wants {
			if !strings.Contains(said.Stdout, want) {
				t.Errorf("%s lacks %q: %v", command, want, said)
			}
		}
	}
	_ = api.DeskWatch.Follow(t.Context(), fixtureClient(t, m), api.None{}, func(desk api.DeskValues) error {
		moveExpect(t, string(desk.Values["layout"]), "grid")
		return context.Canceled
	})
	if address := m.Ctl("open", "--print-url"); !strings.HasPrefix(address, m.ReadFile("old-wall")) {
		t.Errorf("the wall was at %s, and is at %s", m.ReadFile("old-wall"), address)
	}
	if members := m.Run("env", "HESPER_RELAY_STATE_DIR="+m.Path("relay"), nodetest.Program(t, "hesper-relay"), "members"); len(strings.Split(members, "\n")) < 3 {
		t.Errorf("the relay has the members\n%s", members)
	}
	if status := m.Ctl("status"); strings.Contains(status, "problem") {
		t.Error(status)
	}
}

// fixtureUse does what reads the state that no listing shows.
func fixtureUse(t *testing.T, m *nodetest.Machine) {
	arrived := m.Agent("arrived")
	if diff := m.Ctl("review", "diff", "arrived"); !strings.Contains(diff, "+open") || strings.Contains(diff, "+accepted") || strings.Contains(diff, "+rejected") {
		t.Errorf("the review is\n%s", diff)
	}
	m.Ctl("review", "reject", "arrived", "--undo")
	m.AwaitFile(filepath.Join(arrived.Dir, "rejected"), "rejected")
	m.Ctl("resume", "arrived")
	if now := m.AwaitState(arrived.ID, "idle"); now.Session != arrived.Session {
		t.Errorf("%+v was resumed as %+v", arrived, now)
	}
	m.Ctl("move", "covered", "--takeover")
	m.AwaitFile(filepath.Join(m.AwaitState("covered", "idle").Dir, "heron"), "heron")
	if mirrors, _ := filepath.Glob(m.StateDir + "/history/mirrors/*/*/*.jsonl"); len(mirrors) == 0 {
		t.Error("the mirrors are gone")
	}
}

func fixtureWrite(t *testing.T, archive string) {
	lab := nodetest.New(t)
	m, mini, relay := fixtureMachine(lab, "laptop"), fixtureMachine(lab, "mini"), lab.Relay()
	m.WriteFile(".config/hesper/settings.json", `{"allowShell": true, "historyMirrorDays": 36500}`)
	m.WriteFile(".config/hesper/profiles.json", `{"mine": {"kind": "shell"}}`)
	m.StartDaemon()
	mini.StartDaemon("--allow-shell")
	m.Ctl("relay", "add", relay.Invite())
	lab.Pair(m, mini)
	dir := m.Project("app")
	m.Ctl("projects", "update", dir, "--setup", "echo set up")
	m.Ctl("drafts", "save", "an idea for later")
	m.Ctl("forwards", "add", "mini:3000")
	poolMust(api.DeskSet.Call(t.Context(), fixtureClient(t, m), api.DeskValues{Values: map[string]json.RawMessage{"layout": []byte(`"grid"`)}}))
	fixtureAgents(t, m, dir)

	mini.PowerOff()
	m.Ctl("resume", "child")
	m.Ctl("send", "child", "hesperctl report 'this one waits'")
	nodetest.Await(t, "the report to wait", func() bool { return strings.Contains(m.Ctl("show", "child", "--json"), "sending") })
	m.Ctl("stop", "child")

	m.Ctl("team", "up", "--project", dir, "--kind", "claude")
	m.Ctl("post", "general", "a post for the team")
	m.Ctl("tickets", "new", "a ticket for the team")
	m.Ctl("team", "down")
	var editor nodetest.Agent
	m.JSON(&editor, "wall", "edit", "touch mine.ts", "--kind", "claude")
	nodetest.Await(t, "the wall's change", func() bool { return strings.Contains(m.Ctl("wall", "changes"), "mine.ts") })
	m.Ctl("stop", editor.ID)
	wall, _, _ := strings.Cut(m.Ctl("open", "--print-url"), "#")
	m.WriteFile("old-wall", wall)
	m.WriteFile("old-home", m.Home)
	// hesper-app needs a desktop to write this. app/window's tests open it.
	m.WriteFile(filepath.Join(m.StateDir, "windows.json"), `{"version":1,`+
		`"wall":{"x":120,"y":90,"width":900,"height":600,"placed":true,"maximised":false},`+
		`"solo":{"x":0,"y":0,"width":960,"height":640,"placed":false,"maximised":false}}`)

	m.StopDaemon()
	m.Run("cp", "-R", relay.Path("relay"), "relay")
	m.Run("tar", "czf", poolMust(filepath.Abs(archive)), "--exclude=hesperd.log", "--exclude=*.sample", "--exclude=*.sock",
		".local/state/hesper", ".config/hesper", ".claude/projects", "projects", "worktrees", "relay", "old-home", "old-wall")
}

func fixtureAgents(t *testing.T, m *nodetest.Machine, dir string) {
	m.Ctl("close", lifeShell(m, "true", "--name", "put-away", "--project", dir).ID)
	kept := lifeShell(m, "true", "--project", dir)
	m.Ctl("send", kept.ID, "echo kept-on-screen")
	m.Ctl("wait", kept.ID)
	m.Ctl("rename", kept.ID, "renamed")
	m.Ctl("stop", kept.ID)

	far := lifeShell(m, "hesperctl new 'until [ -e ~/go ]; do sleep 0.1; done; hesperctl report finished' --kind shell --machine laptop --scratch --name child",
		"--name", "far-shell", "--machine", "mini", "--scratch")
	m.WriteFile("go", "")
	m.AwaitScreen(far.ID, "Report from")
	m.Ctl("stop", "child")

	claude := func(name, task, machine string) {
		m.AwaitState(m.NewAgent(task, "--kind", "claude", "--name", name, "--project", dir, "--worktree", "--machine", machine).ID, "done")
	}
	claude("covered", "echo heron >heron", "mini")
	m.Ctl("standby", "covered", "laptop")
	claude("shelved", "echo egret", "laptop")
	m.Ctl("stop", "shelved")
	m.Ctl("history", "archive", histAwait(t, m, 1, "egret").ID)
	claude("arrived", "echo osprey; for f in accepted rejected open; do echo $f >$f; done", "laptop")
	m.Ctl("stop", "arrived")
	m.Ctl("move", "arrived", "--to", "mini")
	m.Ctl("move", "arrived", "--to", "laptop")
	m.Ctl("review", "diff", "arrived")
	m.Ctl("review", "accept", "arrived", "--hunk", "accepted", "-m", "Accept one file")
	m.Ctl("review", "diff", "arrived")
	m.Ctl("review", "reject", "arrived", "--hunk", "rejected")
	m.Ctl("resume", "arrived")
	m.AwaitState("arrived", "idle")
	m.WriteFile("notes.txt", "attached")
	m.Ctl("send", "arrived", "still waiting")
	m.Ctl("attach-file", "arrived", "notes.txt")
	m.Ctl("stop", "arrived")
	histAwait(t, m, 1, "heron")
	nodetest.Await(t, "a mirror", func() bool { return len(poolMust(filepath.Glob(m.StateDir+"/history/mirrors/*/*/*.jsonl"))) > 0 })
}
