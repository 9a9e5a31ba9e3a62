package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

// poolAwait waits until m's `machines` lists exactly the named machines and all
// of them pass check, which may be nil.
func poolAwait(t *testing.T, m *nodetest.Machine, check func(api.Machine) bool, names ...string) (machines []api.Machine) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		machines = nil
		if err := m.TryJSON(&machines, "machines"); err != nil {
			return err
		}
		wrong := func(got api.Machine) bool { return !slices.Contains(names, got.Name) || check != nil && !check(got) }
		if len(machines) != len(names) || slices.ContainsFunc(machines, wrong) {
			return fmt.Errorf("%s wants %v, and has %+v", m.Name, names, machines)
		}
		return nil
	})
	return machines
}

func poolInControl(m api.Machine) bool { return m.Online && m.Control && m.ControlsUs }

// poolSockets lists the machine's TCP listeners and UDP sockets, but for loopback.
func poolSockets(m *nodetest.Machine) (sockets []string) {
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", m.Daemon().PID(), table))
		for _, line := range strings.Split(string(text), "\n")[1:] {
			if f := strings.Fields(line); len(f) > 3 && (f[3] == "0A" || table[0] == 'u') && !strings.HasPrefix(f[1], "0100007F:") {
				sockets = append(sockets, table+" "+f[1])
			}
		}
	}
	return sockets
}

func TestPairByNameAndStayClosedUntilThen(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	poolAwait(t, mini, nil, "mini")
	if open := poolSockets(mini); open != nil {
		t.Fatalf("a machine that never paired has %v open", open)
	}
	abandoned, stale := mini.OpenPairing()
	if poolSockets(mini) == nil {
		t.Fatal("an open window has no socket")
	}
	mini.Refused(7, "already pairing", "pair")
	abandoned.Kill()
	nodetest.Await(t, "the window to close with its command", func() bool { return poolSockets(mini) == nil })
	laptop.Refused(4, mini.IP()+":7420", "pair", stale)
	laptop.Refused(2, "cut short", "pair", stale[:len(stale)-9])

	opening, _ := mini.OpenPairing()
	lab.ConfirmPairing(opening, laptop.Start("hesperctl", "pair", "mini", "--json"))
	// A listing does not wait long for a member's presence and round trip.
	poolAwait(t, laptop, func(m api.Machine) bool {
		return poolInControl(m) && m.Presence != nil && m.FreeMemory > 0 && (m.Self || m.Path == "direct" && m.RoundTripMS > 0 && m.Paired)
	}, "laptop", "mini")
	lab.Node("stranger").Refused(4, "not open for pairing", "pair", stale)
}

func TestPairDeclinedChangesNothing(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	for _, answers := range [][2]string{{"y\n", "n\n"}, {"n\n", "y\n"}, {"y\n", ""}} {
		opening, invite := mini.OpenPairing()
		sides := []*nodetest.Process{opening, laptop.Start("hesperctl", "pair", invite, "--json")}
		// The yes goes first, as a no may end the other side before it has its answer.
		yes := slices.Index(answers[:], "y\n")
		for _, i := range []int{yes, 1 - yes} {
			sides[i].Input(answers[i])
			sides[i].CloseInput()
		}
		for _, side := range sides {
			if result := side.Wait(); result.Code != 5 || !strings.Contains(result.Stderr, "declined") {
				t.Fatalf("answers %q: %v", answers, result)
			}
		}
	}
	poolAwait(t, laptop, nil, "laptop")
	poolAwait(t, mini, nil, "mini")
}

func TestPairWindowClosesAfterThreeFailures(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	mini, caller, second := lab.Node("mini"), lab.Node("caller"), lab.Node("second")
	opening, invite := mini.OpenPairing()
	for attempt := 1; attempt <= 3; attempt++ {
		calling := caller.Start("hesperctl", "pair", invite, "--json")
		var step api.PairStep
		if opening.ReadJSON(&step); step.PairQuestion == nil {
			t.Fatalf("want a code, have %+v", step)
		}
		second.Refused(7, "another pairing attempt", "pair", invite)
		calling.Kill()
		if attempt < 3 {
			if opening.ReadJSON(&step); step.Failed == "" {
				t.Fatalf("the failure is not shown: %+v", step)
			}
		}
		nodetest.Await(t, "the caller to be free", func() bool { return caller.Try("pair", "hesper-pair-1.e30").Code == 2 && poolSockets(caller) == nil })
	}
	if result := opening.Wait(); result.Code != 5 || !strings.Contains(result.Stderr, "3 failed attempts") {
		t.Fatal(result)
	}
}

func TestPairJoinsTwoPoolsAndSaysSo(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	a, b, c, d := lab.Node("a", "--no-mdns"), lab.Node("b", "--no-mdns"), lab.Node("c", "--no-mdns"), lab.Node("d", "--no-mdns")
	lab.Pair(a, b)
	lab.Pair(c, d)
	b.StopDaemon() // gets the grants later
	opening, invite := a.OpenPairing()
	calling := c.Start("hesperctl", "pair", invite)
	calling.Await("the question", func() bool { return strings.Contains(calling.Stdout(), "[y/N]") })
	var step api.PairStep
	opening.ReadJSON(&step)
	for _, want := range []string{step.Code, "joins two pools", "a, b will control c, d", "History:  copied"} {
		if !strings.Contains(calling.Stdout(), want) {
			t.Errorf("%q is missing from:\n%s", want, calling.Stdout())
		}
	}
	for _, side := range []*nodetest.Process{opening, calling} {
		side.Input("y\n")
	}
	opening.Wait()
	calling.Wait()

	// A fifth machine pairs with one that does not control b yet, but will.
	e := lab.Node("e", "--no-mdns")
	poolAwait(t, d, func(m api.Machine) bool { return m.Name == "b" || poolInControl(m) }, "a", "b", "c", "d")
	lab.Pair(d, e)
	b.StartDaemon()
	for _, m := range []*nodetest.Machine{a, b, c, d, e} {
		poolAwait(t, m, poolInControl, "a", "b", "c", "d", "e")
	}
}

func TestReinstalledMachineIsToldApartAndReplaced(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	old := string(poolAwait(t, laptop, nil, "laptop", "mini")[1].ID)
	mini.StopDaemon()
	if err := os.RemoveAll(mini.StateDir); err != nil {
		t.Fatal(err)
	}
	mini.StartDaemon()
	opening, invite := laptop.OpenPairing()
	lab.ConfirmPairing(opening, mini.Start("hesperctl", "pair", invite, "--json"))
	if names := regexp.MustCompile(`(?m)^mini-\w{4} `).FindAllString(laptop.Ctl("machines"), -1); len(names) != 2 || names[0] == names[1] {
		t.Fatalf("two machines named mini are listed as %q", names)
	}
	laptop.Refused(2, "could be mini-", "machines", "revoke", "mini")
	laptop.Ctl("machines", "revoke", "mini-"+old[:4])
	poolAwait(t, laptop, poolInControl, "laptop", "mini")
	poolAwait(t, mini, poolInControl, "laptop", "mini")

	laptop.Refused(7, "already has", "machines", "rename", "mini", "laptop")
	laptop.Refused(2, "cannot be a machine's name", "machines", "rename", "mini", "a b\x1b")
	laptop.Ctl("machines", "rename", "mini", "studio")
	mini.KillDaemon()
	mini.StartDaemon()
	poolAwait(t, mini, poolInControl, "laptop", "studio")
	poolAwait(t, laptop, poolInControl, "laptop", "studio")
}
