package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hesper/node/nodetest"
	"hesper/node/workspace"
	"hesper/node/workspace/gittest"
)

const changedFiles = 50

// sourceTree is a repository of generated source files, 50 to a folder.
type sourceTree struct {
	b      *bench
	files  int
	random *rand.Rand
}

func (b *bench) sourceTree(dir string, files int) sourceTree {
	tree := sourceTree{b, files, rand.New(rand.NewPCG(1, 2))}
	for i := range files {
		b.check(os.MkdirAll(filepath.Dir(tree.path(dir, i)), 0o755))
		b.check(os.WriteFile(tree.path(dir, i), tree.lines(60), 0o644))
	}
	gittest.Sh(b, dir, "git init -q; git config gc.auto 0; git config core.looseCompression 1; git add .; git commit -qm first; git repack -adq --window=0")
	return tree
}

func (sourceTree) path(dir string, i int) string {
	return filepath.Join(dir, fmt.Sprintf("part%d/package%d/file%d.go", i/1000, i/50, i))
}

func (t sourceTree) lines(n int) []byte {
	var text strings.Builder
	for range n {
		fmt.Fprintf(&text, "\tvalue%d := compute(%d, \"%x\")\n", t.random.IntN(1000), t.random.IntN(100), t.random.Uint32())
	}
	return []byte(text.String())
}

// change adds five lines to each of 50 files, spread evenly over a checkout.
func (t sourceTree) change(dir string) {
	for i := range changedFiles {
		file, err := os.OpenFile(t.path(dir, i*t.files/changedFiles), os.O_WRONLY|os.O_APPEND, 0)
		t.b.check(err)
		_, err = file.Write(t.lines(5))
		t.b.check(err)
		t.b.check(file.Close())
	}
}

// settleIndex lets git trust the files' times, as in a checkout that is not brand new.
func (b *bench) settleIndex(dirs ...string) {
	time.Sleep(1100 * time.Millisecond)
	for _, dir := range dirs {
		gittest.Sh(b, dir, "git status >/dev/null")
	}
}

func (b *bench) treeSizes() []int {
	return []int{5000, 50000}[:b.count(2, 1)]
}

var _ = register("checkpoint", `
	A repository of 2 KB source files has 50 changed ones, each in another folder. All 50 change again before every run.
	Checkpoints, taken as the daemon takes them at the end of a turn, alternate with "git status".`,
	func(b *bench) {
		for _, files := range b.treeSizes() {
			dir := filepath.Join(nodetest.New(b).Dir, "repo")
			tree := b.sourceTree(dir, files)
			b.settleIndex(dir)
			var ours, theirs []time.Duration
			for run := range b.count(31, 9) {
				tree.change(dir)
				start := time.Now()
				repo, err := workspace.Find(context.Background(), dir)
				b.check(err)
				_, err = repo.Checkpoint(context.Background(), fmt.Sprint("bench/", run), workspace.Options{Limit: 1 << 28, Partial: true})
				b.check(err)
				ours = append(ours, time.Since(start))
				start = time.Now()
				b.check(exec.Command("git", "-C", dir, "status").Run())
				theirs = append(theirs, time.Since(start))
			}
			b.report(row{
				what: fmt.Sprintf("Checkpoint of %d files, p50", files), unit: "ms", ours: millis(median(ours)),
				peer: "git status", theirs: millis(median(theirs)), target: atMostTimes(3),
			})
		}
	})
