package workspace

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Cleaned returns the tree that `git add -A` would have recorded for a
// checkpoint: Files after line-ending conversion and clean filters.
func (r Repo) Cleaned(ctx context.Context, c Checkpoint) (string, error) {
	return r.cleaned(ctx, c, nil)
}

// cleaned asks for the rules itself if they are nil.
func (r Repo) cleaned(ctx context.Context, c Checkpoint, rules conversions) (string, error) {
	changed, err := r.difference(ctx, c.Staged, c.Files)
	changed = slices.DeleteFunc(changed, func(e entry) bool { return e.mode != modeFile && e.mode != modeProgram })
	if err == nil && rules == nil {
		var paths []string
		for _, e := range changed {
			paths = append(paths, e.path)
		}
		rules, err = r.conversions(ctx, paths)
	}
	if err != nil {
		return "", err
	}
	converted, err := r.converted(ctx, changed, rules)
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

// conversions has the files that git may convert on their way in: true for any
// content, and false if only line endings may change.
type conversions map[string]bool

func (r Repo) conversions(ctx context.Context, paths []string) (conversions, error) {
	rules := conversions{}
	if len(paths) == 0 {
		return rules, nil
	}
	autocrlf, err := r.lookup(ctx, "config", "core.autocrlf")
	if err != nil {
		return nil, err
	}
	if autocrlf != "" && autocrlf != "false" {
		for _, path := range paths {
			rules[path] = false
		}
	}
	out, err := r.GitInput(ctx, terminated(paths, "\x00"), nil, "check-attr", "-z", "--stdin", "text", "eol", "filter", "ident", "working-tree-encoding")
	for answer := records(out); len(answer) >= 3; answer = answer[3:] {
		if path, name, value := answer[0], answer[1], answer[2]; value != "unspecified" && value != "unset" {
			rules[path] = rules[path] || name != "text" && name != "eol"
		}
	}
	return rules, err
}

// converted picks the files that git converts on their way in.
func (r Repo) converted(ctx context.Context, files []entry, rules conversions) ([]entry, error) {
	var picked, maybe []entry
	for _, e := range files {
		if filtered, ruled := rules[e.path]; filtered {
			picked = append(picked, e)
		} else if ruled {
			maybe = append(maybe, e)
		}
	}
	err := r.readBlobs(ctx, maybe, func(e entry, content io.Reader) error {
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
