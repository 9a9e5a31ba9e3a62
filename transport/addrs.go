package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// DefaultPort is the TCP port a machine listens on unless it is taken.
const DefaultPort = 7420

// maxAddrs bounds each list of addresses taken from another machine.
const maxAddrs = 16

// listen binds the configured addresses. IPv6 is optional by default.
func (h *Host) listen() error {
	port := h.cfg.Port
	wanted := h.cfg.Listen
	if len(wanted) == 0 {
		wanted = []string{"/ip4/0.0.0.0/tcp/0", "/ip6/::/tcp/0"}
		if port == 0 {
			port = DefaultPort
		}
	}
	for i, text := range wanted {
		addr, err := ma.NewMultiaddr(text)
		if err != nil {
			return fmt.Errorf("listen address: %w", err)
		}
		if addr, err = claimPort(addr, port); err == nil {
			err = h.p2p.Network().Listen(addr)
		}
		if err != nil && (i == 0 || len(h.cfg.Listen) > 0) {
			return fmt.Errorf("listen on %s: %w", text, err)
		}
		port = h.Port()
	}
	return nil
}

// claimPort puts the preferred port in place of port 0 if it is free, and
// refuses a fixed port that is taken. libp2p binds with SO_REUSEPORT for hole
// punching, so it would silently share the port with another daemon.
func claimPort(addr ma.Multiaddr, preferred int) (ma.Multiaddr, error) {
	if len(addr) < 2 || addr[1].Code() != ma.P_TCP {
		return nil, errors.New("not a TCP or WebSocket address")
	}
	free := func(addr ma.Multiaddr) error {
		l, err := manet.Listen(addr[:2])
		if err != nil {
			return err
		}
		return l.Close()
	}
	if addr[1].Value() != "0" {
		return addr, free(addr)
	}
	port, err := ma.NewComponent("tcp", strconv.Itoa(preferred))
	if err != nil {
		return nil, err
	}
	candidate := slices.Clone(addr)
	candidate[1] = *port
	if free(candidate) == nil {
		return candidate, nil
	}
	return addr, nil
}

// Port is the first TCP port this machine listens on.
func (h *Host) Port() int {
	ports := []int{}
	for _, addr := range h.p2p.Network().ListenAddresses() {
		if text, err := addr.ValueForProtocol(ma.P_TCP); err == nil {
			port, _ := strconv.Atoi(text)
			ports = append(ports, port)
		}
	}
	if len(ports) == 0 {
		return 0
	}
	return slices.Min(ports)
}

// Addrs lists where this machine listens right now, IPv4 first. Loopback is
// left out unless there is nothing else. libp2p's own list is a minute behind
// the interfaces.
func (h *Host) Addrs() []string {
	ips, _ := manet.InterfaceMultiaddrs()
	var outer, loopback []string
	for _, listening := range h.p2p.Network().ListenAddresses() {
		if isRelayed(listening) {
			continue
		}
		resolved, _ := manet.ResolveUnspecifiedAddress(listening, ips)
		for _, addr := range resolved {
			if manet.IsIPLoopback(addr) {
				loopback = append(loopback, addr.String())
			} else if !manet.IsIP6LinkLocal(addr) {
				outer = append(outer, addr.String())
			}
		}
	}
	if len(outer) == 0 {
		outer = loopback
	}
	slices.Sort(outer)
	return outer[:min(len(outer), maxAddrs)]
}

// ParseAddr reads an address as a person writes it (a host name, an IP
// address, either with a port, or a multiaddr) and returns a multiaddr.
func ParseAddr(text string, defaultPort int) (string, error) {
	spelled := text
	if !strings.HasPrefix(text, "/") {
		name, port, err := net.SplitHostPort(text)
		if err != nil {
			name, port = strings.Trim(text, "[]"), strconv.Itoa(defaultPort)
		}
		family := "dns"
		if ip, err := netip.ParseAddr(name); err == nil && ip.Is4() {
			family = "ip4"
		} else if strings.Contains(name, ":") {
			family = "ip6"
		}
		spelled = "/" + family + "/" + name + "/tcp/" + port
	}
	addrs := parseAddrs([]string{spelled})
	if len(addrs) == 0 || strings.ContainsAny(text, " \t\r\n") {
		return "", fmt.Errorf("%q is not HOST, HOST:PORT or a TCP multiaddr", text)
	}
	return addrs[0].String(), nil
}

// parseAddrs keeps the well-formed direct TCP and WebSocket addresses.
func parseAddrs(texts []string) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, text := range texts {
		addr, err := ma.NewMultiaddr(text)
		if err == nil && len(addr) >= 2 && addr[1].Code() == ma.P_TCP && !isRelayed(addr) && printable(text) == text {
			addrs = append(addrs, addr)
		}
	}
	return addrs[:min(len(addrs), 3*maxAddrs)]
}

// describeAddrs names addresses as HOST:PORT for an error message.
func describeAddrs(addrs []ma.Multiaddr) string {
	var names []string
	for _, addr := range addrs {
		name := "the relay"
		if !isRelayed(addr) {
			name = net.JoinHostPort(addr[0].Value(), addr[1].Value())
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func isRelayed(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}
