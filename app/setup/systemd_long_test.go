//go:build long

package setup_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest"
)

// userManager runs systemd for the user $2, with the control group $1 as its root and a /run of its own.
const userManager = `#!/bin/sh -e
chown -R "$2" "$1"
echo $$ >"$1/cgroup.procs"
exec unshare --cgroup --mount sh -ec '
	mount -t cgroup2 none /sys/fs/cgroup
	mount -t tmpfs none /run
	mkdir -p /run/systemd/system
	exec setpriv --reuid "$0" --regid "$0" --clear-groups /lib/systemd/systemd --user --log-target=console' "$2"
`

func TestServiceUnderSystemd(t *testing.T) {
	nodetest.NeedNamespaces(t)
	nodetest.Tool(t, "/lib/systemd/systemd")
	mounts, err := exec.Command("findmnt", "-fn", "-t", "cgroup2", "-o", "TARGET").Output()
	if err != nil {
		nodetest.Skip(t, "needs version 2 of control groups")
	}
	group, err := os.MkdirTemp(strings.TrimSpace(string(mounts)), "hesper-test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		nodetest.Eventually(t, func() error { return exec.Command("find", group, "-depth", "-type", "d", "-delete").Run() })
	})
	lab := nodetest.New(t)
	host(t, lab.Dir, "chmod", "755", ".", group)
	host(t, lab.Dir, "cp", "-L", filepath.Join(nodetest.AgentCLIs(t), "claude"), ".")
	s := newStranger(t, lab, "server")
	for _, name := range []string{"hesperd", "hesperctl", "hesper-keeper"} {
		s.Run("cp", nodetest.Program(t, name), ".local/bin")
	}
	s.WriteFile(".local/bin/loginctl", "#!/bin/sh\necho Linger=yes\n")
	s.WriteFile("user-manager", userManager)
	s.Run("mkdir", "-m", "700", "run")
	s.Setenv("XDG_RUNTIME_DIR", s.Path("run"))
	s.Setenv("PATH", s.Path(".local/bin")+":/usr/bin:/bin")
	dir := s.Project("api")
	s.own()
	manager := s.Start(s.Path("user-manager"), group, fmt.Sprint(strangerID))
	manager.Await("systemd", func() bool { return s.start("systemctl", "--user", "show-environment").Wait().Code == 0 })

	systemctl := func(args ...string) string { return s.run(append([]string{"systemctl", "--user"}, args...)...) }
	mainPID := func() int {
		pid, _ := strconv.Atoi(systemctl("show", "--value", "--property=MainPID", "hesperd"))
		return pid
	}
	s.ctl("setup")
	s.ctl("new", "@say first", "--project", dir)
	agent := s.await("first")
	if in := s.ReadFile(fmt.Sprint("/proc/", agent.PID, "/cgroup")); !strings.Contains(in, "/hesperd.service") {
		t.Fatalf("the service did not start the agent, which is in\n%s", in)
	}

	for i, fault := range []struct {
		name  string
		apply func()
	}{
		{"systemctl restart", func() { systemctl("restart", "hesperd") }},
		{"daemon restart", func() { s.ctl("daemon", "restart") }},
		{"systemctl stop", func() { systemctl("stop", "hesperd") }},
		{"daemon stop", func() { s.ctl("daemon", "stop") }},
		{"SIGKILL", func() {
			killed := mainPID()
			if err := syscall.Kill(killed, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			nodetest.Await(t, "systemd to restart it", func() bool { pid := mainPID(); return pid != 0 && pid != killed })
		}},
		{"a changed unit", func() {
			s.run("sh", "-c", "echo '# older' >>.config/systemd/user/hesperd.service")
			s.ctl("setup")
		}},
	} {
		before := mainPID()
		if before == 0 {
			t.Fatalf("before %s the daemon is not the service's", fault.name)
		}
		fault.apply()
		answer := fmt.Sprint("answer", i)
		s.ctl("send", agent.ID, "@say "+answer)
		if now, pid := s.await(answer), mainPID(); now.PID != agent.PID || pid == 0 || pid == before {
			t.Fatalf("after %s the service's process went from %d to %d, and the agent's from %d to %d", fault.name, before, pid, agent.PID, now.PID)
		}
	}

	s.ctl("setup", "--uninstall")
	if s.start("systemctl", "--user", "is-active", "hesperd").Wait().Code == 0 || syscall.Kill(agent.PID, 0) != nil {
		t.Fatal("uninstalling left the service running, or ended the agent")
	}
}
