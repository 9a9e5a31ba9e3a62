package nodetest

import (
	"fmt"
	"net"
	"strings"
	"sync"
)

// Network is one Ethernet segment. Nothing routes between networks: machines
// on two of them meet only through a program on a machine that is on both.
type Network struct {
	bridge string
	subnet int
}

// Network returns a new, empty network. It skips unless [Isolated].
func (l *Lab) Network() *Network {
	l.t.Helper()
	NeedNamespaces(l.t)
	subnet := l.next()
	n := &Network{bridge: fmt.Sprint("net", subnet), subnet: subnet}
	l.ip(l.fabric, "link add name %s up type bridge mcast_snooping 0", n.bridge)
	return n
}

// LAN returns the network that machines are on by default.
func (l *Lab) LAN() *Network {
	l.t.Helper()
	NeedNamespaces(l.t)
	return l.lan
}

// port is a machine's cable to a network. Its name is that of both ends.
type port struct {
	network *Network
	name    string
	ip      string
}

// Join plugs the machine into n and returns its new address there.
func (m *Machine) Join(n *Network) string {
	m.t.Helper()
	host := m.lab.next()
	p := port{n, fmt.Sprintf("m%d-%d", m.number, host), fmt.Sprintf("10.%d.%d.%d", n.subnet, host/250, host%250+1)}
	m.lab.ip(m.lab.fabric, "link add name %[1]s up master %[2]s type veth peer name %[1]s netns %[3]s", p.name, n.bridge, m.ns.path())
	m.lab.ip(m.ns, "link set dev %[1]s addrgenmode none\naddress add %[2]s/16 dev %[1]s\nlink set dev %[1]s up\nroute append 224.0.0.0/4 dev %[1]s", p.name, p.ip)
	m.ports = append(m.ports, p)
	return p.ip
}

// Unplug takes the machine off every network; its interfaces vanish. With
// [Machine.Join] afterwards, it is a laptop that changes Wi-Fi.
func (m *Machine) Unplug() {
	m.t.Helper()
	NeedNamespaces(m.t)
	for _, p := range m.ports {
		m.lab.ip(m.ns, "link delete dev %s", p.name)
	}
	m.ports = nil
}

// IP returns the address at which others reach the machine on its first network.
func (m *Machine) IP() string {
	if len(m.ports) == 0 {
		return "127.0.0.1"
	}
	return m.ports[0].ip
}

// Partition silently drops all traffic between a and b until heal is called.
// Each still reaches every other machine.
func (l *Lab) Partition(a, b *Machine) (heal func()) {
	l.t.Helper()
	return l.drop(a.portPattern(), b.portPattern())
}

// Isolate silently drops all of m's traffic until heal is called.
func (l *Lab) Isolate(m *Machine) (heal func()) {
	l.t.Helper()
	return l.drop(m.portPattern(), "")
}

func (m *Machine) portPattern() string { return fmt.Sprintf("m%d-*", m.number) }

// drop cuts the ports that match a from those that match b, or from all others.
func (l *Lab) drop(a, b string) (heal func()) {
	l.t.Helper()
	NeedNamespaces(l.t)
	nft, table := Tool(l.t, "nft"), fmt.Sprint("cut", l.next())
	rules := fmt.Sprintf("iifname %[1]q oifname %[2]q drop; iifname %[2]q oifname %[1]q drop;", a, b)
	if b == "" {
		rules = fmt.Sprintf("iifname %[1]q drop; oifname %[1]q drop;", a)
	}
	// ARP still passes, so that healing is not delayed by the kernel's retries.
	must(l.t, l.fabric.script(fmt.Sprintf(
		"table bridge %s {\nchain forward { type filter hook forward priority 0; ether type arp accept; %s }\n}", table, rules), nft, "-f", "-"))
	return sync.OnceFunc(func() { must(l.t, l.fabric.script("delete table bridge "+table, nft, "-f", "-")) })
}

// Do calls f on a thread inside the machine's network. Sockets that f itself
// opens, and processes that it starts, belong to that network for good;
// goroutines that it starts do not.
func (m *Machine) Do(f func() error) error {
	if m.ns == nil {
		return f()
	}
	return m.ns.do(f)
}

// Dial connects from the machine to a numeric address. It fits
// http.Transport.Dial.
func (m *Machine) Dial(network, address string) (conn net.Conn, err error) {
	err = m.Do(func() error {
		conn, err = net.DialTimeout(network, address, Patience)
		return err
	})
	return conn, err
}

// Listen opens a TCP port on the machine until the test ends.
func (m *Machine) Listen(address string) (listener net.Listener) {
	m.t.Helper()
	must(m.t, m.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	m.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// FreePort returns a TCP port that nothing on the machine listens on.
func (m *Machine) FreePort() int {
	m.t.Helper()
	listener := m.Listen("127.0.0.1:0")
	must(m.t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// ip runs commands of the ip program, one a line, in ns.
func (l *Lab) ip(ns *namespace, format string, args ...any) {
	l.t.Helper()
	must(l.t, ns.script(fmt.Sprintf(format, args...), "ip", "-batch", "-"))
}

func (ns *namespace) script(input, program string, args ...string) error {
	cmd := ns.command(program, args...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if _, err := output(cmd); err != nil {
		return fmt.Errorf("%w\nits input: %s", err, input)
	}
	return nil
}
