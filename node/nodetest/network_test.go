package nodetest

import (
	"io"
	"net"
	"testing"
	"time"
)

// reaches sends a datagram and reports whether it arrives within wait.
func reaches(t *testing.T, from, to *Machine, wait time.Duration) bool {
	t.Helper()
	var server net.PacketConn
	must(t, to.Do(func() (err error) {
		server, err = net.ListenPacket("udp", to.IP()+":0")
		return err
	}))
	defer server.Close()
	client, err := from.Dial("udp", server.LocalAddr().String())
	if err != nil {
		return false
	}
	defer client.Close()
	_, err = client.Write([]byte("?"))
	must(t, err)
	must(t, server.SetReadDeadline(time.Now().Add(wait)))
	_, _, err = server.ReadFrom(make([]byte, 1))
	return err == nil
}

func expectReach(t *testing.T, from, to *Machine, want bool) {
	t.Helper()
	wait := 100 * time.Millisecond
	if want {
		wait = Patience
	}
	if got := reaches(t, from, to, wait); got != want {
		t.Fatalf("%s reaches %s: %v, want %v", from.Name, to.Name, got, want)
	}
}

func TestPartitionCutsOnlyItsPair(t *testing.T) {
	t.Parallel()
	NeedNamespaces(t)
	lab := New(t)
	a, b, c := lab.Machine("a"), lab.Machine("b"), lab.Machine("c")
	b.Slow(Link{Delay: time.Millisecond})
	heal := lab.Partition(a, b)
	expectReach(t, a, b, false)
	expectReach(t, b, a, false)
	expectReach(t, c, b, true)
	heal()
	expectReach(t, a, b, true)
	heal = lab.Isolate(c)
	expectReach(t, a, c, false)
	expectReach(t, c, b, false)
	heal()
	expectReach(t, a, c, true)
}

func TestNetworksAreApartUntilAMachineMoves(t *testing.T) {
	t.Parallel()
	lab := New(t)
	home, away := lab.Machine("home"), lab.Machine("away", lab.Network())
	expectReach(t, away, home, false)
	away.Unplug()
	away.Join(lab.LAN())
	expectReach(t, away, home, true)
}

// Only lower bounds are checked: load can make a link slower, never faster.
func TestSlowLinkDelaysAndLimits(t *testing.T) {
	t.Parallel()
	NeedNamespaces(t)
	lab := New(t)
	a, b := lab.Machine("a"), lab.Machine("b")
	a.Slow(Link{Delay: 20 * time.Millisecond, Mbit: 10})
	listener := b.Listen(b.IP() + ":80")
	const size = 500_000 // 400 ms at 10 Mbit
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write(make([]byte, size))
			_ = conn.Close()
		}
	}()
	start := time.Now()
	conn, err := a.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	connected := time.Since(start)
	got, err := io.Copy(io.Discard, conn)
	if total := time.Since(start); err != nil || got != size || connected < 40*time.Millisecond || total < 440*time.Millisecond {
		t.Fatalf("connected in %v, read %d bytes in %v: %v", connected, got, total, err)
	}
}
