package node_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

// layers lists the folders from top to bottom. A package belongs to the longest
// entry that it is in, and may import only its own entry and those below.
var layers = []string{
	"cmd",
	"node/e2e",
	"app",
	"node",
	"node/reshape",
	"node/team",
	"node/tree",
	"node/review",
	"node/history",
	"node/move",
	"node/awake",
	"node/doctor",
	"node/forward",
	"node/term",
	"node/outbox",
	"node/agent",
	"node/driver",
	"node/project",
	"node/workspace",
	"node/desk",
	"node/pool",
	"node/settings",
	"node/api",
	"node/event",
	"relayd",
	"transport",
	"crdt",
	"pty",
	"node/nodetest",
}

const (
	libp2p    = "github.com/libp2p/"
	automerge = "github.com/automerge/"
	sqlite    = "modernc.org/sqlite"
	rig       = "hesper/node/nodetest"
)

// unlinked says what a folder must not depend on, even indirectly.
var unlinked = map[string][]string{
	"cmd/hesperctl":     {libp2p, automerge, sqlite, rig},
	"cmd/hesper-keeper": {libp2p, automerge, sqlite, "hesper/node"},
	"cmd/hesper-relay":  {automerge, sqlite, "hesper/node"},
	"cmd/hesperd":       {rig},
	"app":               {libp2p, automerge, sqlite},
	"node/api":          {libp2p, automerge, sqlite},
	"transport":         {automerge},
	"crdt":              {libp2p},
	"pty":               {libp2p, automerge, sqlite},
}

type goPackage struct {
	dir           string
	imports, deps []string
}

func packages(t *testing.T) (all []goPackage) {
	t.Helper()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	list.Dir = nodetest.Checkout(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		all = append(all, goPackage{strings.TrimPrefix(fields[0], "hesper/"), strings.Fields(fields[1]), strings.Fields(fields[2])})
	}
	return all
}

func within(dir, folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") }

// layerOf returns -1 for a folder or a part of the node that is not listed.
func layerOf(dir string) int {
	for folder := dir; folder != "."; folder = path.Dir(folder) {
		if at := slices.Index(layers, folder); at >= 0 && (folder != "node" || dir == "node") {
			return at
		}
	}
	return -1
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range packages(t) {
		if layerOf(p.dir) < 0 {
			t.Errorf("%s has no place in layers", p.dir)
			continue
		}
		for _, imported := range p.imports {
			if dir, ours := strings.CutPrefix(imported, "hesper/"); ours && layerOf(dir) < layerOf(p.dir) {
				t.Errorf("%s imports %s, which is above it", p.dir, dir)
			}
			if strings.HasPrefix(imported, automerge) && !within(p.dir, "crdt") {
				t.Errorf("%s imports Automerge, which only crdt may", p.dir)
			}
		}
	}
}

func TestLightPackagesStayLight(t *testing.T) {
	for _, p := range packages(t) {
		for folder, banned := range unlinked {
			for _, prefix := range banned {
				at := slices.IndexFunc(p.deps, func(dep string) bool { return strings.HasPrefix(dep, prefix) })
				if at >= 0 && within(p.dir, folder) {
					t.Errorf("%s depends on %s", p.dir, p.deps[at])
				}
			}
		}
	}
}
