package e2e

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest"
	"hesper/pty/sock"
)

func TestRemoteApprovalSurvivesTheDaemon(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	// By name, so only mDNS can tell laptop where mini is.
	opening, _ := mini.OpenPairing()
	lab.ConfirmPairing(opening, laptop.Start("hesperctl", "pair", "mini", "--json"))
	laptop.AwaitOnline(mini)
	mini.InstallAgents()
	dir := mini.Project("app")

	pending := map[string]nodetest.Agent{}
	for _, kind := range []string{"claude", "codex"} {
		pending[kind] = laptop.NewAgent("@esc touch by-"+kind, "--kind", kind, "--machine", "mini", "--project", dir)
	}
	for kind, agent := range pending {
		pending[kind] = laptop.AwaitAgent(agent.ID, "a request to run touch", func(a nodetest.Agent) bool {
			return a.State == "approval" && strings.Contains(a.Attention.Title+a.Attention.Detail, "touch by-"+kind)
		})
		if _, err := os.Stat(filepath.Join(dir, "by-"+kind)); err == nil {
			t.Fatalf("%s ran its command without approval", kind)
		}
	}

	mini.KillDaemon()
	for _, agent := range pending {
		laptop.AwaitAgent(agent.ID, "it to be marked unreachable", func(a nodetest.Agent) bool { return !a.Reachable })
		laptop.Refused(4, "mini", "approve", agent.ID)
	}
	mini.StartDaemon()
	laptop.AwaitOnline(mini)

	for kind, before := range pending {
		laptop.AwaitScreen(before.ID, "touch by-"+kind)
		laptop.Ctl("approve", before.ID, "--request", before.Attention.ID)
		after := laptop.AwaitState(before.ID, "done")
		mini.ReadFile(filepath.Join(dir, "by-"+kind))
		if after.PID == 0 || after.PID != before.PID || syscall.Kill(after.PID, 0) != nil {
			t.Errorf("%s was process %d, and is now %d", kind, before.PID, after.PID)
		}
	}

	term := laptop.Terminal(100, 30, "", "hesperctl", "attach", pending["claude"].ID)
	term.Await("Done.")
	term.Type("@say typed on the laptop")
	term.Await("typed on the laptop")
	term.Press("Enter")
	nodetest.Await(t, "the typed prompt to reach the model", func() bool {
		_, asked := lab.Model.Last("typed on the laptop")
		return asked
	})
}

// spineBystander starts a shell and returns a check that it still answers, as
// the same process.
func spineBystander(t *testing.T, from, on *nodetest.Machine) (check func()) {
	t.Helper()
	id := from.NewAgent("--kind", "shell", "--name", "bystander", "--machine", on.Name, "--project", on.Home).ID
	before := from.AwaitAgent(id, "a process", func(a nodetest.Agent) bool { return a.PID != 0 && a.State != "starting" })
	return func() {
		t.Helper()
		from.Ctl("send", id, "echo $((6 * 7))-alive")
		from.AwaitScreen(id, "42-alive")
		if after := from.Agent(id); after.PID != before.PID {
			t.Fatalf("the bystander was process %d, and is now %d", before.PID, after.PID)
		}
	}
}

func TestMissingThingsAreNamed(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini", "--allow-shell")
	lab.Pair(mini, laptop)
	unharmed := spineBystander(t, laptop, mini)
	mini.WriteFile(mini.ConfigDir+"/profiles.json", `{"gone": {"kind": "claude", "argv": ["no-such-cli"]}}`)

	laptop.Refused(3, "no-such-cli", "new", "hi", "--profile", "gone", "--machine", "mini", "--project", mini.Home)
	laptop.Refused(3, "no-such-folder", "new", "--kind", "shell", "--project", laptop.Path("no-such-folder"))
	laptop.Refused(3, "no-such-folder", "new", "--kind", "shell", "--machine", "mini", "--project", mini.Path("no-such-folder"))
	laptop.Refused(3, "nowhere", "new", "--kind", "shell", "--machine", "nowhere")
	laptop.Refused(3, "ghost", "attach", "ghost")
	if agents := laptop.Agents(); len(agents) != 1 {
		t.Errorf("refused starts left agents behind: %+v", agents)
	}
	unharmed()
}

