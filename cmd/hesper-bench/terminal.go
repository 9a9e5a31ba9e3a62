package main

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"hesper/node/nodetest"
)

// terminals is two paired machines, with ssh and tmux as the other way between them.
type terminals struct {
	*bench
	near, far *nodetest.Machine
	ssh       []string
	sessions  int
}

func (b *bench) terminals() *terminals {
	lab := nodetest.New(b)
	t := &terminals{bench: b, near: lab.Node("near"), far: lab.Node("far", "--allow-shell")}
	lab.Pair(t.near, t.far)
	t.ssh = t.far.ServeSSH(t.near)
	return t
}

// shellAgent starts argv as an agent of m.
func (b *bench) shellAgent(m *nodetest.Machine, argv []string) nodetest.Agent {
	profiles, err := json.Marshal(map[string]any{"probe": map[string]any{"kind": "shell", "argv": argv}})
	b.check(err)
	m.WriteFile(m.ConfigDir+"/profiles.json", string(profiles))
	return m.NewAgent("--profile", "probe", "--size", fmt.Sprintf("%dx%d", probeCols, probeRows))
}

func (b *bench) ready(m *nodetest.Machine, argv ...string) *probe {
	p := b.probe(m.Command(argv[0], argv[1:]...))
	p.await(readyMark)
	p.pause(300 * time.Millisecond)
	return p
}

// hesper runs argv as an agent of owner, and attaches to it from viewer.
func (b *bench) hesper(viewer, owner *nodetest.Machine, argv []string) *probe {
	id := b.shellAgent(owner, argv).ID
	viewer.AwaitAgent(id, "listed", func(nodetest.Agent) bool { return true })
	return b.ready(viewer, "hesperctl", "attach", id)
}

// tmux runs argv in a tmux server of the far machine, and attaches there or over ssh.
func (t *terminals) tmux(remote bool, argv []string) *probe {
	t.sessions++
	t.far.WriteFile("tmux.conf", "set -g status off\nset -s escape-time 0\nset -g history-limit 10000\nset -as terminal-features ',*:RGB'\n")
	tmux := []string{nodetest.Tool(t, "tmux"), "-u", "-f", t.far.Path("tmux.conf"), "-S", t.far.Path("tmux" + strconv.Itoa(t.sessions))}
	t.far.Run(tmux[0], slices.Concat(tmux[1:], []string{"new-session", "-d", "-x", strconv.Itoa(probeCols), "-y", strconv.Itoa(probeRows)}, argv)...)
	if remote {
		return t.ready(t.near, slices.Concat(t.ssh, []string{"-t", "box"}, tmux, []string{"attach"})...)
	}
	return t.ready(t.far, append(tmux, "attach")...)
}

// clients returns, in this order, Hesper and tmux on one machine, then Hesper and ssh+tmux from another.
func (t *terminals) clients(argv []string) []*probe {
	return []*probe{t.hesper(t.far, t.far, argv), t.tmux(false, argv), t.hesper(t.near, t.far, argv), t.tmux(true, argv)}
}

var places = [...]struct{ name, peer string }{{"local", "tmux"}, {"from another machine", "ssh+tmux"}}

var _ = register("echo", `
	A key is written to the 200×60 PTY of an attach command and timed until its echo is read there. The agent is cat on a raw terminal.
	The figure is the median, less that of cat on a bare PTY. The five take turns in short rounds.
	The other machine is a network namespace on the same bridge.`,
	func(b *bench) {
		t, echo := b.terminals(), b.child("echo")
		probes := append(t.clients(echo), b.ready(t.far, echo...))
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for _, pace := range []struct {
			name   string
			gap    time.Duration
			keys   int
			target target
		}{{"back to back", 0, 200, atMostTimes(0.5)}, {"2 ms gaps", 2 * time.Millisecond, 30, atMostTimes(1)}} {
			times := make([][]time.Duration, len(probes))
			for range b.count(40, 10) {
				for i, p := range probes {
					times[i] = append(times[i], p.echoes(pace.keys, pace.gap)...)
				}
			}
			bare := median(times[4])
			b.report(row{what: "Bare PTY, " + pace.name, unit: "µs", ours: micros(bare)})
			for i, place := range places {
				b.report(row{
					what: fmt.Sprintf("Added, %s, %s", place.name, pace.name), unit: "µs", ours: micros(median(times[2*i]) - bare),
					peer: place.peer, theirs: micros(median(times[2*i+1]) - bare), target: pace.target,
				})
			}
		}
	})

var _ = register("flood", `
	An agent prints 32 MB as fast as it can, timed from a key until the attach command's 200×60 PTY shows its last line.
	The figure is the median of five rounds taken in turns. Hesper also records the output; both keep 10,000 lines of scrollback.`,
	func(b *bench) {
		t, times := b.terminals(), b.count(32, 8)
		for _, load := range []struct {
			name string
			data []byte
		}{{"ASCII", asciiOutput(1e6)}, {"TUI", tuiOutput(1e6)}} {
			t.far.WriteFile(load.name, string(load.data))
			probes := t.clients(b.child("flood", t.far.Path(load.name), strconv.Itoa(times)))
			rates := make([][]float64, len(probes))
			for _, mark := range []rune(doneMarks)[:b.count(5, 1)] {
				for i, p := range probes {
					start := time.Now()
					p.press("g")
					p.await(string(mark))
					rates[i] = append(rates[i], float64(times*len(load.data))/1e6/time.Since(start).Seconds())
					p.pause(100 * time.Millisecond)
				}
			}
			for i, place := range places {
				b.report(row{
					what: load.name + ", " + place.name, unit: "MB/s", ours: median(rates[2*i]),
					peer: place.peer, theirs: median(rates[2*i+1]), target: atLeastTimes(2),
				})
			}
			for _, p := range probes {
				p.close()
			}
		}
	})
