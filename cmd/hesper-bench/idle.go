package main

import (
	"slices"
	"time"

	"hesper/node/nodetest"
	"hesper/pty/keeper"
)

var _ = register("idle", `
	One of two paired machines runs 30 shell agents, each of which has printed 2 MB and so filled its scrollback.
	After a pause, the CPU time of its daemon and keepers is taken over 150 s, which includes a periodic garbage collection.
	Memory is the proportional set size at the end.`,
	func(b *bench) {
		lab := nodetest.New(b)
		m := lab.Node("busy")
		lab.Pair(m, lab.Node("other"))
		m.WriteFile("output", string(asciiOutput(2e6))+readyMark)
		var keepers []int
		for range 30 {
			a := b.shellAgent(m, []string{"sh", "-c", "cat output; exec cat"})
			m.AwaitScreen(a.ID, readyMark)
			keepers = append(keepers, keeper.ParentOf(a.PID))
		}
		daemon := m.Daemon().PID()
		time.Sleep(time.Duration(b.count(70, 10)) * time.Second)

		span := time.Duration(b.count(150, 15)) * time.Second
		daemonBefore, keepersBefore := b.cpuTime(daemon), b.cpuTime(keepers...)
		time.Sleep(span)
		percent := func(used time.Duration) float64 { return 100 * used.Seconds() / span.Seconds() }
		ofKeepers := percent(b.cpuTime(keepers...) - keepersBefore)
		b.report(row{what: "CPU, daemon and keepers", unit: "% of a core", ours: percent(b.cpuTime(daemon)-daemonBefore) + ofKeepers, target: atMost(0.05)})
		b.report(row{what: "Of that, the keepers", unit: "% of a core", ours: ofKeepers})
		var sizes []float64
		for _, pid := range keepers {
			sizes = append(sizes, b.memory(pid))
		}
		b.report(row{what: "Largest keeper", unit: "MB", ours: slices.Max(sizes), target: atMost(5)})
		b.report(row{what: "Daemon", unit: "MB", ours: b.memory(daemon), target: atMost(60)})
	})
