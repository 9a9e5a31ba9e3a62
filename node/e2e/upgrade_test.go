package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

var upgradeFixture = flag.String("write-fixture", "", "write the state of this version to testdata/state/`VERSION`.tar.gz")

func TestAnUpgradeInATurnKeepsTheProcessAndAllOutput(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Machine("solo")
	m.InstallAgents()
	m.Setenv("HESPER_NO_AUTOSTART", "")
	install := func() {
		for _, name := range []string{"hesperd", "hesperctl", "hesper-keeper"} {
			m.Run("sh", "-c", `mkdir -p opt && cp "$1" opt/new && mv opt/new "opt/$2"`, "sh", nodetest.Program(t, name), name)
		}
	}
	ctl := func(args ...string) string { return m.Run(m.Path("opt/hesperctl"), args...) }
	install()
	ctl("status")
	release := make(chan struct{})
	lab.Model.Script("think", model.Step{Text: "thought through an upgrade", Hold: release})
	thinker := m.NewAgent("@think", "--kind", "claude", "--project", m.Project("app"))
	m.Run("mkfifo", "lines")
	printer := m.NewAgent("while cat lines; do :; done", "--kind", "shell")
	printNumbers := func(from, to int) { m.Run("sh", "-c", fmt.Sprint("seq ", from, " ", to, " > lines")) }
	m.AwaitState(thinker.ID, "working")
	printNumbers(1, 1000)

	install()
	ctl("daemon", "stop")
	printNumbers(1001, 2000)
	close(release)
	ctl("status")
	printNumbers(2001, 3000)
	if done := m.AwaitState(thinker.ID, "done"); done.PID != thinker.PID || ctl("result", thinker.ID) != "thought through an upgrade" {
		t.Errorf("after the upgrade it is %+v", done)
	}
	m.AwaitScreen(printer.ID, "3000")
	if !strings.Contains(ctl("screen", printer.ID, "--scrollback", "5000"), m.Run("seq", "3000")) {
		t.Error("output is missing")
	}
}

// Each archive in testdata/state is a home that a released version wrote. They
// are never rewritten: every later version must open them all.
func TestStateOfEarlierVersionsOpens(t *testing.T) {
	t.Parallel()
	if *upgradeFixture != "" {
		upgradeWriteFixture(t)
	}
	archives, _ := filepath.Glob(filepath.Join(nodetest.Checkout(t), "node/e2e/testdata/state/*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		m := nodetest.New(t).Machine("laptop")
		m.Run("tar", "xzf", archive)
		m.StartDaemon()
		for command, wants := range map[string][]string{
			"ls --closed":           {"renamed", "put-away", "closed", "far-shell", "unreachable"},
			"screen renamed":        {"kept-on-screen"},
			"sends renamed":         {"delivered"},
			"projects ls":           {"app", "echo set up"},
			"drafts ls":             {"an idea for later"},
			"machines":              {"mini"},
			"forwards ls":           {"mini:3000"},
			"history search heron":  {"mini", "heron"},
			"history search osprey": {"laptop", "osprey"},
		} {
			said := m.Ctl(strings.Fields(command)...)
			for _, want := range wants {
				if !strings.Contains(said, want) {
					t.Errorf("%s: %s lacks %q:\n%s", filepath.Base(archive), command, want, said)
				}
			}
		}
		if status := m.Ctl("status"); strings.Contains(status, "problem") {
			t.Errorf("%s: %s", filepath.Base(archive), status)
		}
	}
}

func upgradeWriteFixture(t *testing.T) {
	lab := nodetest.New(t)
	m, mini := lab.Machine("laptop"), lab.Machine("mini")
	for i, c := range []struct {
		*nodetest.Machine
		word string
	}{{m, "osprey"}, {mini, "heron"}} {
		id := fmt.Sprint("00000000-0000-4000-8000-00000000000", i)
		c.WriteFile(".claude/projects/-app/"+id+".jsonl", fmt.Sprintf(
			`{"type":"user","uuid":"u","sessionId":%q,"cwd":"/app","timestamp":"2027-01-02T12:00:00Z","message":{"role":"user","content":"find the %s"}}`+"\n", id, c.word))
		c.StartDaemon("--allow-shell")
	}
	lab.Pair(m, mini)
	dir := m.Project("app")
	m.Ctl("projects", "update", dir, "--setup", "echo set up")
	m.Ctl("drafts", "save", "an idea for later")
	m.Ctl("forwards", "add", "mini:3000")
	lifeShell(m, "true", "--name", "far-shell", "--machine", "mini", "--scratch")
	m.Ctl("close", lifeShell(m, "true", "--name", "put-away", "--project", dir).ID)
	kept := lifeShell(m, "true", "--project", dir)
	m.Ctl("send", kept.ID, "echo kept-on-screen")
	m.Ctl("wait", kept.ID)
	m.Ctl("rename", kept.ID, "renamed")
	m.Ctl("stop", kept.ID)
	nodetest.Await(t, "the history of mini", func() bool { return strings.Contains(m.Ctl("history", "search", "heron"), "mini") })
	m.StopDaemon()
	archive := filepath.Join(nodetest.Checkout(t), "node/e2e/testdata/state", *upgradeFixture+".tar.gz")
	m.Run("mkdir", "-p", filepath.Dir(archive))
	m.Run("tar", "czf", archive, "--exclude=*.log", ".local/state/hesper", ".claude/projects")
}
