package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

// lifeReboots takes agents of the given kinds through reboots. The last two
// are stopped and asleep.
func lifeReboots(t *testing.T, kinds []string, reboots int) {
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	dir := m.Project("app")
	m.WriteFile(".config/hesper/profiles.json", `{"claude": {"kind": "claude", "env": {"ACCOUNT": "second"}, "argv": ["claude", "--verbose"]}}`)
	task := func(i int) string { return fmt.Sprintf("note task-%02d-end", i) }
	var agents []nodetest.Agent
	for i, kind := range kinds {
		if kind == "shell" {
			agents = append(agents, lifeShell(m, "echo ran >> $HOME/ran", "--project", dir))
		} else {
			agents = append(agents, m.NewAgent(task(i), "--kind", kind, "--project", dir, "--wait"))
		}
	}
	running, stopped, asleep := agents[:len(agents)-2], agents[len(agents)-2], agents[len(agents)-1]
	m.Ctl("stop", stopped.ID)
	m.Ctl("sleep", asleep.ID)
	m.WriteFile(".config/hesper/profiles.json", `{}`)
	for range reboots {
		m.Reboot()
		for _, a := range running {
			if now := m.AwaitState(a.ID, "idle", "done"); now.Session != a.Session || now.Dir != a.Dir || now.PID == a.PID || now.PID == 0 {
				t.Fatalf("%+v came back as %+v", a, now)
			}
		}
		if len(m.Agents()) != len(agents) || m.Agent(stopped.ID).State != "exited" || m.Agent(asleep.ID).State != "asleep" {
			t.Fatalf("after a reboot: %+v", m.Agents())
		}
	}
	keepers := 0
	for _, pid := range m.Processes() {
		if argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(argv), "hesper-keeper\x00run") {
			keepers++
		}
	}
	if nodetest.Isolated() && keepers != len(running) {
		t.Errorf("%d keepers for %d agents", keepers, len(running))
	}
	for i, a := range running {
		if a.Kind == "shell" {
			continue
		}
		before := len(lab.Model.Requests())
		m.Ctl("send", a.ID, "@say still here")
		m.Ctl("wait", a.ID, "--timeout", "2m")
		if !slices.ContainsFunc(lab.Model.Requests()[before:], func(r model.Request) bool {
			return slices.Equal(r.Prompts, []string{task(i), "@say still here"})
		}) {
			t.Errorf("%s does not have its task exactly once", a.Kind)
		}
		if a.Kind == "claude" && nodetest.Isolated() { // as its profile had it at the start
			moveExpect(t, m.Run("sh", "-c", fmt.Sprintf("cat /proc/%d/environ /proc/%[1]d/cmdline", m.Agent(a.ID).PID)), "ACCOUNT=second", "--verbose")
		}
	}
	if ran, want := m.ReadFile("ran"), strings.Repeat("ran\n", strings.Count(strings.Join(kinds, " "), "shell")); ran != want {
		t.Errorf("the shells' tasks ran as %q", ran)
	}
}

func TestAgentsReturnAfterReboots(t *testing.T) {
	t.Parallel()
	lifeReboots(t, []string{"claude", "codex", "shell", "claude", "claude"}, 2)
}

type lifeUse struct {
	descriptors, processes, files, bytes int
	// parts has the bytes of each file or folder at the top of the state folder.
	parts map[string]int
}

func lifeMeasure(t *testing.T, m *nodetest.Machine) (use lifeUse) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.Daemon().PID()))
	if err != nil {
		t.Fatal(err)
	}
	use.descriptors, use.processes, use.parts = len(open), len(m.Processes()), map[string]int{}
	_ = filepath.WalkDir(m.StateDir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !strings.HasSuffix(path, "-wal") { // each log has a size limit
			use.files, use.bytes = use.files+1, use.bytes+int(info.Size())
			top, _, _ := strings.Cut(poolMust(filepath.Rel(m.StateDir, path)), "/")
			use.parts[top] += int(info.Size())
		}
		return nil
	})
	return use
}

// lifeChurn starts and closes agents. It allows the state to grow by slack bytes,
// and the databases to keep a few more connections open.
func lifeChurn(t *testing.T, count, slack int) {
	nodetest.NeedNamespaces(t)
	m := nodetest.New(t).Node("solo")
	dir := m.Project("app")
	cycle := func(n int) {
		for range n {
			m.Ctl("close", m.NewAgent("--kind", "shell", "--project", dir).ID)
		}
	}
	cycle(25) // more than are kept for reopening
	base := lifeMeasure(t, m)
	cycle(count)
	var now lifeUse
	nodetest.Eventually(t, func() error {
		now = lifeMeasure(t, m)
		if now.descriptors > base.descriptors+10 || now.processes > base.processes || now.files > base.files || now.bytes > base.bytes+slack {
			return fmt.Errorf("grew from %+v to %+v", base, now)
		}
		return nil
	})
	t.Logf("%d starts and closes: from %+v to %+v", count, base, now)
}

func TestStartsAndClosesLeaveNothing(t *testing.T) {
	t.Parallel()
	lifeChurn(t, 25, 1<<20)
}
