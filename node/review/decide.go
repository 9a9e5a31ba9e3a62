package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/review/diff"
)

// resting returns an agent whose files and branch may be changed under it.
func (r *Reviewer) resting(id api.AgentID) (agent.Record, error) {
	record, err := r.record(id)
	if err == nil && (midTurn(record.Agent) || record.Suspended) {
		err = api.Errorf(api.Busy, "%s is in the middle of its work (%s)", record.Name, record.State).
			WithHint("wait until it has finished, or interrupt it")
	}
	return record, err
}

// unchanged reads the folder anew, and fails if that is not the diff that the
// caller read. A caller who has read none takes it as it is.
func (r *Reviewer) unchanged(ctx context.Context, p api.Reviewed) (*view, error) {
	record, err := r.record(p.ID())
	if err != nil {
		return nil, err
	}
	s, err := stateOf(record)
	if err != nil {
		return nil, err
	}
	v, err := r.look(ctx, p.ID(), readAnew)
	if read := cmp.Or(p.Version, s.Shown[r.reader(ctx)]); err == nil && read != "" && read != v.version {
		return nil, errChanged(p.ID())
	}
	return v, err
}

// conclude says what is left after a decision, which made the trees base and
// current. The caller has read all of that, if it had read the diff before.
func (r *Reviewer) conclude(ctx context.Context, before *view, base, current string, done *api.Decided) (*view, error) {
	if err := r.carryShown(ctx, before, before.version, versionOf(base, current)); err != nil {
		return nil, err
	}
	after, err := r.look(ctx, before.agent, readAnew)
	if err == nil {
		done.Left, done.Branch = after.size, string(after.now.Branch)
	}
	return after, err
}

// carryShown saves v, and holds a caller who had read one version to the next.
func (r *Reviewer) carryShown(ctx context.Context, v *view, read, next string) error {
	return r.save(v, func(s *state) {
		if s.Shown[r.reader(ctx)] == read {
			s.Shown[r.reader(ctx)] = next
		}
	})
}

// choice is a set of hunks, by id.
type choice map[string]bool

func (c choice) has(h diff.Hunk) bool   { return c[h.ID] }
func (c choice) lacks(h diff.Hunk) bool { return !c[h.ID] }

// choose finds hunks by the start of their id, or all of a file by its path.
func (v *view) choose(names []string) (choice, error) {
	const shortest = 4
	byName := map[string][]string{}
	for _, f := range v.files {
		for _, h := range f.Hunks {
			byName[f.Path] = append(byName[f.Path], h.ID)
			byName[h.ID] = []string{h.ID}
		}
	}
	chosen := choice{}
	for _, name := range names {
		ids := byName[name]
		if ids == nil && len(name) >= shortest {
			ids = slices.DeleteFunc(v.hunkIDs(), func(id string) bool { return !strings.HasPrefix(id, name) })
			if len(ids) > 1 {
				return nil, api.Errorf(api.Ambiguous, "%s could be any of the hunks %s", name, some(ids))
			}
		}
		if len(ids) == 0 {
			return nil, api.Errorf(api.NotFound, "the diff has no hunk or file %.200q", name).
				WithHint("it may have changed: see `hesperctl review diff %s`", v.agent)
		}
		for _, id := range ids {
			chosen[id] = true
		}
	}
	return chosen, nil
}

func (v *view) hunkIDs() (ids []string) {
	for _, f := range v.files {
		for _, h := range f.Hunks {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

// calm refuses to act in the middle of a rebase or the like.
func (v *view) calm() error {
	if operation := v.repo.Unfinished(); operation != "" {
		return api.Errorf(api.Busy, "a %s is unfinished in %s", operation, v.repo.Root).WithHint("finish or abort it first")
	} else if len(v.now.Conflicted) > 0 {
		return api.Errorf(api.Busy, "there are unresolved conflicts in %s", some(v.now.Conflicted))
	}
	return nil
}
