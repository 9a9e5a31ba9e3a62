package reshape

import (
	"context"
	"fmt"

	"hesper/node/agent"
	"hesper/node/api"
)

// carryOver merges a new stock source into the kept wall and the working tree.
// If either conflicts or no longer builds, the edits go to a branch of their own.
func (w *Wall) carryOver(ctx context.Context, r repo, stock string) error {
	if err := r.commit(ctx, "Edits made by hand"); err != nil {
		return err
	}
	head, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	var kept []string
	base := stock
	if len(w.saved.Kept) > 0 {
		if base, err = w.merge(ctx, r, w.keptCommit(), stock); err == nil {
			kept = []string{base}
		}
	}
	merged := base
	if err == nil && head != w.keptCommit() {
		merged, err = w.merge(ctx, r, head, base)
	}
	if w.saved.Kept = kept; err != nil {
		merged, w.saved.Kept, w.saved.Stranded = stock, nil, "edits-"+head[:12]
		if _, err := r.run(ctx, git("branch", "-f", w.saved.Stranded, head)); err != nil {
			return err
		}
	}
	_, err = r.run(ctx, git("reset", "-q", "--hard", merged))
	return err
}

func (w *Wall) merge(ctx context.Context, r repo, edits, base string) (string, error) {
	tree, err := r.run(ctx, git("merge-tree", "--write-tree", edits, base))
	if err != nil {
		return "", err
	}
	src, err := readCommit(ctx, r.Repo, tree)
	if err == nil {
		_, err = w.build(src)
	}
	if err != nil {
		return "", err
	}
	return r.run(ctx, git("commit-tree", "--no-gpg-sign", "-m", "Carry the edits onto Hesper "+api.Version, "-p", edits, "-p", base, tree))
}

// offerPort asks whether an agent should redo stranded edits. The turn is held.
func (w *Wall) offerPort() {
	branch := w.saved.Stranded
	if branch == "" {
		return
	}
	w.Notices.Raise(api.Notice{ID: agent.IDFrom(w.dir + branch), Name: "wall", Link: "changes", Attention: api.Attention{
		ID: branch, Kind: api.Question, Title: "Your edits to the wall do not fit this version of Hesper",
		Detail:  fmt.Sprintf("The stock wall runs. The edits are on the branch %s in %s.", branch, w.dir),
		Choices: []string{"Have an agent port them", "Leave them"},
	}}, func(ctx context.Context, a api.Answer) error {
		var diff string
		if _, err := w.do(ctx, func(ctx context.Context) (err error) {
			diff, err = w.repo.run(ctx, git("diff", stockRef+"..."+branch))
			return err
		}); err != nil {
			return err
		}
		if a.Choice == 1 {
			task := "Port my earlier edits to this version of the wall\n\nThey were:\n\n" + api.Clip(diff, api.MaxText/2)
			if _, err := w.edit(ctx, api.EditWall{Task: task}); err != nil {
				return err
			}
		}
		_, err := w.do(ctx, func(context.Context) error { w.saved.Stranded = ""; return w.save() })
		return err
	})
}
