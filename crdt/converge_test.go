package crdt

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var convergenceSeeds = 12

// TestConvergence lets four machines write, connect, part and restart at random,
// while copies of old changes arrive late, twice and shuffled. In the end all
// must hold the same, and each key that had one writer its last value.
func TestConvergence(t *testing.T) {
	for seed := range convergenceSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { converge(t, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
}

func converge(t *testing.T, rng *rand.Rand) {
	var machines []*machine
	for _, name := range []string{"a", "b", "c", "d"} {
		machines = append(machines, newMachine(t, name))
	}
	pick := func() *machine { return machines[rng.IntN(len(machines))] }
	want := map[Doc]map[string]string{}
	var cuts []func()
	var stray []batch

	for step := range 200 {
		m := pick()
		doc := []Doc{Owned(m.self, "agents"), Ledger(m.self, "statements"), Shared("desk")}[rng.IntN(3)]
		if want[doc] == nil {
			want[doc] = map[string]string{}
		}
		key := fmt.Sprint(m.name, rng.IntN(4))
		switch action := rng.IntN(20); {
		case action < 7:
			must(t, m.Set(doc, key, step))
			want[doc][key] = fmt.Sprint(step)
		case action < 9:
			must(t, m.Delete(doc, key))
			delete(want[doc], key)
		case action < 11:
			must(t, m.Set(Shared("contended"), key[1:], step))
		case action < 12:
			must(t, m.Compact(Owned(m.self, "agents")))
		case action < 14:
			if other := pick(); other != m {
				cuts = append(cuts, connect(m, other))
			}
		case action < 15 && len(cuts) > 0:
			cuts[rng.IntN(len(cuts))]()
		case action < 16:
			m.restart(t)
		case action < 18:
			stray = append(stray, m.export(t, doc))
		case len(stray) > 0:
			b := stray[rng.IntN(len(stray))]
			b.changes = slices.Clone(append(b.changes, b.changes...))
			rng.Shuffle(len(b.changes), func(i, j int) { b.changes[i], b.changes[j] = b.changes[j], b.changes[i] })
			if err := m.accept(b, &session{}); !errors.Is(err, errGap) {
				must(t, err)
			}
		}
	}

	// A chain, so the ends may well depend on forwarding.
	for i, m := range machines[1:] {
		connect(machines[i], m)
	}
	for doc, content := range want {
		agree(t, doc, machines...)
		machines[0].expect(t, doc, content)
	}
	agree(t, Shared("contended"), machines...)
}
