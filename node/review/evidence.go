package review

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/transcript"
	"hesper/node/review/diff"
	"hesper/node/review/evidence"
)

// Origins come from this many of the last checkpoints, and are given for this many hunks.
const tracedTurns, tracedHunks = 40, 10_000

func (r *Reviewer) evidence(ctx context.Context, t api.Target) (api.Evidence, error) {
	unlock := r.lock(t.ID())
	v, err := r.look(ctx, t.ID(), mayReuse)
	unlock()
	if err != nil {
		return api.Evidence{}, err
	}
	found := api.Evidence{Version: v.version, Checks: []api.CheckRun{}, Origins: map[string]api.Origin{}, Prompts: map[string]string{}}
	record, err := r.record(t.ID())
	if err != nil {
		return found, err
	}
	var entries []transcript.Entry
	if entries, found.Unknown = r.conversation(ctx, record, v); found.Unknown != "" {
		return found, nil
	}
	checkpoints, err := api.CheckpointsList.Call(api.AsDaemon(ctx), r.Router, api.ListCheckpoints{Agent: v.agent})
	if err != nil {
		return found, err
	}
	found.Checks = evidence.Checks(entries, v.lastEdits(checkpoints))
	steps, err := v.steps(ctx, checkpoints)
	if err != nil {
		return found, err
	}
	tracer := evidence.NewTracer(entries, steps)
	cited := map[int]bool{}
	for i := range v.files {
		for _, h := range v.files[i].Hunks {
			if origin, known := tracer.Origin(&v.files[i], h); known && len(found.Origins) < tracedHunks {
				found.Origins[h.ID] = origin
				for _, turn := range origin.Turns {
					cited[turn] = true
				}
			}
		}
	}
	for _, e := range entries {
		if e.Type == api.EntryPrompt && cited[e.Turn] {
			found.Prompts[strconv.Itoa(e.Turn)] = api.Line(e.Text, 200)
		}
	}
	return found, nil
}

// conversation returns an agent's transcript, or why there is none. Its edits
// are those in the working tree, by their paths from its top.
func (r *Reviewer) conversation(ctx context.Context, record agent.Record, v *view) (entries []transcript.Entry, unknown string) {
	chronicler, keeps := r.Host.Drivers[record.Kind].(driver.Chronicler)
	if !keeps {
		return nil, "agents of the kind " + string(record.Kind) + " keep no transcript"
	}
	entries, err := transcript.Whole(ctx, chronicler.Transcripts(r.Host.Surroundings(ctx, record.Recipe, record.Dir)), record.Session)
	if err != nil {
		return nil, "the transcript cannot be read: " + err.Error()
	} else if len(entries) == 0 {
		return nil, "the transcript was not found"
	}
	for i, e := range entries {
		if e.Type != api.EntryEdit {
			continue
		}
		path := e.Text
		if !filepath.IsAbs(path) {
			path = filepath.Join(record.Dir, path)
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		if entries[i].Text, err = filepath.Rel(v.repo.Root, path); err != nil || !filepath.IsLocal(entries[i].Text) {
			entries[i].Type = api.EntryTool
		}
	}
	return entries, ""
}

// lastEdits dates the last change from the files themselves, which also covers
// what a command, a person or a rejection did.
func (v *view) lastEdits(checkpoints []api.Checkpoint) (edits evidence.Edits) {
	raise := func(latest *time.Time, at time.Time) {
		if at.After(*latest) {
			*latest = at
		}
	}
	for _, c := range checkpoints {
		if c.Reason == beforeRejection {
			raise(&edits.Known, c.Taken)
		}
	}
	for _, f := range v.files {
		if info, err := os.Lstat(filepath.Join(v.repo.Root, f.Path)); err == nil {
			raise(&edits.Known, info.ModTime())
		}
		if !f.New.Absent() && f.OldPath == f.Path {
			continue
		}
		// A deletion or a rename leaves its time only on a folder, as much else does.
		for dir := filepath.Dir(f.OldPath); ; dir = filepath.Dir(dir) {
			if info, err := os.Lstat(filepath.Join(v.repo.Root, dir)); err == nil {
				raise(&edits.Possible, info.ModTime())
				break
			} else if dir == "." {
				break
			}
		}
	}
	return edits
}

// steps returns what changed from turn to turn, given checkpoints newest first.
func (v *view) steps(ctx context.Context, checkpoints []api.Checkpoint) ([]evidence.Step, error) {
	checkpoints = slices.DeleteFunc(slices.Clone(checkpoints), func(c api.Checkpoint) bool {
		return c.Reason != "turn" || c.GitDir != v.repo.CommonDir
	})
	checkpoints = checkpoints[:min(len(checkpoints), tracedTurns)]
	slices.Reverse(checkpoints)
	var steps []evidence.Step
	from := v.first.Files
	for _, c := range append(checkpoints, api.Checkpoint{Commit: v.now.Files}) {
		files, err := diff.Between(ctx, v.repo, from, c.Commit, 0)
		if err != nil && api.CodeOf(err) != api.TooLarge {
			return nil, err
		}
		steps, from = append(steps, evidence.Step{Until: c.Taken, Files: files}), c.Commit
	}
	return steps, nil
}
