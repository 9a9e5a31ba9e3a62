package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"hesper/node/nodetest"
)

var _ = register("review", `
	In a repository of 5,000 source files, an agent changes one word in each of 50 lines of 50 files: a diff of 5,000 lines.
	"hesperctl review diff --no-evidence" alternates with "git diff", both as whole processes that write to a pipe.
	The daemon prepares a diff when a turn ends, and checks it against "git status" at every request: that is the first row.
	In the second, all 50 files have changed since, so the request also stores them and compares anew.`,
	func(b *bench) {
		m := nodetest.New(b).Node("solo", "--allow-shell")
		dir := m.Path("projects/large")
		tree := b.sourceTree(dir, b.count(5000, 1000))
		b.settleIndex(dir)
		id := m.NewAgent("true", "--kind", "shell", "--project", dir).ID
		m.AwaitState(id, "done")
		timed := func(cmd *exec.Cmd) time.Duration {
			start := time.Now()
			result := m.Exec(cmd)
			took := time.Since(start)
			if changed := strings.Count(result.Stdout, "\n-\t") + strings.Count(result.Stdout, "\n+\t"); changed != 5000 {
				b.Fatalf("%s shows %d changed lines: %s", cmd, changed, result.Stderr)
			}
			return took
		}
		review := func() time.Duration { return timed(m.Command("hesperctl", "review", "diff", id, "--no-evidence")) }
		var prepared, anew, theirs []time.Duration
		word := "compute("
		for run := range b.count(31, 7) {
			next := fmt.Sprintf("derive%d(", run)
			for i := range changedFiles {
				path := tree.path(dir, i*tree.files/changedFiles)
				text, err := os.ReadFile(path)
				b.check(err)
				b.check(os.WriteFile(path, []byte(strings.Replace(string(text), word, next, 50)), 0o644))
			}
			word = next
			time.Sleep(50 * time.Millisecond) // the time of a brand new file is not trusted
			anew = append(anew, review())
			theirs = append(theirs, timed(m.Command("git", "-C", dir, "diff")))
			prepared = append(prepared, review())
		}
		for _, result := range []struct {
			what  string
			times []time.Duration
		}{{"after a turn", prepared}, {"of files changed since", anew}} {
			b.report(row{
				what: "Review of 5,000 lines " + result.what + ", p50", unit: "ms", ours: millis(median(result.times)),
				peer: "git diff", theirs: millis(median(theirs)), target: atMostTimes(2),
			})
		}
	})
