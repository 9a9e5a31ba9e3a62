package transport

import (
	"context"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	manet "github.com/multiformats/go-multiaddr/net"

	"hesper/pty/rawio"
)

// newRawTCP is libp2p's TCP transport with the reads and writes of rawio, which
// spare each keystroke a thread's wake-up in both daemons.
func newRawTCP(u transport.Upgrader, resources network.ResourceManager) (*tcp.TcpTransport, error) {
	return tcp.NewTCPTransport(rawUpgrader{u}, resources, nil, tcp.WithConnectionTimeout(connectTimeout))
}

type rawUpgrader struct{ transport.Upgrader }

func (u rawUpgrader) Upgrade(ctx context.Context, t transport.Transport, conn manet.Conn, dir network.Direction, p peer.ID, scope network.ConnManagementScope) (transport.CapableConn, error) {
	return u.Upgrader.Upgrade(ctx, t, withRawIO(conn), dir, p, scope)
}

func (u rawUpgrader) UpgradeGatedMaListener(t transport.Transport, l transport.GatedMaListener) transport.Listener {
	return u.Upgrader.UpgradeGatedMaListener(t, rawListener{l})
}

type rawListener struct{ transport.GatedMaListener }

func (l rawListener) Accept() (manet.Conn, network.ConnManagementScope, error) {
	conn, scope, err := l.GatedMaListener.Accept()
	return withRawIO(conn), scope, err
}

type rawConn struct {
	manet.Conn
	raw *rawio.Conn
}

func withRawIO(conn manet.Conn) manet.Conn {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := rawio.New(socket); err == nil {
			return rawConn{conn, raw}
		}
	}
	return conn
}

func (c rawConn) Read(p []byte) (int, error)  { return c.raw.Read(p) }
func (c rawConn) Write(p []byte) (int, error) { return c.raw.Write(p) }
