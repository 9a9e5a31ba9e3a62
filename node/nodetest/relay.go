package nodetest

import "fmt"

// Relay is a machine that runs hesper-relay.
type Relay struct {
	*Machine
	// Server is the process that was started last.
	Server *Process
	flags  []string
}

// Relay returns a running relay on the given networks, or on the LAN.
func (l *Lab) Relay(networks ...*Network) *Relay {
	l.t.Helper()
	r := &Relay{Machine: l.Machine("relay", networks...)}
	r.Setenv("HESPER_RELAY_STATE_DIR", r.Path("relay"))
	r.Setenv("HESPER_RELAY_STATUS", fmt.Sprint("127.0.0.1:", r.FreePort()))
	if r.ns == nil {
		r.flags = []string{"--listen", fmt.Sprint("/ip4/127.0.0.1/tcp/", r.FreePort())}
	}
	r.Restart()
	return r
}

// Restart kills the relay if it runs, starts it, and waits until it is healthy.
func (r *Relay) Restart() {
	r.t.Helper()
	if r.Server != nil {
		r.Server.Kill()
	}
	r.Server = r.Start("hesper-relay", append([]string{"serve"}, r.flags...)...)
	r.Server.Await("health", func() bool { return r.Exec(r.Command("hesper-relay", "health")).Code == 0 })
}

// Invite returns a new invite for "hesperctl relay add".
func (r *Relay) Invite(flags ...string) string {
	r.t.Helper()
	return r.Run("hesper-relay", append([]string{"invite"}, flags...)...)
}

// PairThroughRelay returns two paired nodes on networks with no route between
// them, and the relay that is on both. flags go to both daemons.
func (l *Lab) PairThroughRelay(flags ...string) (laptop, mini *Machine, relay *Relay) {
	l.t.Helper()
	cafe, home := l.Network(), l.Network()
	relay = l.Relay(cafe, home)
	laptop, mini = l.Machine("laptop", cafe), l.Machine("mini", home)
	laptop.StartDaemon(flags...)
	mini.StartDaemon(flags...)
	mini.Ctl("relay", "add", relay.Invite())
	l.Pair(mini, laptop)
	return laptop, mini, relay
}
