package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

func TestControlIsGrantedByEachMachineAndAudited(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini, guest := lab.Node("laptop"), lab.Node("mini"), lab.Node("guest")
	lab.Pair(laptop, mini)
	lab.Pair(laptop, guest, "--no-control")
	guest.AwaitOnline(mini)

	guest.Refused(5, "on mini, run `hesperctl machines allow guest`", "machines", "rename", "mini", "mine")
	guest.Refused(5, "does not control mini", "machines", "allow", "guest", "--on", "mini")
	guest.Refused(5, "paired with mini or controls it", "machines", "revoke", "mini")
	laptop.Ctl("machines", "allow", "guest", "--on", "mini")
	guest.Ctl("machines", "audit", "--on", "mini")
	guest.Refused(5, "does not control laptop", "machines", "audit", "--on", "laptop")
	mini.Ctl("machines", "disallow", "guest")
	guest.Refused(5, "does not control mini", "machines", "audit", "--on", "mini")

	var entries []api.AuditEntry
	mini.JSON(&entries, "machines", "audit")
	var log []string
	for _, e := range entries {
		log = append(log, strings.Join(strings.Fields(e.Machine+" "+e.Action+" "+e.Target+" "+e.Outcome), " "))
	}
	for _, want := range []string{"guest joined the pool ok", "guest machines.rename forbidden", "laptop machines.control allow guest ok", "guest lost control ok"} {
		if !slices.Contains(log, want) {
			t.Errorf("the audit log lacks %q: %q", want, log)
		}
	}
}

func TestRevocationIsFinalAndReachesEveryone(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	stolen, mini, kept, unkept := lab.Node("stolen"), lab.Node("mini"), lab.Node("kept"), lab.Node("unkept")
	for _, m := range []*nodetest.Machine{mini, kept, unkept} {
		lab.Pair(stolen, m)
	}
	for _, m := range []*nodetest.Machine{mini, kept, unkept} {
		poolAwait(t, m, poolInControl, "stolen", "mini", "kept", "unkept")
	}
	survivor := stolen.NewAgent("--kind", "shell", "--scratch")
	mini.AwaitAgent(survivor.ID, "listed", func(nodetest.Agent) bool { return true })
	kept.StopDaemon()
	var result api.Revoked
	mini.JSON(&result, "machines", "revoke", "stolen", "--keep", "kept")
	if !slices.Equal(result.Dropped, []string{"unkept"}) {
		t.Errorf("dropped %q", result.Dropped)
	}
	kept.StartDaemon()
	poolAwait(t, mini, poolInControl, "mini", "kept")
	poolAwait(t, kept, poolInControl, "mini", "kept")
	poolAwait(t, stolen, nil, "stolen")
	poolAwait(t, unkept, func(m api.Machine) bool { return m.Self || strings.Contains(m.Problem, "pair again") }, "unkept", "mini", "kept")
	if status := stolen.Ctl("status"); !strings.Contains(status, "was revoked") {
		t.Errorf("status of the revoked machine:\n%s", status)
	}
	stolen.Refused(5, "--new-key", "pair")
	if agents := mini.Agents(); len(agents) > 0 {
		t.Errorf("a revoked machine's agents are listed: %+v", agents)
	}

	// A newcomer never sees the revoked machine's own statements.
	late := lab.Node("late")
	lab.Pair(kept, late)
	lab.Pair(mini, unkept)
	stolen.Setenv("HESPER_NO_AUTOSTART", "")
	opening, invite := late.OpenPairing()
	lab.ConfirmPairing(opening, stolen.Start("hesperctl", "pair", "--new-key", invite, "--json"))
	for _, m := range poolAwait(t, mini, poolInControl, "mini", "kept", "unkept", "late", "stolen") {
		if m.ID == result.Machine.ID {
			t.Error("the revoked key is back")
		}
	}
	mini.AwaitAgent(survivor.ID, "back, on the same process", func(a nodetest.Agent) bool { return a.Reachable && a.PID == survivor.PID })
}

func TestRestoredMachineCatchesUpAndItsCloneIsRefused(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini, guest := lab.Node("laptop"), lab.Node("mini"), lab.Node("guest")
	lab.Pair(laptop, mini)
	lab.Pair(laptop, guest)
	poolAwait(t, mini, poolInControl, "laptop", "mini", "guest")
	mini.StopDaemon()
	backup := mini.Path("backup")
	mini.Run("cp", "-a", mini.StateDir, backup)
	mini.StartDaemon()
	mini.Ctl("machines", "disallow", "guest")
	mini.Ctl("machines", "rename", "mini", "studio")
	poolAwait(t, laptop, nil, "laptop", "studio", "guest")

	mini.StopDaemon()
	if err := os.RemoveAll(mini.StateDir); err != nil {
		t.Fatal(err)
	}
	mini.Run("cp", "-a", backup, mini.StateDir)
	mini.StartDaemon()
	poolAwait(t, mini, func(m api.Machine) bool { return m.Online && m.ControlsUs == (m.Name != "guest") }, "laptop", "studio", "guest")
	laptop.Ctl("machines", "rename", "studio", "mini")
	poolAwait(t, guest, func(m api.Machine) bool { return m.Online }, "laptop", "mini", "guest")
	laptop.AwaitOnline(mini)

	clone := lab.Machine("clone")
	clone.Setenv("HESPER_MACHINE", "")
	clone.Run("mkdir", "-p", clone.StateDir)
	clone.Run("cp", "-a", backup+"/.", clone.StateDir)
	clone.StartDaemon()
	poolAwait(t, clone, func(m api.Machine) bool { return m.Self || strings.Contains(m.Problem, "has this machine's key") }, "laptop", "mini", "guest")
	laptop.Ctl("machines", "rename", "mini", "original")
	poolAwait(t, mini, nil, "laptop", "original", "guest")
}

func TestPairAndRevokeOnATerminal(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini, box := lab.Node("laptop"), lab.Node("mini"), lab.Node("box")
	lab.Pair(laptop, box)
	terminal := laptop.Terminal(1000, 30, laptop.Home, "hesperctl", "pair")
	terminal.Type("y") // typed before there is a code, so it must not count
	terminal.Press("Enter")
	invite := regexp.MustCompile(`hesper-pair-\S+`).FindString(terminal.Await("hesper-pair-"))
	calling := mini.Start("hesperctl", "pair", invite, "--json")
	var step api.PairStep
	calling.ReadJSON(&step)
	calling.Input("y\n")
	if screen := terminal.Await("[y/N]"); !strings.Contains(screen, step.Code) || calling.Ended() {
		t.Fatalf("want a question about %s:\n%s", step.Code, screen)
	}
	terminal.Type("y")
	terminal.Press("Enter")
	t.Log(terminal.Await("Paired with mini"))
	poolAwait(t, mini, poolInControl, "laptop", "mini", "box")
	t.Log(mini.Ctl("machines"), mini.Ctl("machines", "audit"))

	terminal = mini.Terminal(100, 30, mini.Home, "hesperctl", "machines", "revoke", "laptop")
	terminal.Await("box owes its place")
	terminal.Type("y")
	terminal.Press("Enter")
	terminal.Await("laptop is revoked")
	poolAwait(t, box, poolInControl, "mini", "box")
}
