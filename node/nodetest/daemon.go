package nodetest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// StartDaemon starts "hesperd serve" and waits until it answers. Without
// flags it uses those of its last start.
func (m *Machine) StartDaemon(flags ...string) {
	m.t.Helper()
	Program(m.t, "hesper-keeper")
	Program(m.t, "hesperctl")
	if len(flags) > 0 {
		m.daemonFlags = flags
	}
	args := append([]string{"serve"}, m.daemonFlags...)
	if m.ns == nil {
		args = append(args, "--no-mdns")
		if !slices.Contains(args, "--listen") {
			m.daemonPort = cmp.Or(m.daemonPort, m.FreePort())
			args = append(args, "--listen", fmt.Sprint("/ip4/127.0.0.1/tcp/", m.daemonPort))
		}
	}
	if m.daemon == nil {
		m.t.Cleanup(m.showLogs)
	}
	m.daemon = m.Start("hesperd", args...)
	m.daemon.Await("an answer", func() bool { return m.Try("ls").Code == 0 })
}

func (m *Machine) showLogs() {
	if !m.t.Failed() {
		return
	}
	logs, _ := filepath.Glob(filepath.Join(m.StateDir, "*.log"))
	for _, path := range logs {
		if text, err := os.ReadFile(path); err == nil {
			m.t.Logf("%s: %s:\n%s", m.Name, filepath.Base(path), tail(string(text)))
		}
	}
}

// Daemon returns the daemon that was started last.
func (m *Machine) Daemon() *Process { return m.daemon }

// KillDaemon ends the daemon with SIGKILL. Keepers and agents live on.
func (m *Machine) KillDaemon() { m.daemon.Kill() }

// StopDaemon ends the daemon with SIGTERM, and fails unless it exits cleanly.
func (m *Machine) StopDaemon() {
	m.t.Helper()
	m.daemon.Signal(syscall.SIGTERM)
	if result := m.daemon.Wait(); result.Code != 0 {
		m.t.Fatalf("the daemon of %s did not stop cleanly: %v", m.Name, result)
	}
}

// PowerOff kills every process of the machine at once. Its files stay.
func (m *Machine) PowerOff() {
	m.t.Helper()
	must(m.t, killAll(m.Home, m.ns))
	if m.daemon != nil {
		m.daemon.Wait()
	}
}

// Reboot is [Machine.PowerOff] and then [Machine.StartDaemon].
func (m *Machine) Reboot() {
	m.t.Helper()
	m.PowerOff()
	m.StartDaemon()
}
