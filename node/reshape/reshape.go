// Package reshape lets agents change the wall. Its safety is that one can go back.
//
// The source is a git repository of the person's. What is in its working tree is
// only ever a preview. A version has the person's rights once they keep it, and
// which that is stands in the state folder, out of the edits' reach.
package reshape

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

const (
	savedVersion = 1
	// fallbacks is how many kept versions are tried before the stock wall.
	fallbacks = 3
)

// Config is what a Wall is made of.
type Config struct {
	Paths   api.Paths
	Router  *api.Router
	Starter *agent.Starter
	Notices *agent.Notices
	// Source is the stock wall's source, and Stock what Build makes of it.
	Source, Stock fs.FS
	Build         func(source fs.FS) (map[string][]byte, error)
	// Boot holds boot.js, which runs before an edited wall and reports to Booted.
	Boot fs.FS
	// Send queues text for an agent, once for each key.
	Send func(ctx context.Context, id api.AgentID, key, text string) error
}

type saved struct {
	Version int `json:"version"`
	// Stock is the version of the stock source that the edits are on.
	Stock string `json:"stock"`
	// Kept holds commits, the one in force last.
	Kept []string `json:"kept"`
	// Stranded is the branch of edits that an upgrade could not carry over.
	Stranded string `json:"stranded,omitempty"`
}

// Wall is the person's own wall.
type Wall struct {
	Config
	dir, file string
	changed   event.Signal
	jobs      event.Queue[func(context.Context)]
	errands   errands

	// turn is held through all work on the repository, and guards repo, stock and saved.
	turn  sync.Mutex
	repo  repo
	stock *page // only its source and version
	saved saved

	mu            sync.Mutex // guards the rest
	edits         api.WallEdits
	kept, preview *page // nil for the stock wall, and for none
	good          *page // the last preview that started
	broken        string
	touched       map[api.AgentID][]string
}

// Open registers the operations. For a person who has never edited the wall it
// costs one missing file.
func Open(cfg Config) *Wall {
	w := &Wall{
		Config: cfg, dir: filepath.Join(cfg.Paths.Config, "wall"), file: filepath.Join(cfg.Paths.State, "wall-edits.json"),
		edits: api.WallEdits{Changes: []api.WallChange{}, Protected: []string{}}, touched: map[api.AgentID][]string{},
	}
	w.serve()
	w.serveErrands()
	if _, err := os.Stat(w.file); err == nil {
		w.work(context.Background(), func(context.Context) error { return nil })
	}
	return w
}

// do runs change with the repository ready, and then brings all else up to date.
func (w *Wall) do(ctx context.Context, change func(context.Context) error) (api.WallEdits, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	ctx = context.WithoutCancel(ctx)
	if err := w.prepare(ctx); err != nil {
		return api.WallEdits{}, err
	}
	err := errors.Join(change(ctx), w.loadKept(ctx))
	w.rebuild()
	changes, listErr := w.repo.changes(ctx, w.keptCommit())
	w.publish(func() { w.edits.Changes = append([]api.WallChange{}, changes...) })
	return w.state(), cmp.Or(err, listErr)
}

// work is do for a change that nobody waits for.
func (w *Wall) work(ctx context.Context, change func(context.Context) error) {
	if _, err := w.do(ctx, change); err != nil {
		w.publish(func() { w.edits.Problem = err.Error() })
	}
}

func (w *Wall) publish(change func()) {
	w.mu.Lock()
	change()
	w.edits.Kept, w.edits.Preview, w.edits.Protected = w.kept.id(), w.preview.id(), []string{}
	if w.preview != nil {
		w.edits.Protected = append(w.edits.Protected, w.preview.protected...)
	}
	w.mu.Unlock()
	w.changed.Raise()
}

func (w *Wall) state() api.WallEdits {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.edits
}

func (w *Wall) keptCommit() string {
	if n := len(w.saved.Kept); n > 0 {
		return w.saved.Kept[n-1]
	}
	return stockRef
}

func (w *Wall) save() error {
	w.saved.Version = savedVersion
	data, err := json.Marshal(w.saved)
	return cmp.Or(err, renameio.WriteFile(w.file, data, 0o600))
}

