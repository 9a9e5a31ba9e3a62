package nodetest

import (
	"fmt"
	"strconv"
	"strings"
)

// Terminal is a person's terminal window, played by tmux.
type Terminal struct {
	machine         *Machine
	program, socket string
}

// Terminal runs a command in a terminal of its own, starting in dir. The last
// screen stays when the command ends. It skips without tmux.
func (m *Machine) Terminal(cols, rows int, dir, program string, args ...string) *Terminal {
	m.t.Helper()
	term := &Terminal{machine: m, program: Tool(m.t, "tmux"), socket: m.Path(fmt.Sprint("tmp/tmux", m.lab.next()))}
	m.WriteFile(".tmux-lab.conf", "set -g status off\nset -g remain-on-exit on\nset -s escape-time 0\n")
	// env keeps tmux from handing a lone program to a shell.
	term.Tmux(append([]string{"-f", m.Path(".tmux-lab.conf"), "new-session", "-d", "-c", m.Path(dir),
		"-x", strconv.Itoa(cols), "-y", strconv.Itoa(rows), "env", m.find(program)}, args...)...)
	return term
}

// Tmux runs a tmux command against the terminal and returns its output.
func (term *Terminal) Tmux(args ...string) string {
	term.machine.t.Helper()
	return term.machine.Run(term.program, append([]string{"-u", "-S", term.socket}, args...)...)
}

// Type types text as it is.
func (term *Terminal) Type(text string) {
	term.machine.t.Helper()
	term.Tmux("send-keys", "-l", "--", text)
}

// Press presses keys by their tmux names, such as Enter, Escape or C-].
func (term *Terminal) Press(keys ...string) {
	term.machine.t.Helper()
	term.Tmux(append([]string{"send-keys"}, keys...)...)
}

// Screen returns the visible text.
func (term *Terminal) Screen() string {
	term.machine.t.Helper()
	return term.Tmux("capture-pane", "-p")
}

// Await waits until the screen shows text, and returns the screen.
func (term *Terminal) Await(text string) (screen string) {
	term.machine.t.Helper()
	Eventually(term.machine.t, func() error {
		var ended string
		ended, screen, _ = strings.Cut(term.Tmux("display-message", "-p", "#{pane_dead}", ";", "capture-pane", "-p"), "\n")
		if strings.Contains(screen, text) {
			return nil
		}
		if ended == "1" {
			term.machine.t.Fatalf("the terminal's command ended before %q:\n%s", text, term.Tmux("capture-pane", "-p", "-S", "-20"))
		}
		return fmt.Errorf("waiting for %q in the terminal:\n%s", text, screen)
	})
	return screen
}
