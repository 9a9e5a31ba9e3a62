package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
)

var _ = register("state-change", `
	A program in an agent's terminal reports a new state (OSC 7501) on a machine 20 ms away. The time runs from
	telling it to until a subscriber of the other machine's daemon has the change. Between changes, one byte is sent
	over plain TCP the same way.`,
	func(b *bench) {
		laptop, mini := b.slowPair()
		cue := mini.Path("cue")
		b.check(syscall.Mkfifo(cue, 0o600))
		profiles, _ := json.Marshal(map[string]any{"reporter": map[string]any{"kind": "codex", "argv": b.child("report-states", cue)}})
		mini.WriteFile(mini.ConfigDir+"/profiles.json", string(profiles))
		id := mini.NewAgent("--profile", "reporter", "--project", mini.Project("app")).ID
		cues, err := os.OpenFile(cue, os.O_WRONLY, 0)
		b.check(err)
		defer cues.Close()
		events := follow(b, laptop, api.AgentsEvents)
		near, far := b.rawConnection(mini, laptop)

		var ours, raw []time.Duration
		for i := range b.count(300, 40) {
			state, start := []api.State{api.Working, api.Done}[i%2], time.Now()
			_, err := fmt.Fprintf(cues, "\x1b]7501;state=%s\x1b\\", state)
			b.check(err)
			ours = append(ours, events.await(func(e api.AgentEvent) bool {
				return e.Agent != nil && string(e.Agent.ID) == id && e.Agent.State == state
			}).Sub(start))
			raw = append(raw, b.oneWay(near, far))
		}
		b.report(row{
			what: "State change to another machine's subscriber, p50", unit: "ms", ours: millis(median(ours)),
			peer: "one byte over TCP", theirs: millis(median(raw)), target: atMostAbove(2),
		})
	})

var _ = registerChild("report-states", func(args []string) error {
	cues, err := os.Open(args[0])
	if err == nil {
		_, err = io.Copy(struct{ io.Writer }{os.Stdout}, cues)
	}
	return err
})

var _ = register("transfer", `
	"hesperctl attach-file" sends random bytes straight to a machine on a 50 Mbit link with a 40 ms round trip and a
	200 ms buffer. Meanwhile the link's queue is timed with one byte over plain TCP, which waits in it just as a
	keystroke does. The peer sends the same bytes over plain TCP, as scp would.`,
	func(b *bench) {
		laptop, mini := b.slowPair("--allow-shell")
		id := mini.NewAgent("--kind", "shell", "--scratch").ID
		laptop.AwaitAgent(id, "known", func(nodetest.Agent) bool { return true })
		data := make([]byte, b.count(48_000_000, 24_000_000))
		_, _ = rand.Read(data)
		laptop.WriteFile("file", string(data))
		near, far := b.rawConnection(laptop, mini)
		during := func(finished func() bool) (delay, mbit float64) {
			var delays []time.Duration
			start := time.Now()
			for !finished() {
				delays = append(delays, b.oneWay(near, far))
			}
			return millis(median(delays) - distantLink.Delay), float64(len(data)) * 8 / micros(time.Since(start))
		}

		sending := laptop.Start("hesperctl", "attach-file", id, "file")
		delay, rate := during(sending.Ended)
		if result := sending.Wait(); result.Code != 0 {
			b.Fatalf("%v", result)
		}
		from, to := b.rawConnection(laptop, mini)
		copied, done := context.WithCancel(context.Background())
		go func() { _, _ = from.Write(data) }()
		go func() { _, _ = io.CopyN(io.Discard, to, int64(len(data))); done() }()
		rawDelay, rawRate := during(func() bool { return copied.Err() != nil })

		b.report(row{what: "Delay added by a transfer, p50", unit: "ms", ours: delay, peer: "plain TCP", theirs: rawDelay, target: atMost(10)})
		b.report(row{what: "Rate of the transfer", unit: "Mbit/s", ours: rate, peer: "the link", theirs: distantLink.Mbit, target: atLeastTimes(0.8)})
		b.report(row{what: "The same", unit: "Mbit/s", ours: rate, peer: "plain TCP", theirs: rawRate})
	})

