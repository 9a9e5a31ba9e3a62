package workspace

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// entry is what a path became between two trees. A deleted one has modeAbsent.
type entry struct {
	path           string
	mode, id       string
	oldMode, oldID string
}

func (r Repo) difference(ctx context.Context, from, to string) ([]entry, error) {
	if from == to {
		return nil, nil
	}
	out, err := r.Git(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	var entries []entry
	for rest := records(out); len(rest) >= 2 && err == nil; rest = rest[2:] {
		e := entry{path: rest[1]}
		_, err = fmt.Sscanf(rest[0], ":%s %s %s %s", &e.oldMode, &e.mode, &e.oldID, &e.id)
		entries = append(entries, e)
	}
	return entries, err
}

// readBlobs calls use with the content of each entry, in order.
func (r Repo) readBlobs(ctx context.Context, entries []entry, use func(entry, io.Reader) error) error {
	if len(entries) == 0 {
		return nil
	}
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.id
	}
	output, sink := io.Pipe()
	var git errgroup.Group
	git.Go(func() error {
		_, err := r.run(ctx, call{args: []string{"cat-file", "--buffer", "--batch=%(objectsize)"}, stdin: terminated(ids, "\n"), stdout: sink})
		return sink.CloseWithError(err)
	})
	defer git.Wait() //nolint:errcheck // the failure reaches the reader through the pipe
	defer output.Close()
	in := bufio.NewReaderSize(output, 64<<10)
	for _, e := range entries {
		header, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			return fmt.Errorf("the content of %s is missing from the repository", e.path)
		}
		content := &io.LimitedReader{R: in, N: size}
		if err := use(e, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, in, content.N+1); err != nil {
			return err
		}
	}
	return nil
}

// present returns those of ids that the repository has, in order.
func (r Repo) present(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	// Unlike cat-file, rev-list does not make a partial clone fetch what it lacks.
	out, err := r.GitInput(ctx, terminated(ids, "\n"), nil, "rev-list", "--ignore-missing", "--missing=allow-any",
		"--no-walk", "--objects", "--no-object-names", "--filter=tree:0", "--stdin")
	found := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		found[id] = true
	}
	var have []string
	for _, id := range ids {
		if found[id] {
			have = append(have, id)
			delete(found, id)
		}
	}
	return have, err
}
