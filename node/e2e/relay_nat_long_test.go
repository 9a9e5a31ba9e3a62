//go:build long

package e2e

import (
	"fmt"
	"testing"

	"hesper/node/nodetest"
)

// homeRouter translates addresses, and lets in only what was asked for.
const homeRouter = `table ip home {
	chain out { type nat hook postrouting priority 100; ip daddr %s.0/24 masquerade; }
	chain in { type filter hook input priority 0; policy drop; }
}`

func TestHolePunchingJoinsTwoHomes(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	internet := lab.Network()
	// libp2p punches holes only between addresses that look public. No packet leaves the lab.
	const public = "11.0.0"
	connect := func(m *nodetest.Machine, host int) {
		m.Run("sh", "-ec", fmt.Sprintf(`set -- $(ip -o address show to %s); ip address add %s.%d/24 dev $2`, m.IP(), public, host))
	}
	relay := lab.Relay(internet)
	connect(relay.Machine, 1)
	var machines []*nodetest.Machine
	for i, name := range []string{"laptop", "mini"} {
		home := lab.Network()
		router, m := lab.Machine(name+"-router", internet), lab.Machine(name, home)
		connect(router, 2+i)
		router.WriteFile("rules", fmt.Sprintf(homeRouter, public))
		router.Run("sh", "-ec", "echo 1 >/proc/sys/net/ipv4/ip_forward; "+nodetest.Tool(t, "nft")+" -f rules")
		m.Run("ip", "route", "add", public+".0/24", "via", router.Join(home))
		m.StartDaemon("--allow-shell")
		machines = append(machines, m)
	}
	laptop, mini := machines[0], machines[1]
	mini.Ctl("relay", "add", relay.Invite("--announce", public+".1"))
	lab.Pair(mini, laptop)
	laptop.AwaitMember("mini", "has a direct path", func(m nodetest.Member) bool { return m.Online && m.Path == "direct" })

	relay.Server.Kill()
	laptop.AwaitScreen(laptop.NewAgent("echo $((6*7))-punched", "--kind", "shell", "--machine", "mini", "--project", mini.Home).ID, "42-punched")
}
