package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
)

// attachAgent starts a shell agent that runs script on a raw terminal.
func attachAgent(m *nodetest.Machine, script string, viewers ...*nodetest.Machine) string {
	m.WriteFile("agent", "#!/bin/sh\nstty raw -echo; printf 'ready\\r\\n'; "+script+"\n")
	m.WriteFile(m.ConfigDir+"/profiles.json", fmt.Sprintf(`{"raw": {"kind": "shell", "argv": [%q]}}`, m.Path("agent")))
	id := m.NewAgent("--profile", "raw").ID
	for _, viewer := range viewers {
		viewer.AwaitAgent(id, "listed", func(a nodetest.Agent) bool { return a.PID != 0 })
	}
	return id
}

func attachTo(m *nodetest.Machine, cols, rows int, args ...string) *nodetest.Terminal {
	return m.Terminal(cols, rows, ".", "hesperctl", append([]string{"attach"}, args...)...)
}

func attachPair(t *testing.T, flags ...string) (lab *nodetest.Lab, laptop, mini *nodetest.Machine) {
	lab = nodetest.New(t)
	laptop, mini = lab.Node("laptop"), lab.Node("mini", flags...)
	lab.Pair(laptop, mini)
	return lab, laptop, mini
}

func TestAttachPassesTheSameKeysAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	_, laptop, mini := attachPair(t, "--allow-shell")
	id := attachAgent(mini, `printf '\033[?1049h\033[?1003h\033[?1h\033[?25lfull screen'; exec cat >typed`, laptop)
	const keys = "\x1b[13;2u\n\r\x03\x1a\x13\x00é\x1b[200~\x1d\x1b[201~"
	var typed string
	for _, m := range []*nodetest.Machine{mini, laptop} {
		m.WriteFile("session", `#!/bin/sh
			state() { stty -g; perl -MFcntl -e 'print fcntl(STDIN, F_GETFL, 0)'; }
			before=$(state)
			sh -c 'echo $$ >pid; exec "$@"' - "$@"
			echo "status $?"
			until [ "$(state)" = "$before" ]; do sleep 0.05; done
			echo restored; exec cat`)
		for _, ending := range []string{"\x1d", "\x1b[93;5u", "TERM", "KILL"} {
			term := m.Terminal(80, 24, ".", m.Path("session"), nodetest.Program(t, "hesperctl"), "attach", id)
			press := func(keys string) {
				term.Tmux(append([]string{"send-keys", "-H"}, strings.Fields(fmt.Sprintf("% x", keys))...)...)
			}
			awaitModes := func(want string) {
				nodetest.Await(t, "modes "+want, func() bool {
					return term.Tmux("display", "-p", "#{alternate_on}#{mouse_all_flag}#{keypad_cursor_flag}#{cursor_flag}") == want
				})
			}
			term.Await("full screen")
			awaitModes("1110")
			press(keys)
			typed += keys
			mini.AwaitFile("typed", typed)

			pid, _ := strconv.Atoi(strings.TrimSpace(m.ReadFile("pid")))
			if sig, isSignal := map[string]syscall.Signal{"TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}[ending]; !isSignal {
				press(ending)
			} else if err := syscall.Kill(pid, sig); err != nil {
				t.Fatal(err)
			}
			if awaitModes("0001"); ending != "KILL" {
				term.Await("status 0")
				term.Await("restored")
			}
			term.Type("mine again\n") // only a restored terminal echoes it beside cat
			nodetest.Await(t, "the line twice", func() bool { return strings.Count(term.Tmux("capture-pane", "-p"), "mine again") == 2 })
		}
	}
	if got := mini.ReadFile("typed"); got != typed {
		t.Fatalf("the agent got %q", got)
	}
}

func TestAttachOutlivesDaemons(t *testing.T) {
	t.Parallel()
	_, laptop, mini := attachPair(t, "--allow-shell")
	id := attachAgent(mini, "exec cat", laptop)
	local, remote := attachTo(mini, 80, 24, id), attachTo(laptop, 80, 24, id)
	local.Await("ready")
	remote.Await("ready")

	mini.KillDaemon()
	local.Type("no daemon,")
	local.Await("no daemon,")
	remote.Await("reconnecting to mini")
	remote.Type("held,")
	mini.StartDaemon()
	if screen := remote.Await("no daemon,held,"); strings.Contains(screen, "reconnecting") {
		t.Fatalf("the notice stayed:\n%s", screen)
	}

	laptop.KillDaemon()
	remote.Await("reconnecting to the daemon")
	laptop.StartDaemon()
	local.Type("back,")
	remote.Await("held,back,")
	mini.Ctl("stop", id)
	local.Await("the agent has exited")
	remote.Await("the agent has exited")
}

