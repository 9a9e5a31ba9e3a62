//go:build long && linux

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
)

var soakFor = flag.Duration("soak", 2*time.Minute, "how long TestSoak abuses the pool")

// soak is three machines, one of them behind a relay. The first is the witness:
// its daemon is never killed, so that a leak would show in it.
type soak struct {
	*testing.T
	lab      *nodetest.Lab
	relay    *nodetest.Relay
	machines []*nodetest.Machine
	agents   []nodetest.Agent
	// ledgers holds the lines that each agent's uncommitted file must have.
	ledgers map[string]string
	rand    *rand.Rand
	serial  int
	moves   int
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	defer s.watchForTwins()()
	actions := []struct {
		name   string
		weight int
		do     func()
	}{
		{"turns", 10, s.turn}, {"moves", 5, func() { s.move(func() {}) }}, {"searches", 2, s.search}, {"floods with a stalled viewer", 2, s.flood},
		{"moves cut by a kill", 2, func() { s.move(s.killDaemon) }}, {"partitions", 1, s.partition}, {"killed daemons", 1, s.killDaemon},
		{"killed keepers", 1, s.killKeeper}, {"killed relays", 1, s.relay.Restart}, {"reboots", 1, func() { s.victim().Reboot() }},
		{"full disks", 1, s.fillDisk}, {"damaged files", 1, s.damage},
	}
	var deck []int
	for i, a := range actions {
		deck = append(deck, slices.Repeat([]int{i}, a.weight)...)
	}
	counts, samples := map[string]int{}, []map[string]int{}
	for start, round := time.Now(), 0; time.Since(start) < *soakFor; round++ {
		if round%len(deck) == 0 {
			s.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		action := actions[deck[round%len(deck)]]
		t.Logf("%s %s", time.Since(start).Round(time.Second), action.name)
		action.do()
		s.settle()
		counts[action.name]++
		samples = append(samples, s.sample())
	}
	t.Logf("%v; %d moves arrived", counts, s.moves)
	soakLevelsOff(t, samples)
}

// soakLevelsOff compares the peak of each measure in the last two thirds of the run.
func soakLevelsOff(t *testing.T, samples []map[string]int) {
	third := len(samples) / 3
	for _, what := range slices.Sorted(maps.Keys(samples[len(samples)-1])) {
		var peaks [3]int
		for n, sample := range samples[:3*third] {
			peaks[n/third] = max(peaks[n/third], sample[what])
		}
		if peaks[2] != peaks[0] {
			t.Logf("the witness's %s peaked at %v in the three thirds", what, peaks)
		}
		if peaks[2] > peaks[1]*5/4+cmp.Or(soakSlack[what], 512) {
			t.Errorf("its %s has not levelled off", what)
		}
	}
}

// soakSlack is what a measure may gain besides a quarter. These folders grow with
// the work that is done, up to limits of size or age that no soak reaches and that
// have tests of their own. The documents keep a claim for each move.
var soakSlack = map[string]int{
	"memory (KB)": 20 << 10, "descriptors": 30, "state folder (KB)": 20 << 10,
	"recordings (KB)": 10 << 10, "history (KB)": 5 << 10, "agents (KB)": 2 << 10, "move (KB)": 2 << 10, "documents.db (KB)": 1 << 10,
}

func newSoak(t *testing.T) *soak {
	lab := nodetest.New(t)
	far := lab.Network()
	s := &soak{T: t, lab: lab, relay: lab.Relay(lab.LAN(), far), ledgers: map[string]string{}, rand: rand.New(rand.NewPCG(1, 2))}
	s.machines = []*nodetest.Machine{lab.Machine("witness"), lab.Machine("near"), lab.Machine("far", far)}
	for _, m := range s.machines {
		s.check(os.MkdirAll(m.StateDir, 0o700))
		s.check(syscall.Mount("tmpfs", m.StateDir, "tmpfs", 0, "size=512m,mode=700"))
		t.Cleanup(func() { _ = syscall.Unmount(m.StateDir, syscall.MNT_DETACH) })
		m.InstallAgents()
		m.Trust(m.Path("projects/app"))
		m.StartDaemon("--allow-shell")
	}
	witness := s.machines[0]
	witness.Ctl("relay", "add", s.relay.Invite())
	lab.Pair(witness, s.machines[1])
	lab.Pair(witness, s.machines[2])
	dir := witness.Project("app")
	for i := range 30 {
		args := []string{"--kind", "shell"}
		if i < 9 {
			args = []string{"hello", "--kind", "claude"}
		}
		s.agents = append(s.agents, witness.NewAgent(append(args, "--project", dir, "--worktree", "--name", fmt.Sprint("agent-", i), "--machine", s.machines[i%3].Name)...))
	}
	s.settle()
	return s
}

func (s *soak) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soak) anyMachine() *nodetest.Machine { return s.machines[s.rand.IntN(3)] }
func (s *soak) victim() *nodetest.Machine     { return s.machines[1+s.rand.IntN(2)] }

