package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

var (
	upgradeFixture = flag.String("write-fixture", "", "write the state of this version to testdata/state/`VERSION`.tar.gz")
	upgradeFrom    = flag.String("upgrade-from", "", "the `FOLDER` of an earlier release's programs")
)

var upgradePrograms = []string{"hesperd", "hesperctl", "hesper-keeper"}

// upgradeEarlier returns a folder of programs of another version. Unless a real
// release is named they are these, with the version changed in each file, which
// costs no build.
func upgradeEarlier(t *testing.T, m *nodetest.Machine) string {
	if *upgradeFrom != "" {
		return *upgradeFrom
	}
	m.Run("mkdir", "earlier")
	for _, name := range upgradePrograms {
		program := poolMust(os.ReadFile(nodetest.Program(t, name)))
		m.WriteFile("earlier/"+name, string(bytes.ReplaceAll(program, []byte(api.Version), []byte(strings.Repeat("0", len(api.Version))))))
		if m.Run("chmod", "+x", "earlier/"+name); runtime.GOOS == "darwin" {
			m.Run("codesign", "--force", "--sign", "-", "earlier/"+name)
		}
	}
	return m.Path("earlier")
}

func TestAnUpgradeInATurnKeepsTheProcessAndAllOutput(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t) // a daemon that starts on demand pairs on every address
	lab := nodetest.New(t)
	m, peer := lab.Machine("solo"), lab.Node("peer")
	m.InstallAgents()
	m.Setenv("HESPER_NO_AUTOSTART", "")
	install := func(from string) {
		for _, name := range upgradePrograms {
			m.Run("sh", "-c", `mkdir -p opt && cp "$1" opt/new && mv opt/new "opt/$2"`, "sh", filepath.Join(from, name), name)
		}
	}
	ctl := func(args ...string) string { return m.Run(m.Path("opt/hesperctl"), args...) }
	install(upgradeEarlier(t, m))
	var earlier struct{ Version string }
	ctl("status")
	if m.JSON(&earlier, "status"); earlier.Version == api.Version {
		t.Fatalf("both sides are %s", api.Version)
	}
	lab.Pair(peer, m)
	moveExpect(t, peer.Try("doctor").Stdout, "runs "+earlier.Version, "update the older")
	release := make(chan struct{})
	lab.Model.Script("think", model.Step{Text: "thought through an upgrade", Hold: release})
	thinker := m.NewAgent("@think", "--kind", "claude", "--project", m.Project("app"))
	m.Run("mkfifo", "lines")
	printer := m.NewAgent("while cat lines; do :; done", "--kind", "shell")
	printNumbers := func(from, to int) { m.Run("sh", "-c", fmt.Sprint("seq ", from, " ", to, " > lines")) }
	asker := m.NewAgent("@esc touch approved", "--kind", "claude", "--project", m.Path("projects/app"))
	peer.AwaitState(thinker.ID, "working")
	peer.AwaitState(asker.ID, "approval")
	printNumbers(1, 1000)

	install(filepath.Dir(nodetest.Program(t, "hesperd")))
	moveExpect(t, ctl("status"), earlier.Version, "daemon restart")
	ctl("daemon", "stop")
	printNumbers(1001, 2000)
	close(release)
	if status := ctl("status"); !strings.Contains(status, api.Version) || strings.Contains(status, "problem") {
		t.Errorf("after the upgrade:\n%s", status)
	}
	printNumbers(2001, 3000)
	peer.AwaitOnline(m)
	peer.Ctl("approve", asker.ID) // asked through the old keeper and the old hook
	m.AwaitFile("projects/app/approved", "")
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
