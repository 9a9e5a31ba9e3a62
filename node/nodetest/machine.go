package nodetest

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// Machine is a throw-away computer. Commands may run on it concurrently;
// changes to its environment, networks and daemon may not.
type Machine struct {
	Name string
	// Home is HOME. StateDir and ConfigDir are Hesper's defaults below it.
	Home, StateDir, ConfigDir string
	// ModelURL is where the machine's programs reach the lab's model.
	ModelURL string

	t      T
	lab    *Lab
	number int
	env    map[string]string
	ns     *namespace // nil unless Isolated
	ports  []port

	daemon      *Process
	daemonFlags []string
	daemonPort  int
}

// Machine returns a new machine with nothing running. It is on the given
// networks, or on the LAN when none is given.
func (l *Lab) Machine(name string, networks ...*Network) *Machine {
	l.t.Helper()
	m := &Machine{Name: name, t: l.t, lab: l, number: l.next()}
	m.Home = filepath.Join(l.Dir, fmt.Sprint("home", m.number))
	m.StateDir, m.ConfigDir = m.Path(".local/state/hesper"), m.Path(".config/hesper")
	if Isolated() {
		m.ns = l.newNamespace()
		if len(networks) == 0 {
			networks = []*Network{l.lan}
		}
		for _, n := range networks {
			m.Join(n)
		}
	}
	m.furnish()
	m.serveModel()
	l.t.Cleanup(func() { must(l.t, killAll(m.Home, m.ns)) })
	return m
}

func (m *Machine) furnish() {
	m.t.Helper()
	programs, _ := binDir(m.t)
	m.env = map[string]string{
		"HOME":                m.Home,
		"TMPDIR":              m.Path("tmp"),
		"PATH":                m.Path(".local/bin") + ":" + programs + ":/usr/bin:/bin:/usr/sbin:/sbin",
		"SHELL":               "/bin/sh",
		"TERM":                "xterm-256color",
		"COLORTERM":           "truecolor",
		"LANG":                "C.UTF-8",
		"GIT_CONFIG_NOSYSTEM": "1",
		"HESPER_MACHINE":      m.Name,
		"HESPER_NO_AUTOSTART": "1",
	}
	for _, dir := range []string{"tmp", ".local/bin"} {
		must(m.t, os.MkdirAll(m.Path(dir), 0o755))
	}
	// A login shell takes its PATH from /etc/profile first.
	m.WriteFile(".profile", fmt.Sprintf("export PATH='%s'\n", m.env["PATH"]))
	m.WriteFile(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
}

// Setenv sets a variable for what is started from now on; "" removes it.
func (m *Machine) Setenv(name, value string) {
	m.env[name] = value
	if value == "" {
		delete(m.env, name)
	}
}

// Env returns the machine's whole environment.
func (m *Machine) Env() []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(m.env)) {
		env = append(env, name+"="+m.env[name])
	}
	return env
}

// Path resolves a relative name against the machine's home.
func (m *Machine) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.Home, name)
}

// WriteFile replaces the file at m.Path(name) in one step, making its folders.
// Content that starts with #! is made executable.
func (m *Machine) WriteFile(name, content string) {
	m.t.Helper()
	path, mode := m.Path(name), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
		// A process forked meanwhile would hold it open for writing, and it could not be run.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(m.t, renameio.WriteFile(path, []byte(content), mode, renameio.WithTempDir(m.lab.Dir)))
}

// ReadFile returns the content of the file at m.Path(name).
func (m *Machine) ReadFile(name string) string {
	m.t.Helper()
	content, err := os.ReadFile(m.Path(name))
	must(m.t, err)
	return string(content)
}

// AwaitFile waits until the file at m.Path(name) exists and contains text.
func (m *Machine) AwaitFile(name, text string) {
	m.t.Helper()
	Eventually(m.t, func() error {
		content, err := os.ReadFile(m.Path(name))
		if err == nil && !strings.Contains(string(content), text) {
			return fmt.Errorf("%s holds %q, want %q in it", name, content, text)
		}
		return err
	})
}

// Link puts a program of the host on the machine's PATH.
func (m *Machine) Link(program string) {
	m.t.Helper()
	must(m.t, renameio.Symlink(program, m.Path(".local/bin/"+filepath.Base(program))))
}

// Command returns a command that runs on the machine, in its home. Hesper's
// own programs are built first; others are looked up on the machine's PATH.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	m.t.Helper()
	cmd := exec.Command(m.find(program), args...)
	if m.ns != nil {
		cmd = m.ns.command(cmd.Path, args...)
	}
	cmd.Dir, cmd.Env = m.Home, m.Env()
	return cmd
}

func (m *Machine) find(program string) string {
	m.t.Helper()
	if strings.Contains(program, "/") {
		return program
	}
	if strings.HasPrefix(program, "hesper") {
		return Program(m.t, program)
	}
	for _, dir := range filepath.SplitList(m.env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path
		}
	}
	m.t.Fatalf("%s is not on the PATH of %s", program, m.Name)
	return ""
}

// Run runs a command that must succeed, and returns its output without the
// last newline.
func (m *Machine) Run(program string, args ...string) string {
	m.t.Helper()
	result := m.Exec(m.Command(program, args...))
	if result.Code != 0 {
		m.t.Fatalf("%s: %s %q: %v", m.Name, program, args, result)
	}
	return strings.TrimSuffix(result.Stdout, "\n")
}

// Processes returns the ids of everything that runs on the machine.
func (m *Machine) Processes() []int {
	m.t.Helper()
	pids, err := processesOf(m.Home, m.ns)
	must(m.t, err)
	return pids
}
