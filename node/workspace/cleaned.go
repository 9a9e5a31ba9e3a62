package workspace

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
)

// Cleaned returns the tree that `git add -A` would have recorded for a
// checkpoint: Files after line-ending conversion and clean filters.
func (r Repo) Cleaned(ctx context.Context, c Checkpoint) (string, error) {
	changed, err := r.difference(ctx, c.Staged, c.Files)
	if err != nil {
		return "", err
	}
	converted, err := r.converted(ctx, changed)
	if err != nil || len(converted) == 0 {
		return c.Files, err
	}
	var updates []string
	err = r.readBlobs(ctx, converted, func(e entry, content io.Reader) error {
		id, err := r.GitInput(ctx, content, nil, "hash-object", "-w", "--stdin", "--path", e.path)
		updates = append(updates, e.mode+" "+id+"\t"+e.path)
		return err
	})
	if err != nil {
		return "", err
	}
	return r.editTree(ctx, c.Files, updates)
}

// converted picks the files that git may convert on their way in.
func (r Repo) converted(ctx context.Context, entries []entry) ([]entry, error) {
	autocrlf, err := r.lookup(ctx, "config", "core.autocrlf")
	if err != nil {
		return nil, err
	}
	var files []entry
	var paths []string
	for _, e := range entries {
		if e.mode == modeFile || e.mode == modeProgram {
			files, paths = append(files, e), append(paths, e.path)
		}
	}
	out, err := r.GitInput(ctx, terminated(paths, "\x00"), nil, "check-attr", "-z", "--stdin", "text", "eol", "filter", "ident", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	filtered, text := map[string]bool{}, map[string]bool{}
	for answer := records(out); len(answer) >= 3; answer = answer[3:] {
		switch path, name, value := answer[0], answer[1], answer[2]; {
		case value == "unspecified" || value == "unset":
		case name == "text" || name == "eol":
			text[path] = true
		default:
			filtered[path] = true
		}
	}
	var picked, maybe []entry
	for _, e := range files {
		if filtered[e.path] {
			picked = append(picked, e)
		} else if text[e.path] || autocrlf != "" && autocrlf != "false" {
			maybe = append(maybe, e)
		}
	}
	err = r.readBlobs(ctx, maybe, func(e entry, content io.Reader) error {
		if _, err := bufio.NewReader(content).ReadString('\r'); err == nil {
			picked = append(picked, e)
		}
		return nil
	})
	return picked, err
}

// editTree applies records of "MODE ID\tPATH" to a tree, in an index of its own.
func (r Repo) editTree(ctx context.Context, tree string, updates []string) (string, error) {
	dir, err := os.MkdirTemp("", "hesper-index")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}
	if _, err := r.GitInput(ctx, nil, env, "read-tree", tree); err != nil {
		return "", err
	}
	if _, err := r.GitInput(ctx, terminated(updates, "\x00"), env, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return r.GitInput(ctx, nil, env, "write-tree")
}
