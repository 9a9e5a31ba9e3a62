package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// refPrefix is where checkpoints are kept alive.
const refPrefix = "refs/hesper/"

const checkpointVersion = 1

// ErrNoCheckpoint says that a repository does not hold a checkpoint.
var ErrNoCheckpoint = errors.New("no such checkpoint")

// Checkpoint is the state of a working tree, stored as three commits on top of
// HEAD: ID~2 has the index, ID~1 the tracked files, and ID the untracked ones too.
//
// Files that differ from the index are stored as they are on disk, without
// line-ending conversion or filters. See Cleaned for what git would store.
type Checkpoint struct {
	ID string
	// Staged and Files are the trees of the index and of all files.
	Staged, Files string
	Details
	// inner holds the checkpoints of Details.Nested, where they were at hand.
	inner map[Path]Checkpoint
}

// Details is what trees cannot say. It is stored in the last commit's message.
type Details struct {
	Version int `json:"version"`
	// Head is empty before the first commit, Branch on a detached HEAD.
	Head   string `json:"head,omitempty"`
	Branch Path   `json:"branch,omitempty"`
	// Perms has the permissions of changed files that are not 0644 or 0755.
	Perms map[Path]fs.FileMode `json:"perms,omitempty"`
	// Intended, Assumed and Skipped have the index flag of that name.
	Intended []Path `json:"intended,omitempty"`
	Assumed  []Path `json:"assumed,omitempty"`
	Skipped  []Path `json:"skipped,omitempty"`
	// Conflicted files are stored with their markers, as unstaged changes.
	Conflicted []Path `json:"conflicted,omitempty"`
	// Omitted files were too large for a partial checkpoint.
	Omitted []Path `json:"omitted,omitempty"`
	// Included are the .worktreeinclude files. No tree names their blobs, so
	// not even `git push --mirror` can publish them.
	Included []Included `json:"included,omitempty"`
	// Nested has a checkpoint's id for each submodule or inner repository,
	// which holds that checkpoint itself.
	Nested map[Path]string `json:"nested,omitempty"`
}

// Included is an ignored file that travels.
type Included struct {
	Path Path   `json:"path"`
	Mode string `json:"mode"`
	Blob string `json:"blob"`
}

// Path is a name of any bytes, which survives JSON.
type Path string

// MarshalText escapes the path as a URL would.
func (p Path) MarshalText() ([]byte, error) {
	return []byte(strings.ReplaceAll(url.PathEscape(string(p)), "%2F", "/")), nil
}

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}

// storedDetails has escaped keys, because encoding/json writes a map key of a
// string type as it is, whatever its methods.
type storedDetails struct {
	Details
	Perms  map[string]fs.FileMode `json:"perms,omitempty"`
	Nested map[string]string      `json:"nested,omitempty"`
}

func escapedKeys[V any](byPath map[Path]V) map[string]V {
	escaped := make(map[string]V, len(byPath))
	for path, value := range byPath {
		text, _ := path.MarshalText()
		escaped[string(text)] = value
	}
	return escaped
}

func (d Details) message() string {
	text, _ := json.Marshal(storedDetails{d, escapedKeys(d.Perms), escapedKeys(d.Nested)})
	return "Checkpoint: untracked files\n\n" + string(text) + "\n"
}

// Same reports whether two checkpoints of one working tree hold the same state.
func (c Checkpoint) Same(other Checkpoint) bool {
	for path := range c.Nested {
		mine, ok := c.inner[path]
		if c.Nested[path] != other.Nested[path] && (!ok || !mine.Same(other.inner[path])) {
			return false
		}
	}
	a, b := c.Details, other.Details
	a.Nested, b.Nested = nil, nil
	return c.Staged == other.Staged && c.Files == other.Files && len(c.Nested) == len(other.Nested) && reflect.DeepEqual(a, b)
}

// Ref is the ref under which the checkpoint with a label is kept.
func Ref(label string) string { return refPrefix + label }

// Load reads the checkpoint with an id or a Ref.
func (r Repo) Load(ctx context.Context, rev string) (Checkpoint, error) {
	c, err := r.loadOne(ctx, rev)
	if err != nil {
		return c, err
	}
	for path, id := range c.Nested {
		repo, ok, err := r.nested(ctx, string(path))
		if err != nil {
			return c, err
		} else if !ok {
			continue
		}
		if inner, err := repo.Load(ctx, id); err == nil {
			c.inner[path] = inner
		} else if !errors.Is(err, ErrNoCheckpoint) {
			return c, err
		}
	}
	return c, nil
}

