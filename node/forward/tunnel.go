package forward

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"hesper/node/api"
)

// maxConnections keeps one busy forward from using up the streams that
// terminals to the same machine need.
const maxConnections = 128

// tunnel is one forward.
type tunnel struct {
	peers     Peers
	machine   api.MachineID
	port      int
	localPort int

	// stop is nil while the local port is not open. Forwards.mu guards it.
	stop        func()
	connections atomic.Int32
	problem     atomic.Value // string
}

func (t *tunnel) note(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	t.problem.Store(problem)
}

func (t *tunnel) view() api.Forward {
	problem, _ := t.problem.Load().(string)
	return api.Forward{
		Machine: t.peers.Name(t.machine), MachineID: t.machine, Port: t.port, LocalPort: t.localPort,
		URL: fmt.Sprint("http://localhost:", t.localPort), Connections: int(t.connections.Load()), Problem: problem,
	}
}

// listen opens port on this machine's loopback, or any free port for 0.
func (t *tunnel) listen(port int) error {
	listeners, err := listenLoopback(port)
	if err != nil {
		return api.Errorf(api.Exists, "cannot use local port %d: %w", port, err).WithHint("choose another with --local")
	}
	t.localPort = listeners[0].Addr().(*net.TCPAddr).Port
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	slots := make(chan struct{}, maxConnections)
	for _, listener := range listeners {
		running.Go(func() { t.accept(ctx, listener, slots, &running) })
	}
	t.stop = func() {
		cancel()
		for _, listener := range listeners {
			_ = listener.Close()
		}
		running.Wait()
	}
	return nil
}

func listenLoopback(port int) (listeners []*net.TCPListener, err error) {
	// macOS would let this shadow a server that listens on all addresses.
	if conn, err := dialLoopback(context.Background(), port); err == nil {
		_ = conn.Close()
		return nil, syscall.EADDRINUSE
	}
	for _, ip := range loopbacks {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, uint16(port))))
		if err == nil {
			listeners, port = append(listeners, listener), listener.Addr().(*net.TCPAddr).Port
		} else if ip.Is4() { // IPv6 may be switched off
			return nil, err
		}
	}
	return listeners, nil
}

func (t *tunnel) accept(ctx context.Context, listener *net.TCPListener, slots chan struct{}, running *sync.WaitGroup) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for now
			t.note(err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			_ = conn.Close()
			return
		}
		running.Go(func() {
			t.carry(ctx, conn)
			<-slots
		})
	}
}

func (t *tunnel) carry(ctx context.Context, conn *net.TCPConn) {
	t.connections.Add(1)
	defer t.connections.Add(-1)
	stream, err := t.open(ctx)
	if err != nil {
		t.note(err)
		_, _ = conn.SetLinger(0), conn.Close()
		return
	}
	splice(ctx, conn, stream, func() error {
		err := t.awaitVerdict(stream)
		t.note(err)
		return err
	})
}

func (t *tunnel) open(ctx context.Context) (Stream, error) {
	stream, err := t.peers.Open(ctx, t.machine)
	if err != nil {
		return nil, err
	}
	// A refused stream says why when it is read.
	_ = binary.Write(stream, binary.BigEndian, uint16(t.port))
	return stream, nil
}

func (t *tunnel) awaitVerdict(stream Stream) error {
	var answer verdict
	if err := readHeader(stream, &answer); err != nil {
		return err
	}
	return answer.explain(t.peers.Name(t.machine), t.port)
}

// probe makes one empty connection, to learn at once what would go wrong.
func (t *tunnel) probe(ctx context.Context) error {
	stream, err := t.open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return t.awaitVerdict(stream)
}
