package e2e

import (
	"runtime"
	"testing"

	"hesper/node/nodetest"
)

func TestWorkHoldsOffSleepUntilTheDaemonDies(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		nodetest.Skip(t, "stands in for systemd-inhibit, which only Linux uses")
	}
	m := nodetest.New(t).Machine("mini")
	m.WriteFile(".local/bin/systemd-inhibit", "#!/bin/sh\necho \"held $1\" >~/inhibitor\nshift 3\n\"$@\"\necho released >~/inhibitor\n")
	m.InstallAgents()
	m.StartDaemon()
	m.AwaitState(m.NewAgent("@stall", "--kind", "claude", "--project", m.Project("app")).ID, "working")
	m.AwaitFile("inhibitor", "held --what=idle:sleep")
	m.KillDaemon()
	m.AwaitFile("inhibitor", "released")
	m.StartDaemon()
	m.AwaitFile("inhibitor", "held")
}