var _ = register("recovery", `
	The time from an event in the network until a subscriber of the daemon sees the other machine go or come back,
	worst of several rounds. A partition drops packets silently, so neither machine is told when it ends.`,
	func(b *bench) {
		lab := nodetest.New(b)
		nodetest.NeedNamespaces(b)
		laptop, mini := lab.Node("laptop"), lab.Node("mini")
		lab.Pair(laptop, mini)
		away, _, relay := nodetest.New(b).PairThroughRelay()
		direct, relayed := follow(b, laptop, api.MachinesWatch), follow(b, away, api.MachinesWatch)
		online := func(machines []api.Machine) bool { return machines[1].Online }
		offline := func(machines []api.Machine) bool { return !online(machines) }
		var noticed, healed, roamed, woke, restarted time.Duration
		worst := func(longest *time.Duration, events *feed[[]api.Machine], want func([]api.Machine) bool) {
			start := time.Now()
			*longest = max(*longest, events.await(want).Sub(start))
		}
		for round := range b.count(6, 2) {
			heal := lab.Partition(laptop, mini)
			worst(&noticed, direct, offline)
			time.Sleep(time.Duration(round+1) * 430 * time.Millisecond) // to meet every phase of redialling
			heal()
			worst(&healed, direct, online)

			laptop.Unplug()
			direct.await(offline)
			laptop.Join(lab.LAN())
			worst(&roamed, direct, online)

			laptop.Daemon().Signal(syscall.SIGSTOP)
			mini.AwaitOffline(laptop)
			laptop.Daemon().Signal(syscall.SIGCONT)
			start := time.Now()
			direct.await(offline)
			woke = max(woke, direct.await(online).Sub(start))

			relay.Restart()
			start = time.Now()
			relayed.await(offline)
			restarted = max(restarted, relayed.await(online).Sub(start))
		}
		b.report(row{what: "Dead link noticed", unit: "s", ours: noticed.Seconds(), target: atMost(6)})
		b.report(row{what: "Back after a partition", unit: "s", ours: healed.Seconds(), target: atMost(2)})
		b.report(row{what: "Back under a new address", unit: "s", ours: roamed.Seconds(), target: atMost(2)})
		b.report(row{what: "Back after the daemon was frozen", unit: "s", ours: woke.Seconds(), target: atMost(2)})
		b.report(row{what: "Back after a relay restart", unit: "s", ours: restarted.Seconds(), target: atMost(2)})
	})

func (b *bench) slowPair(flags ...string) (laptop, mini *nodetest.Machine) {
	lab := nodetest.New(b)
	laptop, mini = lab.Machine("laptop"), lab.Machine("mini")
	laptop.Slow(distantLink)
	laptop.StartDaemon(flags...)
	mini.StartDaemon(flags...)
	lab.Pair(laptop, mini)
	return laptop, mini
}

// rawConnection returns both ends of a TCP connection between two machines.
func (b *bench) rawConnection(from, to *nodetest.Machine) (near, far net.Conn) {
	listener := to.Listen(to.IP() + ":0")
	near, err := from.Dial("tcp", listener.Addr().String())
	b.check(err)
	far, err = listener.Accept()
	b.check(err)
	b.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func (b *bench) oneWay(near, far net.Conn) time.Duration {
	one, start := []byte{0}, time.Now()
	_, err := near.Write(one)
	b.check(err)
	_, err = far.Read(one)
	b.check(err)
	return time.Since(start)
}

// feed holds the items of a daemon's feed with the times at which they came.
type feed[E any] struct {
	b     *bench
	items chan arrival[E]
}

type arrival[E any] struct {
	item E
	at   time.Time
}

func follow[E any](b *bench, m *nodetest.Machine, op api.Feed[api.None, E]) *feed[E] {
	client, f := b.localAPI(m), &feed[E]{b, make(chan arrival[E], 1<<12)}
	go func() {
		_ = op.Follow(context.Background(), client, api.None{}, func(item E) error {
			f.items <- arrival[E]{item, time.Now()}
			return nil
		})
	}()
	f.await(func(E) bool { return true })
	return f
}

// await returns when the next item that passes want arrived.
func (f *feed[E]) await(want func(E) bool) time.Time {
	for timeout := time.After(nodetest.Patience); ; {
		select {
		case a := <-f.items:
			if want(a.item) {
				return a.at
			}
		case <-timeout:
			f.b.Fatalf("the daemon's feed did not bring the change")
		}
	}
}
