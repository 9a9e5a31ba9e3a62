package relayd

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"hesper/transport/admission"
)

const defaultPort = "4767"

// DefaultListen is TCP on one port, and WebSocket for a reverse proxy on the next.
var DefaultListen = []string{
	"/ip4/0.0.0.0/tcp/" + defaultPort, "/ip6/::/tcp/" + defaultPort,
	"/ip4/0.0.0.0/tcp/4768/ws", "/ip6/::/tcp/4768/ws",
}

// parseAnnounced turns addresses as people write them into multiaddresses.
// port completes a bare host.
func parseAnnounced(texts []string, port string) (addrs []string, err error) {
	for _, text := range texts {
		addr, err := admission.ParseAddr(toMultiaddr(strings.TrimSpace(text), port))
		if err != nil || manet.IsIPUnspecified(addr) {
			return nil, fmt.Errorf("cannot announce %q: write a host, HOST:PORT, wss://HOST or a TCP or WebSocket multiaddress that machines can reach", text)
		}
		addrs = append(addrs, addr.String())
	}
	return addrs, nil
}

// toMultiaddr returns "" for text in none of the known forms.
func toMultiaddr(text, port string) string {
	if strings.HasPrefix(text, "/") {
		return text
	}
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return ""
	}
	family, suffix := "dns", ""
	switch u.Scheme {
	case "tcp":
	case "ws", "http":
		port, suffix = "80", "/ws"
	case "wss", "https":
		port, suffix = "443", "/wss"
	default:
		return ""
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		family = "ip6"
		if ip.Is4() {
			family = "ip4"
		}
	}
	return fmt.Sprintf("/%s/%s/tcp/%s%s", family, u.Hostname(), cmp.Or(u.Port(), port), suffix)
}

// tcpPort returns the port of the first address that is plain TCP.
func tcpPort(addrs []string) string {
	for _, addr := range addrs {
		if _, port, ok := strings.Cut(addr, "/tcp/"); ok && !strings.Contains(port, "/") {
			return port
		}
	}
	return defaultPort
}

// reachable picks from the interfaces' addresses those worth an invite: the
// ones that other machines can dial, or else the loopback ones.
func reachable(addrs []ma.Multiaddr) []string {
	var outward, loopback []string
	for _, addr := range addrs {
		if manet.IsIPLoopback(addr) {
			loopback = append(loopback, addr.String())
		} else if !manet.IsIP6LinkLocal(addr) {
			outward = append(outward, addr.String())
		}
	}
	if len(outward) == 0 {
		outward = loopback
	}
	slices.Sort(outward)
	return outward
}
