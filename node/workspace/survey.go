package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// Survey is one look at a working tree, which costs one `git status`.
type Survey struct {
	// Fingerprint is the same for as long as a checkpoint would be. It is empty
	// when a file is so new that its time proves nothing.
	Fingerprint string

	repo   Repo
	status status
}

// Survey looks at the working tree.
func (r Repo) Survey(ctx context.Context) (Survey, error) {
	start := time.Now()
	s, err := r.status(ctx)
	if err != nil {
		return Survey{}, err
	}
	survey, sum := Survey{repo: r, status: s}, sha256.New()
	fmt.Fprintln(sum, s)
	for _, path := range s.toRead() {
		info, err := os.Lstat(filepath.Join(r.Root, path))
		if err != nil {
			continue
		}
		tick := 20 * time.Millisecond
		if info.ModTime().Nanosecond() == 0 {
			tick = 2 * time.Second // a file system that counts seconds
		}
		if start.Sub(info.ModTime()) < tick {
			return survey, nil
		}
		fmt.Fprintln(sum, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
	}
	survey.Fingerprint = string(sum.Sum(nil))
	return survey, nil
}

// Checkpoint is [Repo.Checkpoint] and [Repo.Cleaned] without a second look.
func (s Survey) Checkpoint(ctx context.Context, label string, options Options) (c Checkpoint, cleaned string, err error) {
	var rules conversions
	var asking errgroup.Group
	asking.Go(func() (err error) {
		rules, err = s.repo.conversions(ctx, s.status.toRead())
		return err
	})
	c, err = s.repo.capture(ctx, s.status, label, options)
	switch rulesErr := asking.Wait(); {
	case errors.Is(err, errShrunk):
		if c, err = s.repo.Checkpoint(ctx, label, options); err == nil {
			cleaned, err = s.repo.Cleaned(ctx, c)
		}
	case err != nil:
	case rulesErr != nil:
		err = rulesErr
	case len(rules) == 0:
		cleaned = c.Files
	default:
		cleaned, err = s.repo.cleaned(ctx, c, rules)
	}
	return c, cleaned, err
}