func (s *soak) anyAgent(keep func(nodetest.Agent) bool) nodetest.Agent {
	kept := slices.DeleteFunc(slices.Clone(s.agents), func(a nodetest.Agent) bool { return !keep(a) })
	return kept[s.rand.IntN(len(kept))]
}

func soakAny(nodetest.Agent) bool       { return true }
func soakMovable(a nodetest.Agent) bool { return a.Kind != "shell" }

// settle waits until every machine sees all thirty at rest, with all their work.
func (s *soak) settle() {
	for _, m := range slices.Backward(s.machines) {
		nodetest.Eventually(s, func() error {
			if s.agents = m.Agents(); len(s.agents) != 30 {
				return fmt.Errorf("%s lists %d agents", m.Name, len(s.agents))
			}
			for _, a := range s.agents {
				if a.State == "exited" && a.Reachable {
					m.Try("resume", a.ID)
				}
				if !a.Reachable || a.State != "idle" && a.State != "done" {
					return fmt.Errorf("%s sees %+v, asking %+v", m.Name, a, a.Attention)
				}
				if got, _ := os.ReadFile(filepath.Join(a.Dir, "ledger")); string(got) != s.ledgers[a.ID] {
					return fmt.Errorf("%+v has the work %q, not %q", a, got, s.ledgers[a.ID])
				}
			}
			return nil
		})
	}
}

func (s *soak) turn() {
	a, via := s.anyAgent(soakAny), s.anyMachine()
	s.serial++
	line := fmt.Sprint("entry", s.serial)
	s.ledgers[a.ID] += line + "\n"
	if a.Kind == "shell" {
		via.Ctl("send", a.ID, "echo "+line+" >> ledger")
	} else {
		via.Ctl("send", a.ID, "@esc echo "+line+" >> ledger")
		via.Ctl("wait", a.ID, "--until", "approval", "--timeout", "2m")
		via.Ctl("approve", a.ID)
	}
	via.Ctl("wait", a.ID, "--timeout", "2m")
}

// move lets fault happen at a random moment of a move.
func (s *soak) move(fault func()) {
	a, to := s.anyAgent(soakMovable), s.anyMachine()
	for to.Name == a.Machine {
		to = s.anyMachine()
	}
	moving := s.machines[0].Start("hesperctl", "move", a.ID, "--to", to.Name)
	<-time.After(time.Duration(s.rand.IntN(1500)) * time.Millisecond)
	fault()
	if result := moving.Wait(); result.Code == 0 {
		s.moves++
	} else {
		s.Logf("the move said %s", strings.TrimSpace(result.Stderr[max(0, strings.Index(result.Stderr, "error")):]))
	}
}

func (s *soak) search() {
	m := s.anyMachine()
	nodetest.Await(s, "a search to find a conversation", func() bool { return strings.Contains(m.Ctl("history", "search", "hello"), "claude") })
}