// prepare makes the repository at its first use, and carries it over an upgrade.
func (w *Wall) prepare(ctx context.Context) error {
	if w.repo.Root != "" {
		return nil
	}
	if data, err := os.ReadFile(w.file); err == nil && json.Unmarshal(data, &w.saved) == nil && w.saved.Version > savedVersion {
		return fmt.Errorf("%s was written by a newer Hesper", w.file)
	}
	stock, err := readSource(w.Source)
	if err != nil {
		return err
	}
	r, err := openRepo(ctx, w.dir)
	if err != nil {
		return err
	}
	head, _ := r.Resolve(ctx, "HEAD")
	if head == "" || w.saved.Stock != stock.version() {
		commit, err := r.commitStock(ctx, stock)
		if err == nil && head == "" {
			w.saved.Kept = nil
			_, err = r.run(ctx, git("reset", "-q", "--hard", commit))
		} else if err == nil {
			err = w.carryOver(ctx, r, commit)
		}
		if w.saved.Stock = stock.version(); err != nil {
			return err
		}
		if err := w.save(); err != nil {
			return err
		}
	}
	w.repo, w.stock = r, &page{source: stock, version: stock.version()}
	w.offerPort()
	w.jobs.Push(w.watch)
	return nil
}

// loadKept builds the kept commit, or the latest earlier one that builds.
func (w *Wall) loadKept(ctx context.Context) error {
	var kept *page
	for ; len(w.saved.Kept) > 0; w.saved.Kept = w.saved.Kept[:len(w.saved.Kept)-1] {
		if w.kept != nil && w.kept.commit == w.keptCommit() {
			return nil
		}
		src, err := readCommit(ctx, w.repo.Repo, w.keptCommit())
		if err == nil {
			kept, err = w.build(src)
		}
		if err == nil {
			kept.commit = w.keptCommit()
			break
		}
		w.publish(func() { w.edits.Problem = "A kept wall no longer builds: " + err.Error() })
	}
	w.publish(func() { w.kept = kept })
	return nil
}

func (w *Wall) keepHead(ctx context.Context) error {
	head, err := w.repo.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	w.saved.Kept = append(w.saved.Kept[max(0, len(w.saved.Kept)-fallbacks+1):], head)
	if same, _ := w.repo.run(ctx, git("diff", "--name-only", stockRef, head)); same == "" {
		w.saved.Kept = nil
	}
	return w.save()
}

// rest commits what is lying in the working tree, unless an agent is at work in it.
func (w *Wall) rest(ctx context.Context) error {
	if busy := w.editing(); len(busy) > 0 {
		return api.Errorf(api.Busy, "%s is still editing the wall", busy[0]).WithHint("wait for it, or `hesperctl interrupt %s`", busy[0])
	}
	return w.repo.commit(ctx, "Edits made by hand")
}

func (w *Wall) keep(ctx context.Context, version string) error {
	if err := w.rest(ctx); err != nil {
		return err
	}
	src, err := readCommit(ctx, w.repo.Repo, "HEAD")
	if err != nil {
		return err
	}
	if version == "" || version != w.state().Preview || version != src.version() {
		return api.Errorf(api.Exists, "that is not the preview that is waiting").WithHint("`hesperctl wall changes` shows how things stand")
	}
	return w.keepHead(ctx)
}

func (w *Wall) undo(ctx context.Context, id string) error {
	if err := w.rest(ctx); err != nil {
		return err
	}
	changes, err := w.repo.changes(ctx, w.keptCommit())
	if err != nil {
		return err
	}
	unkept, err := w.repo.run(ctx, git("diff", "--name-only", w.keptCommit(), "HEAD"))
	if err != nil {
		return err
	}
	if id == "" && unkept != "" {
		return w.repo.restore(ctx, w.keptCommit(), "Undo what was not kept", slices.DeleteFunc(changes, func(c api.WallChange) bool { return c.Kept }))
	}
	at := slices.IndexFunc(changes, func(c api.WallChange) bool { return len(id) <= len(c.ID) && c.ID[:len(id)] == id })
	if at < 0 {
		return api.Errorf(api.NotFound, "the wall has no such change to undo")
	}
	if _, err := w.repo.run(ctx, git("revert", "--no-commit", changes[at].ID)); err != nil {
		_, _ = w.repo.run(ctx, git("revert", "--abort"))
		return api.Errorf(api.Busy, "later changes build on %s", changes[at].ID).WithHint("undo those first")
	}
	if err := w.repo.commitUndo(ctx, "Undo: "+changes[at].Subject, changes[at]); err != nil || unkept != "" {
		return err
	}
	return w.keepHead(ctx) // it has nothing that was not kept before
}

// reset always brings the stock wall back. The source follows if no agent is in it.
func (w *Wall) reset(ctx context.Context) error {
	w.saved.Kept = nil
	if err := cmp.Or(w.save(), w.rest(ctx)); err != nil {
		return fmt.Errorf("the stock wall runs, and the edits are a preview again: %w", err)
	}
	changes, err := w.repo.changes(ctx, stockRef)
	if err != nil || len(changes) == 0 {
		return err
	}
	return w.repo.restore(ctx, stockRef, "Go back to the stock wall", changes)
}
