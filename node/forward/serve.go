package forward

import (
	"context"
	"net"
)

// Serve connects a stream of [Protocol] to a port of this machine's loopback.
// The caller has checked that the other machine controls this one.
func (f *Forwards) Serve(ctx context.Context, stream Stream) {
	var port uint16
	if readHeader(stream, &port) != nil {
		return
	}
	conn, answer := f.reach(ctx, int(port))
	_, err := stream.Write([]byte{byte(answer)})
	if answer != connected {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = f.settingsChanged.Until(ctx, func() (bool, error) { return !f.allowed(), nil })
		cancel()
	}()
	splice(ctx, conn, stream, func() error { return err })
}

func (f *Forwards) reach(ctx context.Context, port int) (*net.TCPConn, verdict) {
	if !f.allowed() {
		return nil, switchedOff
	}
	// Following a forward would lend this machine's rights on a third one to
	// the caller, and two that point at each other would never end.
	if f.listensOn(port) {
		return nil, chained
	}
	conn, err := dialLoopback(ctx, port)
	if err != nil {
		return nil, noServer
	}
	return conn, connected
}
