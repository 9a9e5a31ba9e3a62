package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/workspace/gittest"
)

var sh = gittest.Sh

func TestMain(m *testing.M) {
	for _, entry := range gittest.Env {
		name, value, _ := strings.Cut(entry, "=")
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// must unwraps a result, as in must(Find(ctx, dir))(t).
func must[V any](value V, err error) func(gittest.T) V {
	return func(t gittest.T) V {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

// build runs a script in a new folder and opens the repository that it made.
func build(t *testing.T, script string) Repo {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "repo")
	sh(t, dir, script)
	return must(Find(t.Context(), dir))(t)
}

const oneCommit = "git init -q; echo a >a; printf '.env\nnode_modules\n*.db\n' >.gitignore; git add .; git commit -qm first\n"

func TestFindOutsideARepository(t *testing.T) {
	if _, err := Find(t.Context(), t.TempDir()); !errors.Is(err, ErrNotRepo) {
		t.Fatal(err)
	}
}

// A git from 2.45 on makes this repository with reftable, and an older one with files.
func TestUnfinishedNamesAPickOrARevert(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"cherry-pick", "revert"} {
		repo := build(t, `GIT_DEFAULT_REF_FORMAT=reftable git init -q; for n in 1 2 3; do echo $n >f; git add f; git commit -qm $n; done`)
		before := repo.Unfinished()
		sh(t, repo.Root, "! git "+operation+" HEAD~1; git add f")
		if during := repo.Unfinished(); before != "" || during != operation {
			t.Errorf("before a %s it is %q, and in it %q", operation, before, during)
		}
	}
}

func TestClonesShareAnIdentity(t *testing.T) {
	t.Parallel()
	origin := build(t, oneCommit+"git commit -qm second --allow-empty")
	identity := func(script string) Identity { return must(build(t, script).Identity(t.Context()))(t) }
	clone := "git clone -q " + origin.Root + " .;"
	first := must(origin.Identity(t.Context()))(t)
	ssh := identity(clone + "git remote set-url origin git@example.com:Me/App.git")
	shallow := identity("git clone -q --depth 1 file://" + origin.Root + " .; git remote set-url origin https://me:pw@example.com/me/app/")
	other := identity(clone + "git remote set-url origin ssh://git@example.com:2222/me/other")
	if !first.Same(identity(clone)) || !first.Same(ssh) || !ssh.Same(shallow) || ssh.Key() != "example.com/me/app" {
		t.Errorf("clones differ: %v %v %v", first, ssh, shallow)
	}
	if empty := identity("git init -q"); ssh.Same(other) || empty.Same(empty) {
		t.Errorf("strangers match: %v %v %v", ssh, other, empty)
	}
}

func TestAddWorktree(t *testing.T) {
	t.Parallel()
	r := build(t, oneCommit+`git branch old; git commit -qm second --allow-empty
printf '\357\273\277.env\r\n' >.worktreeinclude; echo KEY >.env; echo x >local.db`)
	add := func(branch string) (Repo, error) {
		return r.AddWorktree(t.Context(), filepath.Join(t.TempDir(), "deep", "tree"), branch)
	}
	added := must(add("fix/x"))(t)
	if added.Main != r.Root || added.Branch != "fix/x" || sh(t, added.Root, "cat .env; ls") != "KEY\na" {
		t.Errorf("%+v holds %s", added, sh(t, added.Root, "ls -A"))
	}
	if got := sh(t, must(add("old"))(t).Root, "git log --format=%s"); got != "first" {
		t.Errorf("an existing branch has the history %q", got)
	}
	for branch, want := range map[string]error{"main": ErrBranchBusy, "a..b": ErrBranchName, "-f": ErrBranchName} {
		if _, err := add(branch); !errors.Is(err, want) {
			t.Errorf("%s: %v", branch, err)
		}
	}
	r = build(t, "git init -q")
	if added := must(add("start"))(t); added.Branch != "start" || sh(t, added.Root, "git status -s") != "" {
		t.Errorf("without a commit: %+v", added)
	}
}

func TestRemoveWorktreeLosesNothing(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"mkdir node_modules; echo x >node_modules/x":               "",
		"git commit -qm x --allow-empty; git branch copy":          "",
		"git commit -qm x --allow-empty":                           "1 unpushed commit",
		"git checkout -q --detach; git commit -qm x --allow-empty": "1 unpushed commit",
		"echo b >a; echo new >new":                                 "2 uncommitted files (a, new)",
		"echo MINE >.env":                                          "1 uncommitted file (.env)",
		"git update-index --assume-unchanged a; echo b >a":         "1 uncommitted file (a)",
		"git init -q in; git -C in commit -qm x --allow-empty":     "1 unpushed commit",
	} {
		r := build(t, oneCommit+"echo .env >.worktreeinclude; echo KEY >.env")
		added := must(r.AddWorktree(t.Context(), filepath.Join(t.TempDir(), "tree"), "work"))(t)
		sh(t, added.Root, script)
		err := added.RemoveWorktree(t.Context())
		var held *Holdings
		if want == "" && (err != nil || exists(added.Root)) || want != "" && (!errors.As(err, &held) || held.String() != want || !exists(added.Root)) {
			t.Errorf("%s: %v, want %q", script, err, want)
		}
	}
}

func FuzzParseStatus(f *testing.F) {
	f.Add("# branch.oid (initial)\x001 .M N... 100644 100644 100644 a b a file\x00? x/\x00u UU N... 1 2 3 4 a b c d\x00")
	f.Fuzz(func(t *testing.T, out string) {
		if s, err := parseStatus(out); err == nil && len(s.changes)+len(s.untracked)+len(s.repos) > len(records(out)) {
			t.Errorf("more entries than records: %+v", s)
		}
	})
}