func TestAWrongCodePairsNobody(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	opening, invite := mini.OpenPairing()
	joining := laptop.Start("hesperctl", "pair", invite, "--json")
	joining.ReadLine()
	opening.ReadLine()
	joining.Input("y\n")
	opening.Input("n\n")
	if result := joining.Wait(); result.Code == 0 || result.Stderr == "" {
		t.Fatalf("pairing after a no: %v", result)
	}
	for _, m := range []*nodetest.Machine{laptop, mini} {
		var members []nodetest.Member
		if m.JSON(&members, "machines"); len(members) != 1 {
			t.Errorf("%s has members %+v", m.Name, members)
		}
	}
}

func TestGarbageOnEverySocketHarmsNobody(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini", "--allow-shell")
	lab.Pair(mini, laptop)
	unharmed := spineBystander(t, laptop, mini)
	mini.Ctl("open", "--print-url")

	var dials []func() (net.Conn, error)
	for path := range strings.Lines(mini.Run("find", mini.Home, "-type", "s")) {
		dials = append(dials, func() (net.Conn, error) { return sock.Dial(strings.TrimSpace(path)) })
	}
	sockets := len(dials)
	// In mini's namespace, the only ports that are not the daemon's are the model's.
	for line := range strings.Lines(mini.Run("ss", "-Hltnp4")) {
		if _, port, _ := strings.Cut(strings.Fields(line)[3], ":"); strings.Contains(line, "hesperd") {
			dials = append(dials, func() (net.Conn, error) { return mini.Dial("tcp", "127.0.0.1:"+port) })
		}
	}
	if sockets < 2 || len(dials)-sockets < 2 {
		t.Fatalf("found %d sockets and %d ports, want the daemon's, a keeper's, the pool's and the wall's", sockets, len(dials)-sockets)
	}
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, dial := range dials {
		for _, garbage := range []string{"", "{\"jsonrpc\":", "[]\nnull\n{}\n", "\xff\xff\xff\xff\xff\xff\xff\xff", string(noise)} {
			conn, err := dial()
			if err != nil {
				t.Fatal(err)
			}
			// It stays open: a sender that never finishes must block nobody.
			t.Cleanup(func() { conn.Close() })
			go func() { _, _ = conn.Write([]byte(garbage)) }()
		}
	}
	unharmed()
	if mini.Daemon().Ended() {
		t.Fatal("the daemon ended")
	}
}

func TestAViewerThatStopsReadingSlowsNobody(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini", "--allow-shell")
	lab.Pair(mini, laptop)
	unharmed := spineBystander(t, laptop, mini)
	id := laptop.NewAgent("echo ready; read go; yes flood | head -c 30000000; echo the-end-$((1+1)); cat",
		"--kind", "shell", "--machine", "mini", "--project", mini.Home).ID

	// A stopped tmux server is a terminal that no longer reads.
	var resume []func() string
	for _, m := range []*nodetest.Machine{laptop, mini} {
		m.AwaitScreen(id, "ready")
		term := m.Terminal(80, 24, "", "hesperctl", "attach", id)
		term.Await("ready")
		server := term.Tmux("display-message", "-p", "#{pid}")
		m.Run("kill", "-STOP", server)
		resume = append(resume, func() string {
			m.Run("kill", "-CONT", server)
			return term.Await("the-end-2")
		})
	}
	laptop.Ctl("send", id, "--key", "enter")
	laptop.AwaitScreen(id, "the-end-2")
	unharmed()
	for _, catchUp := range resume {
		catchUp()
	}
}
