package review

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"hesper/node/api"
	"hesper/node/workspace"
)

// beforeRejection is the reason of the checkpoint that precedes one.
const beforeRejection = "reject"

func (r *Reviewer) reject(ctx context.Context, p api.RejectHunks) (done api.Decided, err error) {
	if len(p.Hunks) == 0 {
		return done, api.Errorf(api.Usage, "name the hunks to reject")
	}
	defer r.lock(p.ID())()
	record, err := r.resting(p.ID())
	if err != nil {
		return done, err
	}
	v, err := r.unchanged(ctx, p.Reviewed)
	if err != nil {
		return done, err
	}
	chosen, err := v.choose(p.Hunks)
	if err = cmp.Or(err, v.calm()); err != nil {
		return done, err
	}
	edits, err := v.without(ctx, chosen)
	if err != nil {
		return done, err
	}
	current, err := v.repo.Edit(ctx, v.current, edits)
	if err != nil {
		return done, err
	}
	_, kept, err := r.Checkpoints.Take(ctx, record, beforeRejection)
	if err != nil {
		return done, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := v.repo.Apply(ctx, v.current, current); err != nil {
		return done, api.Errorf(api.Busy, "nothing was rejected: %w", err)
	}
	done.Hunks, done.Checkpoint = len(chosen), kept.ID
	if err := v.noteRejection(ctx, current); err != nil {
		return done, err
	}
	if done.Notes, err = v.unstage(ctx, edits); err != nil {
		return done, err
	}
	_, err = r.conclude(ctx, v, v.base, current, &done)
	return done, err
}

// without returns the edits that take hunks out of the current tree.
func (v *view) without(ctx context.Context, chosen choice) (workspace.Listing, error) {
	edits := workspace.Listing{}
	for _, f := range v.files {
		if !slices.ContainsFunc(f.Hunks, chosen.has) {
			continue
		} else if f.Old.Submodule() || f.New.Submodule() {
			return nil, api.Errorf(api.Usage, "%s is a submodule, which a review does not change", f.Path).WithHint("use git there, or send the agent a note")
		}
		path, left, err := f.With(ctx, v.repo, chosen.lacks)
		if err != nil {
			return nil, err
		}
		edits[f.Path] = workspace.Object{}
		edits[path] = left
	}
	return edits, nil
}

// noteRejection stacks the trees before and after on those of earlier rejections.
func (v *view) noteRejection(ctx context.Context, after string) error {
	top, err := v.repo.Resolve(ctx, workspace.Ref(rejectedLabel(v.agent)))
	if err != nil {
		return err
	}
	// The stack's ref moves once, so that it never has half of a pair.
	before, err := v.repo.Pin(ctx, workspace.ReviewLabel(v.agent), v.current, top, "Review: before a rejection")
	if err == nil {
		_, err = v.repo.Pin(ctx, rejectedLabel(v.agent), after, before, "Review: after a rejection")
	}
	return err
}

// unstage takes rejected changes out of the index too, and says where they
// remain in commits.
func (v *view) unstage(ctx context.Context, edits workspace.Listing) (notes []string, err error) {
	t, err := v.trees(ctx)
	if err != nil || v.repo.Plain {
		return nil, err
	}
	committed := slices.DeleteFunc(t.unaccepted(), func(path string) bool {
		left, rejected := edits[path]
		return !rejected || left == t.head[path]
	})
	if len(committed) > 0 {
		notes = []string{"the agent has commits that change " + some(committed) + "; they stay, and accepting the rest commits the rejection"}
	}
	maps.DeleteFunc(edits, func(path string, _ workspace.Object) bool { return t.index[path] == t.head[path] })
	staged, err := t.restaged(ctx, v.repo, t.current, edits)
	if err != nil {
		return notes, err
	}
	return notes, v.repo.Stage(ctx, v.now, staged)
}

func (r *Reviewer) undoReject(ctx context.Context, t api.Target) (done api.Decided, err error) {
	defer r.lock(t.ID())()
	record, err := r.resting(t.ID())
	if err != nil {
		return done, err
	}
	v, err := r.look(ctx, t.ID(), readAnew)
	if err != nil {
		return done, err
	}
	label := rejectedLabel(v.agent)
	top, err := v.repo.Resolve(ctx, workspace.Ref(label))
	if err != nil {
		return done, err
	} else if top == "" {
		return done, api.Errorf(api.NotFound, "no rejection of %s's work is left to undo on this machine", record.Name)
	}
	below, err := v.repo.Resolve(ctx, top+"~2")
	if err != nil {
		return done, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := v.repo.Apply(ctx, top, top+"^"); err != nil {
		return done, api.Errorf(api.Busy, "the rejected hunks no longer fit, so nothing was changed: %w", err).
			WithHint("`hesperctl checkpoints ls %s` has the folder from before each rejection", v.agent)
	}
	if below == "" {
		err = v.repo.Drop(ctx, label)
	} else {
		err = v.repo.Keep(ctx, below, label)
	}
	if err != nil {
		return done, err
	}
	after, err := r.look(ctx, v.agent, readAnew)
	if err != nil {
		return done, err
	}
	done.Hunks = max(len(after.hunkIDs())-len(v.hunkIDs()), 1)
	done.Left, done.Branch = after.size, string(after.now.Branch)
	return done, r.carryShown(ctx, after, v.version, after.version)
}
