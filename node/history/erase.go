package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/node/pool"
)

// eraser archives and deletes. A deletion is a statement, so it reaches a
// machine that was off, and outlasts any reindexing.
type eraser struct {
	*queries
	mirrors *mirrors

	mu sync.Mutex
	// done has the statements that this process has acted on.
	done map[pool.Statement[bool]]bool
}

func (e *eraser) register(r *api.Router) {
	e.done = map[pool.Statement[bool]]bool{}
	api.HistoryArchive.Handle(r, e.archive)
	api.HistoryDelete.Handle(r, e.delete)
}

func (e *eraser) archive(ctx context.Context, req api.ArchiveConversation) (api.Conversation, error) {
	cs, err := e.find(ctx, req.ConversationRef)
	if err != nil {
		return api.Conversation{}, err
	}
	id := cs.head().ID
	if req.Undo {
		err = e.Docs.Delete(archiveDoc, id)
	} else {
		err = e.Docs.Set(archiveDoc, id, true)
	}
	if err == nil {
		e.marks.setArchived(id, !req.Undo)
	}
	return e.describe(cs, e.occupants()), err
}

func (e *eraser) delete(ctx context.Context, req api.DeleteConversation) (api.Conversation, error) {
	cs, err := e.find(ctx, req.ConversationRef)
	if err != nil {
		return api.Conversation{}, err
	}
	out := e.describe(cs, e.occupants())
	if out.Live {
		return out, api.Errorf(api.Busy, "agent %s is running in this conversation", out.Agent).WithHint("`hesperctl close %s` first", out.Agent)
	}
	for _, c := range cs {
		if name := e.Pool.Name(c.Machine); c.Machine != e.self && e.Pool.Roll().IsMember(c.Machine) && !e.Pool.Controls(e.self, c.Machine) {
			return out, api.Errorf(api.Forbidden, "this machine does not control %s, which has the conversation", name).
				WithHint("run `hesperctl machines allow %s` on %s", e.Pool.Name(e.self), name)
		}
	}
	if req.File {
		if err := e.removeFile(ctx, out.ID); err != nil {
			return out, err
		}
		err = e.marks.removals.Make(out.ID, true)
	}
	if err = cmp.Or(err, e.marks.deletions.Make(out.ID, true)); err != nil {
		return out, err
	}
	return out, e.apply(ctx)
}

func (e *eraser) run(ctx context.Context) error {
	wake := newBell()
	defer e.Pool.Watch(func(api.Machine) { wake.ring() })() // the right may arrive after the deletion
	var marks sync.WaitGroup
	defer marks.Wait()
	marks.Go(func() { _ = e.marks.changed.Until(ctx, func() (bool, error) { wake.ring(); return false, nil }) })
	return wake.serve(ctx, "delete conversations", func(ctx context.Context) (time.Duration, error) { return 0, e.apply(ctx) })
}

// apply acts on every deletion and removal that is new.
func (e *eraser) apply(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.marks.deletions.List("") {
		if e.done[s] {
			continue
		}
		whole, err := e.erase(s.Key)
		if err != nil {
			return err
		}
		e.done[s] = whole
	}
	for _, s := range e.marks.removals.List("") {
		answered := slices.ContainsFunc(e.marks.removed.List(s.Key), func(answer pool.Statement[bool]) bool { return answer.Author == e.self })
		if answered || !e.marks.speaksFor(s.Author, e.self) {
			continue
		}
		if err := e.own.awaitListed(ctx); err != nil {
			return err
		}
		err := e.removeFile(ctx, s.Key)
		if err != nil {
			slog.Warn("history: a deleted conversation's file stays", "conversation", s.Key, "err", err)
		}
		if err := e.marks.removed.Make(s.Key, err == nil); err != nil {
			return err
		}
	}
	return nil
}

// erase drops the copies of a conversation and of its subagents whose deletion
// counts, and reports whether that was all of them.
func (e *eraser) erase(id string) (whole bool, err error) {
	e.own.mu.Lock()
	defer e.own.mu.Unlock()
	var own, others []*index.Copy
	whole = true
	err = e.index.Write(func(t *index.Tx) error {
		direct, err := t.Copies(id)
		subagents, subErr := t.Subagents(id)
		err = cmp.Or(err, subErr)
		for _, c := range append(direct, subagents...) {
			switch {
			case !e.marks.isDeleted(c):
				whole = false
			case c.Machine == e.self:
				own = append(own, c)
				err = cmp.Or(err, e.dropRecording(c))
			default:
				others = append(others, c)
				err = cmp.Or(err, t.Drop(c))
			}
		}
		if len(own) > 0 && err == nil {
			// In its own name it stays deleted if the one who asked loses control.
			err = e.marks.deletions.Make(id, true)
		}
		return cmp.Or(err, e.own.expel(t, own))
	})
	return whole, errors.Join(err, e.mirrors.forget(append(own, others...)))
}

// dropRecording removes the terminal that showed a conversation, unless its agent is still at work.
func (e *eraser) dropRecording(c *index.Copy) (err error) {
	if r, here := e.Host.Get(c.Agent.ID); here && r.Live() {
		return nil
	}
	for _, dir := range e.recordingsOf(c) {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// removeFile deletes the CLI's own copy on this machine, if it has one that nothing uses.
func (e *eraser) removeFile(ctx context.Context, id string) error {
	j, err := e.own.locate(id)
	if api.CodeOf(err) == api.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	if e.occupants()[id].Live() || j.store.InUse(ctx, j.Source) {
		return api.Errorf(api.Busy, "the conversation is open on %s", e.Pool.Name(e.self)).WithHint("end it first")
	}
	return j.store.Remove(ctx, j.Source)
}
