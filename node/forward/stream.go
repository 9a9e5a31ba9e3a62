package forward

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"hesper/node/api"
)

// Protocol carries one TCP connection. The caller sends the port as two
// big-endian bytes, the other side answers with one verdict byte, and the rest
// is the connection's data. The caller does not wait for the verdict before it
// sends data, so a connection costs no extra round trip.
const Protocol = "/hesper/forward/1"

// Stream is a stream to a member of the pool.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	Reset() error
	SetReadDeadline(time.Time) error
}

type verdict byte

const (
	connected verdict = iota
	switchedOff
	noServer
	chained
)

func (v verdict) explain(machine string, port int) error {
	switch v {
	case connected:
		return nil
	case switchedOff:
		return api.Errorf(api.Forbidden, "%s does not allow port forwards", machine).
			WithHint("on %s, run `hesperctl setup --allow-shell` or set \"allowShell\": true in settings.json", machine)
	case noServer:
		return api.Errorf(api.NotFound, "nothing listens on port %d of %s", port, machine)
	case chained:
		return api.Errorf(api.Forbidden, "port %d of %s is itself a forward", port, machine).
			WithHint("forward from the machine that runs the server")
	default:
		return fmt.Errorf("%s gave the unknown answer %d; update Hesper here", machine, v)
	}
}

const headerTimeout = 15 * time.Second

func readHeader(stream Stream, into any) error {
	_ = stream.SetReadDeadline(time.Now().Add(headerTimeout))
	defer func() { _ = stream.SetReadDeadline(time.Time{}) }()
	return binary.Read(stream, binary.BigEndian, into)
}

// loopbacks has both families: dev servers often bind only one of them, and
// browsers differ in which they try first.
var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

func dialLoopback(ctx context.Context, port int) (conn *net.TCPConn, err error) {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	for _, ip := range loopbacks {
		if conn, err = dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(ip, uint16(port))); err == nil {
			break
		}
	}
	return conn, err
}

// splice copies both ways until both have ended, ctx ends or either side
// fails. ready runs before anything is read from the stream.
func splice(ctx context.Context, conn *net.TCPConn, stream Stream, ready func() error) {
	// A failure must arrive as a reset: a clean end would pass a cut-off
	// download for a whole one.
	abort := func() {
		_ = conn.SetLinger(0)
		_ = conn.Close()
		_ = stream.Reset()
	}
	defer context.AfterFunc(ctx, abort)()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if pour(stream, conn) != nil {
			abort()
		}
	}()
	if ready() != nil || pour(conn, stream) != nil {
		abort()
	}
	<-sent
	_, _ = conn.Close(), stream.Close()
}

func pour(to interface {
	io.Writer
	CloseWrite() error
}, from io.Reader) error {
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.CloseWrite()
}
