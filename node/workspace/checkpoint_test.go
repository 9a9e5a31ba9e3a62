package workspace

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hesper/node/workspace/gittest"
)

var everything = Options{Included: true}

// carry sends a new checkpoint of from to a repository, and says how many bytes that took.
func carry(t gittest.T, from, to Repo) (Checkpoint, int) {
	t.Helper()
	ctx := context.Background()
	label := fmt.Sprint("test/", time.Now().UnixNano())
	offer := must(from.Offer(ctx, must(from.Checkpoint(ctx, label, everything))(t)))(t)
	var sent bytes.Buffer
	archive := zip.NewWriter(&sent)
	check(t, from.Pack(ctx, archive, offer, must(to.Lacks(ctx, offer))(t)))
	check(t, archive.Close())
	received := must(zip.NewReader(bytes.NewReader(sent.Bytes()), int64(sent.Len())))(t)
	return must(to.Unpack(ctx, received, offer, label))(t), sent.Len()
}

// mirror makes to, in whatever state, a copy of from.
func mirror(t gittest.T, from, to Repo) {
	t.Helper()
	ctx := context.Background()
	before := must(to.Checkpoint(ctx, "test/before", everything))(t)
	c, _ := carry(t, from, to)
	check(t, to.Restore(ctx, &before, c))
	check(t, to.SetHead(ctx, c, string(c.Branch)))
}

func check(t gittest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func sameState(t gittest.T, a, b Repo) {
	t.Helper()
	if want, got := gittest.State(t, a.Root), gittest.State(t, b.Root); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCheckpointTouchesNothing(t *testing.T) {
	t.Parallel()
	r := build(t, gittest.Messy+`for hook in reference-transaction post-index-change pre-commit; do
printf '#!/bin/sh\ntouch ran\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done; touch src/kept`)
	const observe = "cksum .git/index .git/HEAD; git for-each-ref refs/heads refs/stash; ls -A; ls .git"
	before := sh(t, r.Root, observe)
	c := must(r.Checkpoint(t.Context(), "a/1", everything))(t)
	if after := sh(t, r.Root, observe); after != before {
		t.Errorf("before\n%s\nafter\n%s", before, after)
	}
	got := sh(t, r.Root, `for n in 2 1 0; do git diff --name-status --no-renames refs/hesper/a/1~$((n+1)) refs/hesper/a/1~$n | tr '\t\n' ' ,'; echo; done`)
	if want := "M src/both,D src/gone,A src/moved,D src/renamed,\nA intended,M src/both,M src/tool,D src/unstaged-gone,\nA link,A new file,"; got != want {
		t.Errorf("staged, unstaged and untracked are\n%s", got)
	}
	if reachable := sh(t, r.Root, "git rev-list --objects --all"); strings.Contains(reachable, c.Included[0].Blob) {
		t.Error("a push could publish .env")
	}
	if !must(r.Load(t.Context(), Ref("a/1")))(t).Same(must(r.Checkpoint(t.Context(), "a/2", everything))(t)) {
		t.Error("an unchanged tree gave another state")
	}
	check(t, r.Drop(t.Context(), "a/1"))
	if _, err := r.Load(t.Context(), Ref("a/1")); !errors.Is(err, ErrNoCheckpoint) {
		t.Errorf("after Drop: %v", err)
	}
}

func TestUnusualRepositoriesTravel(t *testing.T) {
	t.Parallel()
	const library = "(mkdir ../lib; cd ../lib;" + oneCommit + ")\n"
	for name, c := range map[string]struct{ source, more, needs string }{
		"messy":     {source: gittest.Messy, more: "git add -A; git commit -qm more; echo 2 >.env"},
		"no commit": {source: "git init -q; echo a >a; git add a; echo b >b", more: "git commit -qm first"},
		"empty":     {source: "git init -q", more: "touch a"},
		"detached":  {source: oneCommit + "git checkout -q --detach; git commit -qm x --allow-empty", more: "git checkout -qb named"},
		"shallow":   {source: library + "git -C ../lib commit -qm 2 --allow-empty; git clone -q --depth 1 file://$PWD/../lib .", more: "git commit -qm 3 --allow-empty"},
		"crlf":      {source: oneCommit + `echo '* text=auto' >.gitattributes; printf 'x\r\n' >a; printf 'y\r\n' >b`, more: "echo z >>b"},
		"hidden":    {source: oneCommit + "git update-index --skip-worktree a; git update-index --assume-unchanged .gitignore; echo x >>a; echo x >>.gitignore", more: "echo y >>a"},
		"inner":     {source: oneCommit + "mkdir in; cd in;" + oneCommit + "echo x >x", more: "cd in; git add x; git commit -qm x"},
		"submodule": {
			source: library + oneCommit + "git submodule -q add ../lib sub; git commit -qm sub; cd sub; git commit -qm unpushed --allow-empty; echo x >>a; echo n >n",
			more:   "cd sub; git add -A; git commit -qm more; cd ..; git add sub",
		},
		"lfs": {
			needs:  "git-lfs",
			source: oneCommit + "git lfs install --local; git lfs track '*.bin'; chmod 644 .gitattributes; echo one >a.bin; echo two >b.bin; git add .; git commit -qm lfs; echo 3 >c.bin; git add c.bin; echo changed >b.bin",
			more:   "git commit -qam more",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.needs); c.needs != "" && err != nil {
				t.Skip(err)
			}
			a, b := build(t, c.source), build(t, "git init -q")
			mirror(t, a, b)
			sameState(t, a, b)
			sh(t, b.Root, c.more)
			mirror(t, b, a)
			sameState(t, b, a)
			sh(t, b.Root, "git fsck --no-dangling")
		})
	}
}

