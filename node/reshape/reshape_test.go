package reshape

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/settings"
)

const lines = "one\ntwo\nthree\nfour\nfive\n"

// open starts a daemon's Wall whose stock source is one file. It builds into
// itself, unless it says "syntax error".
func open(t *testing.T, paths api.Paths, stock string) *Wall {
	t.Helper()
	host, err := agent.OpenHost(paths, agent.NewLauncher(paths, settings.Open(paths, false), nil))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { host.Close() })
	files := fstest.MapFS{"main.js": {Data: []byte(stock)}}
	return Open(Config{
		Paths: paths, Router: &api.Router{}, Starter: &agent.Starter{Host: host}, Source: files, Stock: files,
		Boot: fstest.MapFS{"boot.js": {}},
		Build: func(src fs.FS) (map[string][]byte, error) {
			data, err := fs.ReadFile(src, "main.js")
			if strings.Contains(string(data), "syntax error") {
				err = errors.New("main.js:1: syntax error")
			}
			return map[string][]byte{"main.js": data}, err
		},
		Notices: &agent.Notices{List: func(api.AgentID, *api.Agent) {}},
	})
}

func save(t *testing.T, w *Wall, text string) api.WallEdits {
	t.Helper()
	edits, err := w.do(t.Context(), func(context.Context) error { return os.WriteFile(filepath.Join(w.dir, "main.js"), []byte(text), 0o644) })
	if err != nil {
		t.Fatal(err)
	}
	return edits
}

func keep(t *testing.T, w *Wall, text string) {
	t.Helper()
	version := save(t, w, text).Preview
	if _, err := w.do(t.Context(), func(ctx context.Context) error { return w.keep(ctx, version) }); err != nil {
		t.Fatal(err)
	}
}

func shows(t *testing.T, page fs.FS, want string) {
	t.Helper()
	if got, err := fs.ReadFile(page, "main.js"); string(got) != want {
		t.Fatalf("the page is %q, %v; want %q", got, err, want)
	}
}

func home(t *testing.T) api.Paths { return api.Paths{State: t.TempDir(), Config: t.TempDir()} }

func TestOnlyAWholeVersionThatWasSeenIsKept(t *testing.T) {
	w := open(t, home(t), lines)
	seen := save(t, w, "first").Preview
	if edits := save(t, w, "syntax error"); edits.Preview != seen || !strings.Contains(edits.Problem, "main.js:1") {
		t.Fatalf("after a syntax error: %+v", edits)
	}
	shows(t, w.PreviewPage(), "first")
	save(t, w, "second")
	if _, err := w.do(t.Context(), func(ctx context.Context) error { return w.keep(ctx, seen) }); err == nil {
		t.Fatal("a Keep of one version kept another")
	}
	shows(t, w.KeptPage(), lines)

	outside := filepath.Join(t.TempDir(), "secret")
	main := filepath.Join(w.dir, "main.js")
	if err := errors.Join(os.WriteFile(outside, []byte("secret"), 0o600), os.Remove(main), os.Symlink(outside, main)); err != nil {
		t.Fatal(err)
	}
	w.work(t.Context(), func(context.Context) error { return nil })
	shows(t, w.PreviewPage(), "second")
	if edits, err := w.do(t.Context(), func(ctx context.Context) error { return w.undo(ctx, "") }); err != nil || edits.Preview != "" || len(edits.Changes) > 0 {
		t.Fatalf("after undo: %+v, %v", edits, err)
	}
}

func TestAWallThatHangsIsPutBackABoundedNumberOfTimes(t *testing.T) {
	w := open(t, home(t), lines)
	for _, text := range []string{"a", "b", "c", "d"} {
		keep(t, w, text)
	}
	if stock, _ := fs.ReadFile(w.KeptPage(), "stock/main.js"); string(stock) != lines {
		t.Fatalf("the stock wall is %q", stock)
	}
	for _, next := range []string{"c", "b", lines} {
		hung := w.kept
		if _, err := fs.ReadFile(w.KeptPage(), "boot.js"); err != nil { // a browser begins to load it, and says no more
			t.Fatal(err)
		}
		hung.timer.Reset(0)
		_ = w.changed.Until(t.Context(), func() (bool, error) { return w.state().Kept != hung.version, nil })
		w.work(t.Context(), func(context.Context) error { return nil })
		shows(t, w.KeptPage(), next)
	}
}

func TestAnUpgradeCarriesEditsOverOrKeepsThemAside(t *testing.T) {
	paths, edit := home(t), strings.NewReplacer("one", "mine").Replace
	keep(t, open(t, paths, lines), edit(lines))
	newer := strings.Replace(lines, "five", "FIVE", 1)
	w := open(t, paths, newer)
	if shows(t, w.KeptPage(), edit(newer)); w.state().Preview != "" || len(w.state().Changes) != 1 {
		t.Fatalf("after the upgrade: %+v", w.state())
	}
	clashing := strings.Replace(newer, "one", "ONE", 1)
	w = open(t, paths, clashing)
	shows(t, w.KeptPage(), clashing)
	if kept, err := w.repo.Git(t.Context(), "show", w.saved.Stranded+":main.js"); err != nil || !strings.HasPrefix(kept, "mine") {
		t.Fatalf("the edits are %q, %v", kept, err)
	}
}

func FuzzNoPathOutsideIsFree(f *testing.F) {
	root, _ := filepath.EvalSymlinks(f.TempDir())
	if err := os.Symlink("/", root+"/link"); err != nil {
		f.Fatal(err)
	}
	for _, name := range []string{"ui/a.ts", "link/etc/passwd", "link/../x", "../x", "/etc/x", ".git/config", "a/.env", "~/.ssh"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, asked string) {
		free := !blocked(within(root, asked))
		path := filepath.Join(root, asked)
		if filepath.IsAbs(asked) {
			path = filepath.Clean(asked)
		}
		if free && (!strings.HasPrefix(path+"/", root+"/") || strings.HasPrefix(path, root+"/link/") || strings.Contains(path[len(root):], "/.")) {
			t.Fatalf("%q is free", asked)
		}
	})
}
