package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
)

func TestFiveMachinesConvergeAfterFaults(t *testing.T) {
	t.Parallel()
	poolFaults(t, poolSkewedDaemon(t), 1, 60)
}

// poolSkewedDaemon builds a hesperd whose clock CLOCK_SKEW sets.
func poolSkewedDaemon(t *testing.T) string {
	nodetest.NeedNamespaces(t)
	root, dir := nodetest.Checkout(t), t.TempDir()
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(root, "cmd/hesperd/skewed_clock.go"): filepath.Join(root, "node/e2e/testdata/skewed_clock.go"),
	}})
	if err := os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-overlay", filepath.Join(dir, "overlay.json"),
		"-ldflags=-checklinkname=0 -s -w", "-o", filepath.Join(dir, "hesperd"), "./cmd/hesperd")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := os.Symlink(nodetest.Program(t, "hesper-keeper"), filepath.Join(dir, "hesper-keeper")); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "hesperd")
}

// poolFaultyNode is a machine whose daemon starts with another clock each time.
type poolFaultyNode struct {
	*nodetest.Machine
	t       *testing.T
	program string
	daemon  *nodetest.Process
}

func (n *poolFaultyNode) up(skew time.Duration) {
	if n.daemon != nil {
		return
	}
	n.Setenv("CLOCK_SKEW", fmt.Sprint(int(skew.Seconds())))
	n.daemon = n.Start(n.program, "serve")
	var status api.Status
	n.daemon.Await("an answer", func() bool { return n.TryJSON(&status, "status") == nil })
	if off := time.Until(status.Started) - skew; off.Abs() > time.Hour {
		n.t.Fatalf("the clock is %v from the skew that was asked for", off)
	}
}

func (n *poolFaultyNode) down(signal os.Signal) {
	if n.daemon != nil {
		n.daemon.Signal(signal)
		n.daemon.Wait()
		n.daemon = nil
	}
}

// view is all that the machines must agree on, a line each.
func (n *poolFaultyNode) view() (lines []string) {
	for _, a := range n.Agents() {
		lines = append(lines, fmt.Sprintf("agent %s %s on %s, named %s", a.ID, a.State, a.Machine, a.Name))
	}
	var drafts []api.Draft
	n.JSON(&drafts, "drafts", "ls")
	for _, d := range drafts {
		lines = append(lines, "draft "+d.New.Task)
	}
	var machines []api.Machine
	n.JSON(&machines, "machines")
	for _, m := range machines {
		lines = append(lines, "machine "+m.Name)
	}
	slices.Sort(lines)
	return lines
}

func poolFaults(t *testing.T, program string, seed uint64, steps int) {
	lab, random := nodetest.New(t), rand.New(rand.NewPCG(seed, 0))
	skew := func() time.Duration { return time.Duration(random.IntN(2000)-1000) * 6 * time.Hour }
	var nodes []*poolFaultyNode
	for i := range 5 {
		n := &poolFaultyNode{Machine: lab.Machine(fmt.Sprint("m", i)), t: t, program: program}
		n.up(skew())
		if nodes = append(nodes, n); i > 0 {
			// The last pairs only after the first has gone, so those two never meet.
			if i == 4 {
				nodes[0].down(syscall.SIGTERM)
			}
			lab.Pair(nodes[max(random.IntN(i), min(i-1, 1))].Machine, n.Machine)
		}
	}
	apart := map[*poolFaultyNode]*poolFaultyNode{nodes[0]: nodes[4], nodes[4]: nodes[0]}
	bringUp := func(n *poolFaultyNode) {
		if other := apart[n]; other != nil {
			other.down(syscall.SIGKILL)
		}
		n.up(skew())
	}

	var heals []func()
	var made []string // what no later step removes
	for step := range steps {
		n, other := nodes[random.IntN(5)], nodes[random.IntN(5)]
		switch action := random.IntN(10); {
		case action == 0:
			n.down([]os.Signal{syscall.SIGKILL, syscall.SIGTERM}[random.IntN(2)])
		case action == 1 && n != other:
			heals = append(heals, lab.Partition(n.Machine, other.Machine))
		case action == 2 && len(heals) > 0:
			heals[0]()
			heals = heals[1:]
		case action == 3:
			bringUp(n)
			made = append(made, "agent "+n.NewAgent("--kind", "shell", "--scratch").ID)
		case action == 4:
			bringUp(n)
			n.Ctl("machines", "rename", string(poolSelf(n.Machine)), fmt.Sprint(n.Name, "-", step))
		case action < 7:
			bringUp(n)
			if agents, pick := n.Agents(), random.Int(); len(agents) > 0 {
				n.Ctl("rename", agents[pick%len(agents)].ID, fmt.Sprint("name-", step))
			}
		default:
			bringUp(n)
			n.Ctl("drafts", "save", fmt.Sprintf("task %d.", step))
			made = append(made, fmt.Sprintf("draft task %d.", step))
		}
	}

	for _, heal := range heals {
		heal()
	}
	var agreed []string
	for _, visitor := range []*poolFaultyNode{nodes[0], nodes[4], nodes[0]} {
		present := append([]*poolFaultyNode{visitor}, nodes[1:4]...)
		for _, n := range present {
			bringUp(n)
		}
		nodetest.Eventually(t, func() error {
			agreed = visitor.view()
			for _, n := range present[1:] {
				if view := n.view(); !slices.Equal(view, agreed) {
					return fmt.Errorf("seed %d: %s has\n%q\nand %s has\n%q", seed, visitor.Name, agreed, n.Name, view)
				}
			}
			return nil
		})
	}
	for _, thing := range made {
		if !slices.ContainsFunc(agreed, func(line string) bool { return strings.HasPrefix(line, thing) }) {
			t.Errorf("seed %d: %s was lost", seed, thing)
		}
	}
}

func poolSelf(m *nodetest.Machine) api.MachineID {
	var status api.Status
	m.JSON(&status, "status")
	return status.MachineID
}
