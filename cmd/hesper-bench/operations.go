package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

var everyRow = flag.Bool("all", false, "print every figure of the operations benchmark")

var _ = register("operations", `
	Every declared operation is timed through each interface that offers it: hesperctl from start to exit, "hesperctl mcp",
	the wall's WebSocket, and the socket of another machine's daemon. A feed is timed to its first item.
	The usual size is 20 agents, 10 projects, 10 drafts, 300 conversations, a repository of 400 files of which 20 change,
	500 posts and 20 tickets; the other size is ten times each. Files and texts are drawn at random, anew in every run, from Go's
	own source, and conversations are generated. The agent that works is Claude Code on the scripted model; the team's members
	only run "hesperctl mcp". Figures are medians of 9 reads or 3 changes; agents.tidy, wall.signOut and node.shutdown run once. Shown are the slowest and those that grow faster than
	the job, each through one interface; -all shows every figure. Operations between daemons count towards those that cause them. Left out: `+leftOutText(),
	func(b *bench) {
		if missing := untimed(); len(missing) > 0 {
			b.Fatalf("these operations have no step, and no reason to be left out: %s", strings.Join(missing, ", "))
		}
		usual, large := b.timeOperations(1), b.timeOperations(10)
		names := slices.SortedFunc(maps.Keys(large), func(x, y string) int { return cmp.Compare(large[y], large[x]) })
		shown := map[string]bool{}
		for rank, name := range names {
			r := row{what: name, unit: "ms", ours: millis(large[name]), peer: "usual size", theirs: millis(usual[name]), target: atMostTimes(10)}
			step, _, _ := strings.Cut(name, ",")
			if rank == len(names)/2 {
				r.what = fmt.Sprintf("The middle one of %d: %s", len(names), name)
			} else if !*everyRow && (shown[step] || len(shown) >= 12 && r.target.met(r.ours, r.theirs)) {
				continue
			}
			shown[step] = true
			b.report(r)
		}
	})

// timeOperations returns a median for each step and interface, at a multiple of the usual size.
func (b *bench) timeOperations(scale int) map[string]time.Duration {
	s := b.newStage(scale)
	defer s.home.PowerOff()
	defer s.other.PowerOff()
	times := map[string][]time.Duration{}
	for _, c := range chains {
		ways := slices.DeleteFunc(slices.Clone(s.ways), func(w way) bool { return !slices.ContainsFunc(c.steps, w.offers) })
		if c.rounds == once {
			ways = ways[:1]
		}
		for range b.count(c.rounds, (c.rounds+2)/3) {
			for _, w := range ways {
				for _, st := range c.stepsFor(w) {
					if took, via := s.take(st, w); via != "" {
						times[st.name+", "+via] = append(times[st.name+", "+via], took)
					}
				}
			}
		}
	}
	medians := map[string]time.Duration{}
	for name, samples := range times {
		medians[name] = median(samples)
	}
	return medians
}

// untimed lists the operations that have neither a step nor a reason.
func untimed() (names []string) {
	covered := strings.Fields(strings.Join(slices.Collect(maps.Keys(leftOut)), " "))
	for _, c := range chains {
		for _, st := range c.steps {
			if !st.untimed {
				covered = append(covered, st.op().Name)
			}
		}
	}
	for _, op := range api.Declarations() {
		if !op.Internal && !slices.Contains(covered, op.Name) {
			names = append(names, op.Name)
		}
	}
	return names
}

func leftOutText() string {
	var parts []string
	for _, names := range slices.Sorted(maps.Keys(leftOut)) {
		parts = append(parts, fmt.Sprintf("%s (%s)", strings.ReplaceAll(names, " ", ", "), leftOut[names]))
	}
	return strings.Join(parts, "; ") + "."
}
