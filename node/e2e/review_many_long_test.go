//go:build long

package e2e

import (
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

// More agents than the daemon keeps whole diffs for, all in one folder.
func TestReviewOfManyAgentsStaysTrue(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	dir := m.Project("app")
	var ids []string
	for range 40 {
		ids = append(ids, m.NewAgent("true", "--kind", "shell", "--project", dir).ID)
	}
	m.Ctl(append([]string{"wait", "--until", "done"}, ids...)...)
	for lines, text := range []string{"one\n", "one\ntwo\n"} {
		m.WriteFile(dir+"/notes", text)
		for range 3 {
			var listed []api.Reviewable
			if m.JSON(&listed, "review", "ls"); len(listed) != len(ids) {
				t.Fatalf("%d of %d agents are listed", len(listed), len(ids))
			}
			for _, item := range listed {
				if item.DiffSize != (api.DiffSize{Files: 1, Added: lines + 1}) || item.Stale != "" {
					t.Fatalf("after %d lines, %s has %+v (%s)", lines+1, item.ID, item.DiffSize, item.Stale)
				}
			}
		}
	}
	for _, id := range ids {
		if shown := m.Ctl("review", "diff", id, "--no-evidence"); !strings.Contains(shown, "+one\n+two") {
			t.Fatalf("the diff of %s:\n%s", id, shown)
		}
	}
}
