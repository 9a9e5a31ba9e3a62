package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
)

// relayCapture records the relay's traffic until stop, which returns it.
func relayCapture(t *testing.T, relay *nodetest.Relay, from *nodetest.Machine) (stop func() []byte) {
	t.Helper()
	file := relay.Path("capture.pcap")
	tcpdump := relay.Start(nodetest.Tool(t, "tcpdump"), "-n", "-i", "any", "-Q", "in", "-Z", "root", "-B", "262144", "-U", "-w", file)
	tcpdump.Await("the capture to start", func() bool { return strings.Contains(tcpdump.Stderr(), "listening on") })
	return func() []byte {
		t.Helper()
		// Text sent in clear shows that the capture would hold it, and is complete.
		const control = "this was sent in clear"
		conn, err := from.Dial("udp", relay.IP()+":9")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, control)
		var capture []byte
		nodetest.Await(t, "the clear text in the capture", func() bool {
			capture, _ = os.ReadFile(file)
			return bytes.Contains(capture, []byte(control))
		})
		tcpdump.Signal(syscall.SIGINT)
		if report := tcpdump.Wait().Stderr; !strings.Contains(report, "\n0 packets dropped") {
			t.Fatalf("the capture has gaps: %s", report)
		}
		return capture
	}
}

// A viewer skips screens of a flood, so only part of this crosses the relay.
// The long tests send as much at a pace that skips nothing.
func TestTheRelayCarriesATerminalItCannotRead(t *testing.T) {
	t.Parallel()
	relayStream(t, "yes $typed | head -c 100000000", 100_000)
}

// relayStream watches command repeat a typed secret through a relay, which must
// receive at least size bytes and none of them in clear.
func relayStream(t *testing.T, command string, size int) {
	t.Helper()
	laptop, mini, relay := nodetest.New(t).PairThroughRelay("--allow-shell")
	if _, err := laptop.Dial("tcp", mini.IP()+":9"); !errors.Is(err, syscall.ENETUNREACH) {
		t.Fatalf("laptop has a route to mini: %v", err)
	}
	if path := laptop.AwaitOnline(mini).Path; path != "relay" {
		t.Fatalf("the path is %q", path)
	}
	stop := relayCapture(t, relay, laptop)

	const secret = "for-your-eyes-only"
	id := laptop.NewAgent("echo ready; read typed; "+command+"; echo; echo end-of-$typed; cat",
		"--kind", "shell", "--name", secret, "--machine", "mini", "--project", mini.Home).ID
	term := laptop.Terminal(200, 60, "", "hesperctl", "attach", id)
	term.Await("ready")
	line := strings.Repeat(secret, 8)
	term.Type(line)
	term.Press("Enter")
	term.Await("end-of-" + line)

	capture := stop()
	t.Logf("the relay received %d bytes", len(capture))
	if len(capture) < size || bytes.Contains(capture, []byte(secret)) {
		t.Fatalf("in %d bytes at the relay, the secret is at %d", len(capture), bytes.Index(capture, []byte(secret)))
	}
}

func TestThePoolOutlastsARelayRestartButNotARevocation(t *testing.T) {
	t.Parallel()
	laptop, mini, relay := nodetest.New(t).PairThroughRelay()
	relay.Server.Kill()
	laptop.AwaitOffline(mini)
	relay.Restart()
	mini.AwaitOnline(laptop)

	id := mini.AwaitOnline(laptop).ID
	if members := relay.Run("hesper-relay", "members"); !strings.Contains(members, id) {
		t.Fatalf("the relay does not list %s:\n%s", id, members)
	}
	relay.Run("hesper-relay", "revoke", id)
	mini.AwaitOffline(laptop)
	nodetest.Await(t, "laptop to say why", func() bool { return strings.Contains(laptop.Ctl("relay", "ls"), "revoked") })
}

const relayNginx = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server {
		listen 443 ssl;
		ssl_certificate site.pem;
		ssl_certificate_key site.pem;
		location / {
			proxy_pass http://%s:4768;
			proxy_http_version 1.1;
			proxy_set_header Upgrade $http_upgrade;
			proxy_set_header Connection upgrade;
			proxy_read_timeout 1h;
		}
	}
}`

// relayCertificate returns a self-signed certificate for ips and its key, as PEM.
func relayCertificate(t *testing.T, ips ...string) string {
	t.Helper()
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	for _, ip := range ips {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(ip))
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestPairingThroughAReverseProxyWithTLS(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	cafe, home, backend := lab.Network(), lab.Network(), lab.Network()
	relay, proxy := lab.Relay(backend), lab.Machine("proxy", backend)
	inCafe, atHome := proxy.Join(cafe), proxy.Join(home)
	proxy.WriteFile("site.pem", relayCertificate(t, inCafe, atHome))
	proxy.WriteFile("nginx.conf", fmt.Sprintf(relayNginx, relay.IP()))
	nginx := proxy.Start(nodetest.Tool(t, "nginx"), "-e", "stderr", "-p", proxy.Home, "-c", proxy.Path("nginx.conf"))
	nginx.Await("its port", func() bool { return strings.Contains(proxy.Run("ss", "-Hltn"), ":443") })

	laptop, mini := lab.Machine("laptop", cafe), lab.Machine("mini", home)
	for _, m := range []*nodetest.Machine{laptop, mini} {
		m.Setenv("SSL_CERT_FILE", proxy.Path("site.pem"))
		m.StartDaemon("--allow-shell")
	}
	mini.Ctl("relay", "add", relay.Invite("--announce", "wss://"+inCafe, "--announce", "wss://"+atHome))
	lab.Pair(mini, laptop)
	laptop.AwaitScreen(laptop.NewAgent("echo $((6*7))-via-nginx; cat", "--kind", "shell", "--machine", "mini", "--project", mini.Home).ID, "42-via-nginx")
}
