package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/creack/pty"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/sock"
)

// localAPI connects to a machine's daemon as its person.
func (b *bench) localAPI(m *nodetest.Machine) *api.Client {
	conn, err := sock.Dial(api.Paths{State: m.StateDir}.Socket())
	b.check(err)
	client := api.NewClient(conn)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// timeCtl is how long hesperctl takes from start to exit.
func (b *bench) timeCtl(m *nodetest.Machine, args ...string) time.Duration {
	cmd := m.Command("hesperctl", args...)
	start := time.Now()
	b.check(cmd.Run())
	return time.Since(start)
}

// fifo makes a named pipe in a machine's home, open at both ends.
func (b *bench) fifo(m *nodetest.Machine, name string) *os.File {
	m.Run("mkfifo", name)
	pipe, err := os.OpenFile(m.Path(name), os.O_RDWR, 0)
	b.check(err)
	b.Cleanup(func() { _ = pipe.Close() })
	return pipe
}

var _ = register("ls", `
	"hesperctl ls" with 200 live agents, alternating with "hesperctl version", each timed from start to exit.`,
	func(b *bench) {
		m := nodetest.New(b).Node("a")
		m.WriteFile(".config/hesper/profiles.json", `{"cat": {"kind": "shell", "argv": ["cat"]}}`)
		client, dir := b.localAPI(m), m.Project("app")
		for i := range 200 {
			_, err := api.AgentsNew.Call(context.Background(), client, api.NewAgent{Profile: "cat", Project: dir, Name: fmt.Sprint("agent-number-", i)})
			b.check(err)
		}
		var version, table, asJSON []time.Duration
		for range b.count(300, 60) {
			version, table, asJSON = append(version, b.timeCtl(m, "version")), append(table, b.timeCtl(m, "ls")), append(asJSON, b.timeCtl(m, "ls", "--json"))
		}
		for _, c := range []struct {
			what  string
			times []time.Duration
		}{{"`ls`, 200 agents, p50", table}, {"`ls --json`, 200 agents, p50", asJSON}} {
			b.report(row{what: c.what, unit: "ms", ours: millis(median(c.times)), peer: "`version`", theirs: millis(median(version)), target: atMostAbove(3)})
		}
	})

var _ = register("new", `
	"hesperctl new" starts a program that at once writes to a named pipe, in a git project. It is timed up to that
	write, alternating with the same program started directly on a PTY.`,
	func(b *bench) {
		m := nodetest.New(b).Node("a")
		started, dir, program := b.fifo(m, "started"), m.Project("app"), m.Path("program")
		m.WriteFile("program", "#!/bin/sh\necho > \"$HOME/started\"\n")
		m.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{"p": {"kind": "claude", "argv": [%q]}}`, program))
		since := func(start time.Time) time.Duration {
			_, err := io.ReadFull(started, make([]byte, 1))
			b.check(err)
			return time.Since(start)
		}
		var ours, direct []time.Duration
		for range b.count(100, 30) {
			cmd, start := m.Command("hesperctl", "new", "a task", "--profile", "p", "--project", dir), time.Now()
			b.check(cmd.Start())
			ours = append(ours, since(start))
			b.check(cmd.Wait())
			m.Ctl("rm", "--force", "a-task")

			cmd, start = m.Command(program), time.Now()
			cmd.SysProcAttr = nil
			terminal, err := pty.Start(cmd)
			b.check(err)
			direct = append(direct, since(start))
			b.check(cmd.Wait())
			b.check(terminal.Close())
		}
		b.report(row{what: "`new` to the CLI's first act, p50", unit: "ms", ours: millis(median(ours)), peer: "started directly", theirs: millis(median(direct)), target: atMostAbove(30)})
	})

var _ = register("state", `
	An agent copies OSC 7501 reports from a named pipe to its terminal. Each is timed from the write to the pipe
	until a subscriber on the local socket has the new state, with 5 ms between them.`,
	func(b *bench) {
		m := nodetest.New(b).Node("a")
		reports := b.fifo(m, "reports")
		m.WriteFile("program", "#!/bin/sh\nexec cat \"$HOME/reports\"\n")
		m.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{"p": {"kind": "claude", "argv": [%q]}}`, m.Path("program")))
		m.NewAgent("--profile", "p", "--scratch")
		states, client := make(chan api.State, 64), b.localAPI(m)
		go func() {
			_ = api.AgentsEvents.Follow(context.Background(), client, api.None{}, func(e api.AgentEvent) error {
				if e.Agent != nil {
					states <- e.Agent.State
				} else {
					states <- api.Starting
				}
				return nil
			})
		}()
		<-states
		var times []time.Duration
		for i := range b.count(1000, 200) {
			want := []api.State{api.Idle, api.Working}[i%2]
			time.Sleep(5 * time.Millisecond)
			start := time.Now()
			_, err := fmt.Fprintf(reports, "\x1b]7501;state=%s\x1b\\", want)
			b.check(err)
			for got := api.State(""); got != want; {
				got = <-states
			}
			times = append(times, time.Since(start))
		}
		b.report(row{what: "State change to a local subscriber, p50", unit: "ms", ours: millis(median(times)), target: atMost(1)})
	})