func (r Repo) loadOne(ctx context.Context, rev string) (Checkpoint, error) {
	out, err := r.Git(ctx, "rev-list", "--ignore-missing", "-3", "--first-parent", "--encoding=UTF-8", "--format=%T%x00%b%x00", "--end-of-options", rev, "--")
	if err != nil {
		return Checkpoint{}, err
	}
	c, err := parseCheckpoint(out)
	if err != nil {
		return c, fmt.Errorf("%s in %s: %w", rev, r.Root, err)
	}
	return c, nil
}

// parseCheckpoint reads three records of "commit ID\nTREE\0BODY\0".
func parseCheckpoint(out string) (Checkpoint, error) {
	fields := strings.Split(out, "\x00")
	if len(fields) != 7 {
		return Checkpoint{}, ErrNoCheckpoint
	}
	top, bottom := strings.Fields(fields[0]), strings.Fields(fields[4])
	c := Checkpoint{inner: map[Path]Checkpoint{}}
	if len(top) != 3 || len(bottom) != 3 || json.Unmarshal([]byte(fields[1]), &c.Details) != nil || c.Version < 1 {
		return Checkpoint{}, ErrNoCheckpoint
	}
	if c.Version > checkpointVersion {
		return Checkpoint{}, fmt.Errorf("checkpoint format %d needs a newer Hesper", c.Version)
	}
	c.ID, c.Files, c.Staged = top[1], top[2], bottom[2]
	return c, c.check()
}

// check guards what is passed to git or used as a path, since a checkpoint may
// come from another machine.
func (c Checkpoint) check() error {
	var ids []string
	if c.Head != "" {
		ids = append(ids, c.Head)
	}
	var failures []error
	for path, id := range c.Nested {
		ids, failures = append(ids, id), append(failures, checkPath(string(path)))
	}
	for _, file := range c.Included {
		ids, failures = append(ids, file.Blob), append(failures, checkPath(string(file.Path)))
	}
	return errors.Join(append(failures, checkIDs(ids))...)
}

func checkIDs(ids []string) error {
	for _, id := range ids {
		if len(id) != 40 && len(id) != 64 || strings.Trim(id, "0123456789abcdef") != "" {
			return fmt.Errorf("%q is not an object id", id)
		}
	}
	return nil
}

// Keep gives a checkpoint that r holds one more label.
func (r Repo) Keep(ctx context.Context, id, label string) error {
	return r.do(ctx, "update-ref", Ref(label), id)
}

// Drop forgets the checkpoints with these labels, here and in the inner
// repositories. Git frees the space in its own time.
func (r Repo) Drop(ctx context.Context, labels ...string) error {
	commands := make([]string, len(labels))
	for i, label := range labels {
		commands[i] = "delete " + Ref(label)
	}
	slices.Sort(commands)
	commands = slices.Compact(commands)
	holders := r.depots()
	if len(labels) > 0 {
		last, _ := r.loadOne(ctx, Ref(labels[len(labels)-1]))
		for path := range last.Nested {
			if inner, ok, _ := r.nested(ctx, string(path)); ok {
				holders = append(holders, inner)
			}
		}
	}
	var failures []error
	for _, holder := range holders {
		failures = append(failures, holder.Drop(ctx, labels...))
	}
	_, err := r.GitInput(ctx, terminated(commands, "\n"), nil, "update-ref", "--stdin")
	return errors.Join(append(failures, err)...)
}

// Committed reports whether a branch has all of a checkpoint's work: a commit
// with the same files, and nothing staged or nested beside them.
func (r Repo) Committed(ctx context.Context, c Checkpoint) (bool, error) {
	if c.Head == "" {
		files, err := r.Git(ctx, "ls-tree", c.Files)
		return err == nil && files == "" && c.Files == c.Staged && len(c.Nested) == 0, err
	}
	for path, id := range c.Nested {
		repo, ok, err := r.nested(ctx, string(path))
		if !ok {
			return false, err
		}
		inner, err := repo.loadOne(ctx, id)
		if err != nil {
			return false, err
		}
		if committed, err := repo.Committed(ctx, inner); !committed {
			return false, err
		}
	}
	if unique, err := r.Git(ctx, "rev-list", "-1", c.Head, "--not", "--branches", "--remotes", "--tags", "--"); err != nil || unique != "" {
		return false, err
	}
	trees, err := r.Git(ctx, "rev-list", "--format=%T", "--branches", "--remotes", c.Head, "--not", c.Head+"^@", "--")
	return strings.Contains(trees, c.Files) && strings.Contains(trees, c.Staged), err
}

// Surviving returns r, or its repository alone if the working tree is gone.
func (r Repo) Surviving() Repo {
	if exists(r.GitDir) && exists(r.Root) {
		return r
	}
	return r.Store()
}

// Store is r's objects and refs, without its working tree.
func (r Repo) Store() Repo {
	store := bare(r.CommonDir)
	store.Main, store.Plain = r.Main, r.Plain
	return store
}
