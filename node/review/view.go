package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/review/diff"
	"hesper/node/workspace"
)

const (
	contextLines = 3
	// readLimit keeps a forgotten data set from being read at every look.
	readLimit = 256 << 20
	// Views keep their files for reuse up to this number, and this many changed lines in all.
	keptViews, keptLines = 32, 200_000
)

// view is an agent's review at one moment. It does not change.
type view struct {
	agent api.AgentID
	repo  workspace.Repo
	// first and now are the folder before the agent's first turn, and at this moment.
	first, now workspace.Checkpoint
	// start and current are their trees as git would commit them, and base is
	// start with all that has been accepted.
	start, base, current string
	version              string
	files                []diff.File
	size                 api.DiffSize
	notes                []string
	// bare says that files were dropped to save memory.
	bare bool
	// dir, accepted and fingerprint say whether the view still holds.
	dir, accepted, fingerprint string
}

type freshness int

const (
	readAnew freshness = iota
	mayReuse           // if git's status and the files' times are the same
	sizeOnly           // the same, and the view may be bare
)

// look returns an agent's review as it is now. The caller holds the agent's lock.
func (r *Reviewer) look(ctx context.Context, id api.AgentID, fresh freshness) (*view, error) {
	record, err := r.record(id)
	if err != nil {
		return nil, err
	}
	s, err := stateOf(record)
	if err != nil {
		return nil, err
	}
	v := &view{agent: id, dir: record.Dir, accepted: s.Accepted}
	last := r.lastView(id)
	var survey workspace.Survey
	if last != nil && last.dir == v.dir && fresh != readAnew {
		// On a failure, the full look below has the better words.
		if survey, err = last.repo.Survey(ctx); err == nil {
			if r.holds(last, survey.Fingerprint) && (!last.bare || fresh == sizeOnly) {
				return last, nil
			}
			v.repo, v.first, v.start = last.repo, last.first, last.start
		}
	}
	if v.start == "" {
		if survey, err = r.begin(ctx, record, v); err != nil {
			return nil, err
		}
	}
	if err := v.read(ctx, survey, last); err != nil {
		return nil, fmt.Errorf("review of %s: %w", record.Name, err)
	}
	r.keep(v)
	return v, r.save(v, func(*state) {})
}

// holds reports whether v is still true of a folder with that fingerprint.
func (r *Reviewer) holds(v *view, fingerprint string) bool {
	record, _ := r.Host.Get(v.agent)
	s, err := stateOf(record)
	return err == nil && fingerprint != "" && fingerprint == v.fingerprint && record.Dir == v.dir && s.Accepted == v.accepted
}

func (r *Reviewer) begin(ctx context.Context, record agent.Record, v *view) (_ workspace.Survey, err error) {
	if v.repo, v.first, err = r.Checkpoints.Baseline(ctx, record); err == nil {
		v.start, err = v.repo.Cleaned(ctx, v.first)
	}
	if err != nil {
		return workspace.Survey{}, err
	}
	return v.repo.Survey(ctx)
}

func (v *view) read(ctx context.Context, survey workspace.Survey, last *view) (err error) {
	v.fingerprint = survey.Fingerprint
	if v.now, v.current, err = survey.Checkpoint(ctx, workspace.ReviewLabel(v.agent), workspace.Options{Limit: readLimit, Partial: true}); err != nil {
		return err
	}
	if v.base = v.start; v.accepted != "" {
		if tree, err := v.repo.Git(ctx, "rev-parse", "--verify", "--end-of-options", v.accepted+"^{tree}"); err == nil {
			v.base = tree
		} else {
			v.notes = append(v.notes, "the record of what was accepted is not in this repository, so those changes show again")
		}
	}
	v.version = versionOf(v.base, v.current)
	if last != nil && last.base == v.base && last.current == v.current && !last.bare && len(last.unread())+len(v.unread()) == 0 {
		v.files = last.files
	} else if v.files, err = diff.Between(ctx, v.repo, v.base, v.current, contextLines); err != nil {
		return err
	}
	if unread := v.unread(); len(unread) > 0 {
		v.files = slices.DeleteFunc(v.files, func(f diff.File) bool { return slices.Contains(unread, workspace.Path(f.Path)) })
		v.notes = append(v.notes, "too large to compare, and left out: "+some(unread))
	}
	if len(v.now.Nested) > 0 {
		v.notes = append(v.notes, "changes inside other repositories are left out: "+some(slices.Sorted(maps.Keys(v.now.Nested))))
	}
	v.size = diff.Size(v.files)
	return nil
}

func versionOf(base, current string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(base+current)))
}

// unread lists the files that one of the two checkpoints lacks.
func (v *view) unread() []workspace.Path {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.first.Omitted, v.now.Omitted))))
}

// some names the first few of a list.
func some[S ~string](names []S) string {
	const few = 5
	var text []string
	for _, name := range names[:min(few, len(names))] {
		text = append(text, api.Line(string(name), 200))
	}
	if len(names) > few {
		text = append(text, fmt.Sprintf("and %d more", len(names)-few))
	}
	return strings.Join(text, ", ")
}

func (r *Reviewer) lastView(id api.AgentID) *view {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.recent, func(v *view) bool { return v.agent == id }); i >= 0 {
		return r.recent[i]
	}
	return nil
}

func (r *Reviewer) keep(v *view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = append(slices.DeleteFunc(r.recent, func(old *view) bool { return old.agent == v.agent }), v)
	lines := 0
	for i, old := range slices.Backward(r.recent) {
		if old.bare {
			break
		} else if lines += old.size.Added + old.size.Removed; old != v && (lines > keptLines || len(r.recent)-i > keptViews) {
			bare := *old
			bare.files, bare.bare, r.recent[i] = nil, true, &bare
		}
	}
}

func (r *Reviewer) diff(ctx context.Context, p api.DiffRequest) (api.Diff, error) {
	defer r.lock(p.ID())()
	// Later pages come from the view of the first, even while the agent works on.
	v := r.lastView(p.ID())
	if p.From == 0 || v == nil || v.bare || v.version != p.Version {
		var err error
		if v, err = r.look(ctx, p.ID(), mayReuse); err != nil {
			return api.Diff{}, err
		}
	}
	switch {
	case p.From != 0 && v.version != p.Version:
		return api.Diff{}, errChanged(v.agent)
	case p.From < 0 || p.From > len(v.files):
		return api.Diff{}, api.Errorf(api.Usage, "the diff has %d files, so no page starts at %d", len(v.files), p.From)
	}
	page := api.Diff{Version: v.version, Size: v.size, Branch: string(v.now.Branch), Notes: slices.Concat(v.notes, r.company(v))}
	page.Files, page.Next = diff.Page(v.files, p.From, p.Words)
	if len(v.files) == 0 && v.now.Head != v.first.Head {
		if err := v.nextStep(ctx, &page); err != nil {
			return page, err
		}
	}
	if p.Remember && p.From == 0 {
		return page, r.save(v, func(s *state) { s.Shown[r.reader(ctx)] = v.version })
	}
	return page, nil
}

// company warns of other agents in the same working tree, whose work is in the diff too.
func (r *Reviewer) company(v *view) []string {
	var names []string
	for _, other := range r.Host.List() {
		if other.ID != v.agent && !other.Closed && other.Kind != api.Shell && other.Dir == v.dir {
			names = append(names, other.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return []string{"other agents work in the same folder, and their changes show here too: " + some(names)}
}

func errChanged(id api.AgentID) error {
	return api.Errorf(api.Busy, "the diff has changed since it was read, so nothing was done").WithHint("read it again: `hesperctl review diff %s`", id)
}