func TestAttachChangesPathWithoutLosingAKey(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini, relay := lab.PairThroughRelay("--allow-shell")
	id := attachAgent(mini, "exec tee typed", laptop)
	client := laptop.Start("hesperctl", "attach", id) // on pipes, so through the relay in hesperctl
	client.Await("the screen", func() bool { return strings.Contains(client.Stdout(), "ready") })

	stop, all := make(chan struct{}), make(chan string)
	go func() {
		var typed strings.Builder
		for i := 0; ; i++ {
			select {
			case <-stop:
				all <- typed.String()
				return
			case <-time.After(time.Millisecond): // the pace of typing
				word := strconv.Itoa(i) + " "
				client.Input(word)
				typed.WriteString(word)
			}
		}
	}()
	mini.AwaitFile("typed", " 20 ")
	home := lab.Network()
	laptop.Join(home)
	mini.Join(home)
	client.Await("the redraw on the direct path", func() bool { return strings.Count(client.Stdout(), "\x1b[?1049l") > 1 })
	relay.PowerOff()
	close(stop)
	typed := <-all + "end"
	client.Input("end")
	if mini.AwaitFile("typed", "end"); mini.ReadFile("typed") != typed || strings.Contains(client.Stdout(), "reconnecting") {
		t.Fatalf("typed %q,\nand the agent got %q", typed, mini.ReadFile("typed"))
	}
}

func TestAttachObeysRights(t *testing.T) {
	t.Parallel()
	_, laptop, mini := attachPair(t)
	id := attachAgent(mini, `hesperctl attach self 2>refusal </dev/null; exec tee typed`, laptop)
	mini.AwaitFile("refusal", "an agent may not")
	laptop.Refused(3, "no agent named", "attach", "ghost")
	laptop.Refused(5, "does not allow shells", "attach", id)

	watcher := attachTo(laptop, 30, 5, id, "--ro")
	watcher.Await("ready")
	watcher.Type("ignored")
	mini.Ctl("send", id, "--no-submit", strings.Repeat("wide", 20))
	watcher.Await("ready\n" + strings.Repeat("wide", 7) + "wi\n\n")
	if screen := mini.Ctl("screen", id); strings.Contains(screen, "ignored") || !strings.Contains(screen, strings.Repeat("wide", 20)) {
		t.Fatalf("a watcher typed or resized:\n%s", screen)
	}

	mini.WriteFile(mini.ConfigDir+"/settings.json", `{"allowShell": true}`)
	typist := attachTo(laptop, 100, 24, id)
	typist.Await("wide")
	mini.WriteFile(mini.ConfigDir+"/settings.json", `{}`)
	typist.Await("does not allow shells")
	mini.Ctl("machines", "disallow", "laptop")
	watcher.Await("machines allow")
}

func TestAttachFollowsAnAgentThatSleepsAndWakes(t *testing.T) {
	t.Parallel()
	_, laptop, mini := attachPair(t)
	mini.InstallAgents()
	id := mini.NewAgent("@say first answer", "--kind", "claude", "--project", mini.Project("app")).ID
	laptop.AwaitState(id, "done")
	local, remote := attachTo(mini, 100, 30, id), attachTo(laptop, 100, 30, id)
	for i, waker := range []*nodetest.Terminal{remote, local} {
		local.Await("first answer")
		remote.Await("first answer")
		mini.Ctl("sleep", id)
		if screen := waker.Await("asleep; a key wakes it"); !strings.Contains(screen, "first answer") {
			t.Fatalf("a sleeping agent lost its screen:\n%s", screen)
		}
		waker.Type("x")
		mini.AwaitState(id, "idle", "done")
		nodetest.Await(t, "the notice to go", func() bool {
			screen := waker.Screen()
			return strings.Contains(screen, "first answer") && !strings.Contains(screen, "Ctrl-]")
		})
		waker.Type(fmt.Sprint("typed", i))
		local.Await(fmt.Sprint("typed", i))
		remote.Await(fmt.Sprint("typed", i))
		waker.Press("C-c")
		nodetest.Await(t, "the draft to go", func() bool { return !strings.Contains(mini.Ctl("screen", id), fmt.Sprint("typed", i)) })
	}
}

func TestAttachFollowsAMove(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	id := p.start().ID
	term := attachTo(p.laptop, 100, 30, id)
	term.Await("the first answer")
	for _, to := range []*nodetest.Machine{p.mini, p.laptop} {
		p.move(id, "--to", to.Name)
		to.AwaitState(id, "idle", "done")
		nodetest.Await(t, "the redraw from "+to.Name, func() bool {
			screen := term.Screen()
			return strings.Contains(screen, "the first answer") && !strings.Contains(screen, "Ctrl-]")
		})
		term.Type("typed on " + to.Name)
		term.Await("typed on " + to.Name)
		term.Press("C-c")
	}
}
