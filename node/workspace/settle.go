package workspace

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// fewFresh is how many files git reads again sooner than settle can help.
const fewFresh = 100

// settle dates the files of a new checkout up to a second back. Git distrusts a file
// from the same second as the index, and reads it again at every status until
// the index is next written, which checkpoints never do. Nobody else may be
// using the working tree yet. A failure only costs time.
func (r Repo) settle(ctx context.Context) {
	index, err := os.Stat(filepath.Join(r.GitDir, "index"))
	if err != nil {
		return
	}
	written := index.ModTime().Truncate(time.Second)
	out, _ := r.Git(ctx, "ls-files", "-z")
	var fresh []string
	for _, name := range records(out) {
		path := filepath.Join(r.Root, name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(written) {
			fresh = append(fresh, path)
		}
	}
	if len(fresh) < fewFresh {
		return
	}
	for _, path := range fresh {
		_ = os.Chtimes(path, time.Time{}, written.Add(-time.Millisecond))
	}
	_ = r.do(ctx, "update-index", "-q", "--refresh")
}
