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

var upgradeFrom = flag.String("upgrade-from", "", "the `FOLDER` of an earlier release's programs")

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