func (s *soak) flood() {
	a, via := s.anyAgent(func(a nodetest.Agent) bool { return a.Kind == "shell" }), s.anyMachine()
	viewer := via.Terminal(120, 40, via.Home, "hesperctl", "attach", a.ID)
	s.serial++
	via.Ctl("send", a.ID, fmt.Sprintf("echo watched-$((%d))", s.serial))
	viewer.Await(fmt.Sprint("watched-", s.serial))
	server, err := strconv.Atoi(strings.TrimSpace(viewer.Tmux("display", "-p", "#{pid}")))
	s.check(err)
	s.check(syscall.Kill(server, syscall.SIGSTOP))
	via.Ctl("send", a.ID, "yes flood | head -c 20000000")
	via.Ctl("wait", a.ID, "--timeout", "2m")
	s.check(syscall.Kill(server, syscall.SIGKILL))
}

func (s *soak) partition() {
	m := s.victim()
	defer s.lab.Isolate(m)()
	s.machines[0].AwaitOffline(m)
}

func (s *soak) killDaemon() {
	m := s.victim()
	m.KillDaemon()
	m.StartDaemon()
}

var soakKeeper = regexp.MustCompile(`hesper-keeper\x00run\x00.*/agents/(\w+)/\d+`)

// keepers returns the keepers of each agent, on all machines.
func (s *soak) keepers() map[string][]int {
	found := map[string][]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		cmdline, _ := os.ReadFile(path)
		if m := soakKeeper.FindSubmatch(cmdline); m != nil && strings.Contains(string(cmdline), s.lab.Dir) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found[string(m[1])] = append(found[string(m[1])], pid)
		}
	}
	return found
}

func (s *soak) killKeeper() {
	a := s.anyAgent(soakAny)
	s.check(syscall.Kill(s.keepers()[a.ID][0], syscall.SIGKILL))
	s.machines[0].AwaitState(a.ID, "exited")
}

// watchForTwins fails the test if an agent has the same two keepers in two looks
// running. One look is not a moment, and may see a keeper and its successor.
func (s *soak) watchForTwins() (stop func()) {
	ticker, done := time.NewTicker(300*time.Millisecond), make(chan struct{})
	go func() {
		for last := map[string][]int{}; ; {
			select {
			case <-ticker.C:
			case <-done:
				return
			}
			now := s.keepers()
			for id, pids := range now {
				if len(pids) > 1 && slices.Equal(pids, last[id]) {
					s.Errorf("%s runs twice, under %v", id, pids)
				}
			}
			last = now
		}
	}()
	return func() { ticker.Stop(); done <- struct{}{} }
}

// fillDisk asks for work of a machine whose state folder has no room.
func (s *soak) fillDisk() {
	m := s.victim()
	filler, err := os.Create(filepath.Join(m.StateDir, "filler"))
	s.check(err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	s.check(filler.Close())
	for _, a := range s.agents {
		if a.Machine == m.Name {
			m.Ctl("screen", a.ID)
			m.Try("send", a.ID, ": no room")
			break
		}
	}
	s.machines[0].Try("move", s.anyAgent(soakMovable).ID, "--to", m.Name)
	s.check(os.Remove(filler.Name()))
}

func (s *soak) damage() {
	m := s.victim()
	m.KillDaemon()
	name := []string{"agents.db", "outbox.db", "projects.db", "reports.db"}[s.rand.IntN(4)]
	for _, suffix := range []string{"", "-wal"} {
		s.check(os.WriteFile(filepath.Join(m.StateDir, name+suffix), []byte(strings.Repeat("damage", 5000)), 0o600))
	}
	if m.StartDaemon(); !strings.Contains(m.Ctl("status"), name+" was damaged") {
		s.Errorf("status does not tell of %s", name)
	}
}

func (s *soak) sample() map[string]int {
	m := s.machines[0]
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", m.Daemon().PID()))
	s.check(err)
	pages, _ := strconv.Atoi(strings.Fields(string(statm))[1])
	use := lifeMeasure(s.T, m)
	sample := map[string]int{"memory (KB)": pages * 4, "descriptors": use.descriptors, "state folder (KB)": use.bytes >> 10}
	for name, size := range use.parts {
		sample[name+" (KB)"] = size >> 10
	}
	return sample
}
