//go:build long

package crdt

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func init() { convergenceSeeds = 300 }

func TestAYearOfChangesTo150AgentsStaysSmall(t *testing.T) {
	a, b, late := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "late")
	defer connect(a, b)()
	doc := Owned(a.self, "agents")
	var sizes []int64
	for day := range 365 {
		for i := range 300 {
			must(t, a.Set(doc, fmt.Sprint("agent", i%150), fmt.Sprint(day, i, strings.Repeat(" state", 80))))
		}
		agree(t, doc, a, b)
		info, err := os.Stat(b.path)
		must(t, err)
		sizes = append(sizes, info.Size())
	}
	if month, year := sizes[30], sizes[364]; year > month*3/2 {
		t.Errorf("the reader's file grew from %d bytes after a month to %d", month, year)
	}
	defer connect(b, late)()
	agree(t, doc, a, late)
	if kept := late.export(t, doc); len(kept.changes) > 2000 {
		t.Errorf("a newcomer was sent %d changes", len(kept.changes))
	}
}
