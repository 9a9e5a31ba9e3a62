package nodetest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest/model"
)

func TestAFailedRunLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	var dir string
	err := Run(io.Discard, func(rt T) {
		lab := New(rt)
		dir = lab.Dir
		m := lab.Machine("a")
		m.Run("sh", "-c", "sleep 600 >/dev/null 2>&1 &")
		Await(rt, "the orphan", func() bool { return len(m.Processes()) == 1 })
		rt.Fatalf("on purpose")
	})
	if err == nil || err.Error() != "on purpose" {
		t.Fatalf("Run returned %v", err)
	}
	expectSwept(t, dir)
}

func expectSwept(t *testing.T, dir string) {
	t.Helper()
	if pids, err := processesOf(dir, nil); err != nil || len(pids) > 0 {
		t.Errorf("processes left: %v, %v", pids, err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the lab's folder: %v", err)
	}
}

func TestAKilledTestLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	if os.Getenv("NODETEST_VICTIM") != "" {
		lab := New(t)
		lab.Machine("a").Start("sleep", "600")
		fmt.Println(lab.Dir)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "NODETEST_VICTIM=1")
	// The janitor shares this pipe, so the output ends only once it has swept.
	out, _ := victim.CombinedOutput()
	dir := strings.TrimSpace(string(out))
	if !strings.HasPrefix(filepath.Base(dir), "hesper-lab") {
		t.Fatalf("the victim printed %q", out)
	}
	expectSwept(t, dir)
}

func TestMachinesInheritNoVariables(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "from-the-host")
	if env := New(t).Machine("a").Run("env"); strings.Contains(env, "from-the-host") || !strings.Contains(env, "HESPER_MACHINE=a") {
		t.Fatalf("environment:\n%s", env)
	}
}

func TestRealCLIsFollowAScript(t *testing.T) {
	t.Parallel()
	for _, argv := range [][]string{
		{"claude", "--allowedTools=Bash,Write", "--permission-mode", "manual", "--print"},
		{"codex", "exec", "--sandbox", "danger-full-access"},
		{"opencode", "run"},
	} {
		t.Run(argv[0], func(t *testing.T) {
			t.Parallel()
			lab := New(t)
			m := lab.Machine("a")
			m.InstallAgents()
			lab.Model.Script("two",
				model.Step{Call: model.Write("note.txt", "written\n")},
				model.Step{Call: model.Shell("tr a-z A-Z < note.txt")},
				model.Step{Text: "Both steps ran."})
			cmd := m.Command(argv[0], slices.Concat(argv[1:], []string{"@two"})...)
			cmd.Dir = m.Project("app")
			if result := m.Exec(cmd); !strings.Contains(result.Stdout, "Both steps ran.") {
				t.Fatal(result)
			}
			last, _ := lab.Model.Last("@two")
			if len(last.Results) != 2 || !strings.Contains(last.Results[1], "WRITTEN") || last.Dir != cmd.Dir {
				t.Fatalf("in %q the tools returned %q", last.Dir, last.Results)
			}
		})
	}
}

func TestRealCLIsStartWithoutADialog(t *testing.T) {
	t.Parallel()
	for cli, flag := range map[string]string{"claude": "--permission-mode=manual", "codex": "--no-daemon"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			m := New(t).Machine("a")
			m.InstallAgents()
			m.Terminal(100, 30, m.Project("app"), cli, flag, "hello").Await("Mock reply.")
		})
	}
}
