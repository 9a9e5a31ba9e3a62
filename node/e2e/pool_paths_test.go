package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

func poolAwaitPath(m, other *nodetest.Machine, path string) {
	m.AwaitMember(other.Name, path, func(member nodetest.Member) bool { return member.Path == path })
}

func TestPoolFollowsAPartitionAndANewNetwork(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)

	heal := lab.Partition(laptop, mini)
	poolAwait(t, laptop, func(m api.Machine) bool {
		return m.Self || !m.Online && !m.LastSeen.IsZero() && strings.Contains(m.Problem, mini.IP()+":7420")
	}, "laptop", "mini")
	laptop.Refused(4, "mini is unreachable", "machines", "rename", "mini", "studio")
	heal()
	laptop.AwaitOnline(mini)

	// Both change address, so only mDNS can bring them together.
	office := lab.Network()
	laptop.Unplug()
	mini.Unplug()
	laptop.AwaitOffline(mini)
	laptop.Join(office)
	mini.Join(office)
	laptop.AwaitOnline(mini)
}

func TestPoolKeepsItsPortAndTakesStaticAddresses(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop", "--no-mdns"), lab.Node("mini", "--no-mdns")
	squatter := mini.Listen(":7420")
	lab.Pair(laptop, mini)
	ports := poolSockets(mini)
	_ = squatter.Close()
	mini.KillDaemon()
	mini.StartDaemon()
	laptop.AwaitOnline(mini)
	if now := poolSockets(mini); !strings.Contains(fmt.Sprint(ports), now[0]) || strings.HasSuffix(now[0], ":1CFC") {
		t.Errorf("listened on %v, and after a restart on %v", ports, now)
	}

	vpn := lab.Network()
	laptop.Unplug()
	mini.Unplug()
	mini.AwaitOffline(laptop)
	mini.Join(vpn)
	address := laptop.Join(vpn)
	mini.WriteFile(mini.ConfigDir+"/settings.json", fmt.Sprintf(`{"staticAddresses": {"laptop": ["no good", %q]}}`, address))
	mini.AwaitOnline(laptop)
	if status := mini.Ctl("status"); !strings.Contains(status, `"no good" is not HOST`) {
		t.Errorf("the bad address is not reported:\n%s", status)
	}
}

func TestPoolMovesBetweenRelayAndDirectPath(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini, _ := lab.PairThroughRelay()
	poolAwaitPath(laptop, mini, "relay")

	home := lab.Network()
	laptop.Join(home)
	mini.Join(home)
	poolAwaitPath(laptop, mini, "direct")
	poolAwaitPath(mini, laptop, "direct")
	laptop.Ctl("machines", "audit", "--on", mini.Name)

	var relays []api.Relay
	for _, m := range []*nodetest.Machine{laptop, mini} {
		nodetest.Await(t, m.Name+" to hold a reservation", func() bool {
			m.JSON(&relays, "relay", "ls")
			return len(relays) == 1 && relays[0].Connected
		})
	}
	laptop.Refused(3, "no such relay", "relay", "rm", "203.0.113.1")
	laptop.Refused(2, "not a relay invite", "relay", "add", "hello")
	laptop.Ctl("relay", "rm")
	nodetest.Await(t, "the other machine to drop the relay", func() bool {
		mini.JSON(&relays, "relay", "ls")
		return len(relays) == 0
	})
}
