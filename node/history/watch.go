package history

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watchBudget bounds what watching takes from the system: on Linux a watch for
// each folder, on macOS a descriptor for each file in one.
const watchBudget = 4000

// watcher collects the paths that change below some roots.
type watcher struct {
	notify *fsnotify.Watcher // nil if the system has none left
	home   string
	wake   func()

	mu      sync.Mutex
	roots   []string
	changed map[string]struct{}
	// partial says that some changes go unnoticed.
	partial bool
}

func (w *watcher) run(ctx context.Context) {
	for {
		select {
		case e := <-w.notify.Events:
			if e.Op != fsnotify.Chmod {
				w.event(e)
			}
		case <-w.notify.Errors: // events were lost
			w.touchRoots()
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) event(e fsnotify.Event) {
	w.mu.Lock()
	roots := w.roots
	w.mu.Unlock()
	switch {
	case slices.ContainsFunc(roots, func(root string) bool { return within(root, e.Name) }):
		if !e.Has(fsnotify.Write) { // a root, or a folder on the way to one, came or went
			w.follow(roots)
		}
	case slices.ContainsFunc(roots, func(root string) bool { return within(e.Name, root) }):
		if e.Has(fsnotify.Create) {
			w.add(foldersBelow(e.Name, roots))
		}
		w.touch(e.Name)
	}
}

// touch reports paths as changed.
func (w *watcher) touch(paths ...string) {
	w.mu.Lock()
	for _, path := range paths {
		w.changed[path] = struct{}{}
	}
	w.mu.Unlock()
	w.wake()
}

func (w *watcher) touchRoots() {
	w.mu.Lock()
	roots := w.roots
	w.mu.Unlock()
	w.touch(roots...)
}

func (w *watcher) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer clear(w.changed)
	return slices.Collect(maps.Keys(w.changed))
}

func (w *watcher) isPartial() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.partial
}

// follow watches the roots, and reports them as changed. Where one is missing
// it watches for it to appear.
func (w *watcher) follow(roots []string) {
	w.mu.Lock()
	w.roots, w.partial = roots, false
	w.mu.Unlock()
	var folders []folder
	for _, root := range roots {
		// Looking twice catches a folder made between the look and the watch.
		for last, nearest := "", existingAncestor(root); nearest != last; last, nearest = nearest, existingAncestor(root) {
			if nearest == w.home && runtime.GOOS == "darwin" {
				w.miss() // opening all that is in HOME would make macOS ask for permissions
			} else {
				w.add([]folder{{path: nearest}})
			}
		}
		folders = append(folders, foldersBelow(root, roots)...)
	}
	w.add(folders)
	w.touch(roots...)
}

func existingAncestor(path string) string {
	for {
		if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

func (w *watcher) miss() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partial = true
}

// add watches folders, the most recently changed first.
func (w *watcher) add(folders []folder) {
	slices.SortStableFunc(folders, func(a, b folder) int { return b.modified.Compare(a.modified) })
	spent := 0
	for _, f := range folders {
		if spent++; runtime.GOOS == "darwin" {
			spent += f.files
		}
		if spent > watchBudget || w.notify == nil || w.notify.Add(f.path) != nil {
			w.miss()
			return
		}
	}
}

type folder struct {
	path string
	// modified is the latest change to it or below it.
	modified time.Time
	files    int
}

// foldersBelow lists dir and the folders in it that can hold transcripts.
func foldersBelow(dir string, roots []string) (folders []folder) {
	at := map[string]int{}
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what has vanished needs no watch
		}
		path = filepath.Clean(path)
		if !entry.IsDir() {
			folders[at[filepath.Dir(path)]].files++
			return nil
		}
		info, err := entry.Info()
		if err != nil || !holdsTranscripts(path, roots) {
			return fs.SkipDir
		}
		at[path], folders = len(folders), append(folders, folder{path: path, modified: info.ModTime()})
		for parent := filepath.Dir(path); within(parent, dir); parent = filepath.Dir(parent) {
			if f := &folders[at[parent]]; f.modified.Before(info.ModTime()) {
				f.modified = info.ModTime()
			}
		}
		return nil
	})
	return folders
}

// holdsTranscripts leaves out the large folders that CLIs keep beside them.
func holdsTranscripts(dir string, roots []string) bool {
	return slices.Contains(roots, dir) || !slices.Contains([]string{"tool-results", "snapshot", "storage", "log", "bin", "tool-output", "repos", "worktree"}, filepath.Base(dir))
}