func TestPlainFolderTravelsWithoutBuildOutput(t *testing.T) {
	t.Parallel()
	a, b := must(Open(t.Context(), t.TempDir(), t.TempDir()))(t), must(Open(t.Context(), t.TempDir(), t.TempDir()))(t)
	sh(t, a.Root, "mkdir -p web/node_modules; touch web/node_modules/x web/app.js build .env")
	mirror(t, a, b)
	if got := sh(t, b.Root, "find . -type f | sort"); got != "./.env\n./build\n./web/app.js" {
		t.Errorf("copied %q", got)
	}
}

func TestOnlyTheDifferenceTravels(t *testing.T) {
	t.Parallel()
	a := build(t, "git init -q; head -c 300000 /dev/urandom >tracked; git add .; git commit -qm first")
	b := build(t, "git clone -q "+a.Root+" .; git commit -qm ahead --allow-empty")
	sh(t, a.Root, "echo x >>tracked; head -c 200000 /dev/urandom >untracked")
	if _, sent := carry(t, a, b); sent > 210_000 {
		t.Errorf("the first transfer took %d bytes", sent)
	}
	sh(t, a.Root, "echo x >>untracked")
	if _, sent := carry(t, a, b); sent > 3000 {
		t.Errorf("the second transfer took %d bytes", sent)
	}
}

func TestRestoreSparesIgnoredFiles(t *testing.T) {
	t.Parallel()
	a := build(t, oneCommit+"echo mine >local.db; echo notes >notes")
	b := build(t, "git init -q")
	mirror(t, a, b)
	sh(t, b.Root, "echo notes >>.gitignore")
	mirror(t, b, a)
	if got := sh(t, a.Root, "cat local.db notes"); got != "mine\nnotes" {
		t.Errorf("left %q", got)
	}
	sh(t, b.Root, "echo theirs >local.db; git add -f local.db")
	before := must(a.Checkpoint(t.Context(), "before", everything))(t)
	c, _ := carry(t, b, a)
	if err := a.Restore(t.Context(), &before, c); !errors.Is(err, ErrInTheWay) || sh(t, a.Root, "cat local.db") != "mine" {
		t.Errorf("over an ignored file: %v", err)
	}
}

func TestLimit(t *testing.T) {
	t.Parallel()
	r := build(t, oneCommit+"head -c 3000000 /dev/zero >huge; echo x >small")
	if _, err := r.Checkpoint(t.Context(), "a", Options{Limit: 1 << 20}); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "huge") {
		t.Errorf("over the limit: %v", err)
	}
	c := must(r.Checkpoint(t.Context(), "a", Options{Limit: 1 << 20, Partial: true}))(t)
	if got := sh(t, r.Root, "git diff --name-only HEAD "+c.ID); got != "small" || len(c.Omitted) != 1 {
		t.Errorf("a partial checkpoint holds %q and omits %v", got, c.Omitted)
	}
}

func TestCleanedIsWhatGitWouldAdd(t *testing.T) {
	t.Parallel()
	r := build(t, oneCommit+`echo '* text=auto' >.gitattributes; printf 'x\r\n' >a; echo y >b`)
	got := must(r.Cleaned(t.Context(), must(r.Checkpoint(t.Context(), "a", Options{}))(t)))(t)
	_, surveyed, err := must(r.Survey(t.Context()))(t).Checkpoint(t.Context(), "b", Options{})
	if want := sh(t, r.Root, "git add -A; git write-tree"); got != want || surveyed != want {
		t.Errorf("got tree %s, and from a survey %s (%v), want %s", got, surveyed, err, want)
	}
}

func TestNewWorktreeIsSettledAndShowsAnEditAtOnce(t *testing.T) {
	t.Parallel()
	r := build(t, oneCommit+"for i in $(seq 400); do echo old >f$i; done; git add .; git commit -qm more")
	added := must(r.AddWorktree(t.Context(), filepath.Join(t.TempDir(), "new"), "new"))(t)
	index, fresh := must(os.Stat(filepath.Join(added.GitDir, "index")))(t), 0
	for _, path := range must(filepath.Glob(added.Root + "/f*"))(t) {
		if must(os.Stat(path))(t).ModTime().Unix() >= index.ModTime().Unix() {
			fresh++
		}
	}
	if fresh >= fewFresh {
		t.Errorf("git has to read %d files again", fresh)
	}
	if got := sh(t, added.Root, "echo new >f99; git --no-optional-locks status --short"); strings.TrimSpace(got) != "M f99" {
		t.Errorf("after an edit of the same size, the status is %q", got)
	}
}

func TestReceivedPathsStayInTheirFolder(t *testing.T) {
	t.Parallel()
	for _, path := range []Path{"../out", "/out", ".git/hooks/x", ".GIT/config", "up/out"} {
		r := build(t, oneCommit+"ln -s .. up; git add up")
		c := must(r.Checkpoint(t.Context(), "a", Options{}))(t)
		c.Included = []Included{{Path: path, Mode: modeFile, Blob: sh(t, r.Root, "git rev-parse :a")}}
		err := r.Restore(t.Context(), nil, c)
		if _, missing := os.Stat(filepath.Join(r.Root, string(path))); err == nil || missing == nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func FuzzParseCheckpoint(f *testing.F) {
	f.Add("commit a\nb\x00" + `{"version":1,"nested":{"a%20b":"` + strings.Repeat("0", 40) + `"}}` + "\x00\ncommit c\nd\x00\x00\ncommit e\nf\x00\x00")
	f.Fuzz(func(t *testing.T, out string) {
		c, err := parseCheckpoint(out)
		for path := range c.Nested {
			if err == nil && !filepath.IsLocal(string(path)) {
				t.Errorf("accepted %q", path)
			}
		}
	})
}
