package main

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"time"

	"github.com/creack/pty"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/attach"
	"hesper/pty/sock"
)

var distantLink = nodetest.Link{Delay: 20 * time.Millisecond, Mbit: 50}

var _ = register("distance", `
	Two machines meet only through the relay, and the viewer's link to it has a 40 ms round trip and 50 Mbit/s.
	Echo is timed as in the echo benchmark, and the link's own round trip with one byte over TCP across the same link.
	The transfer is "attach-file" with 45 MB of random bytes, timed from the command's start to its end.
	An attach is timed from lending a terminal to the daemon until the screen's last row is read from it; a new process takes longer.`,
	func(b *bench) {
		laptop, mini, relay := nodetest.New(b).PairThroughRelay("--allow-shell")
		// A connection from before the link was slow would remember its old round
		// trip, and BBR would hold it to a trickle for ten seconds.
		laptop.KillDaemon()
		laptop.Slow(distantLink)
		laptop.StartDaemon()
		laptop.AwaitOnline(mini)
		roundTrip := b.roundTrips(laptop, relay.Machine)
		p := b.hesper(laptop, mini, b.child("echo"))

		var link, echoes []time.Duration
		for range b.count(20, 3) {
			echoes = append(echoes, p.echoes(10, 2*time.Millisecond)...)
			for range 10 {
				link = append(link, roundTrip())
			}
		}
		against := func(what string, times []time.Duration, allowance float64) {
			b.report(row{
				what: what, unit: "ms", ours: millis(median(times)),
				peer: "the link's round trip", theirs: millis(median(link)), target: atMostAbove(allowance),
			})
		}
		against("Echo through the relay, p50", echoes, 1.5)

		mini.WriteFile("screen", string(tuiOutput(100_000))+"\x1b[60;1H"+readyMark)
		shown := b.shellAgent(mini, []string{"sh", "-c", "cat screen; exec cat >/dev/null"})
		laptop.AwaitAgent(shown.ID, "listed", func(nodetest.Agent) bool { return true })
		laptop.AwaitScreen(shown.ID, readyMark)
		var attaches []time.Duration
		for range b.count(30, 5) {
			attaches = append(attaches, b.timeAttach(laptop, shown.ID))
		}
		against("Attach to the first full screen, p50", attaches, 5)

		file := make([]byte, b.count(45e6, 20e6))
		_, _ = rand.Read(file)
		b.check(os.WriteFile(laptop.Path("large"), file, 0o600))
		start := time.Now()
		transfer := laptop.Start("hesperctl", "attach-file", shown.ID, "large")
		for echoes = nil; !transfer.Ended(); {
			echoes = append(echoes, p.echoes(1, 2*time.Millisecond)...)
		}
		mbit := 8 * float64(len(file)) / 1e6 / time.Since(start).Seconds()
		if result := transfer.Wait(); result.Code != 0 {
			b.Fatalf("%v", result)
		}
		against("Echo during a transfer, p50", echoes, 10)
		b.report(row{what: "That transfer", unit: "Mbit/s", ours: mbit, peer: "the link", theirs: distantLink.Mbit, target: atLeastTimes(0.8)})
	})

// roundTrips returns a function that times one byte to a machine and back.
func (b *bench) roundTrips(from, to *nodetest.Machine) func() time.Duration {
	listener := to.Listen(net.JoinHostPort(to.IP(), "0"))
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	conn, err := from.Dial("tcp", listener.Addr().String())
	b.check(err)
	b.Cleanup(func() { conn.Close() })
	return func() time.Duration {
		one, start := make([]byte, 1), time.Now()
		_, err := conn.Write(one)
		b.check(err)
		_, err = conn.Read(one)
		b.check(err)
		return time.Since(start)
	}
}

func (b *bench) timeAttach(m *nodetest.Machine, id string) time.Duration {
	master, tty, err := pty.Open()
	b.check(err)
	defer master.Close()
	defer tty.Close()
	b.check(pty.Setsize(master, &pty.Winsize{Cols: probeCols, Rows: probeRows}))
	console, err := attach.OpenConsole(tty, tty)
	b.check(err)
	defer console.Close()
	p := b.watch("an attach", master)

	ctx, detach := context.WithCancel(context.Background())
	defer detach()
	start, ended := time.Now(), make(chan error)
	conn, err := sock.Dial(api.Paths{State: m.StateDir}.TermSocket())
	b.check(err)
	go func() {
		_, err := console.Lend(ctx, conn, attach.Hello{Agent: id})
		ended <- err
	}()
	p.await(readyMark)
	took := time.Since(start)
	detach()
	b.check(<-ended)
	p.pause(100 * time.Millisecond)
	return took
}
