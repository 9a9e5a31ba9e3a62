package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Object is what a tree has at a path. The zero value is nothing.
type Object struct{ Mode, ID string }

// Absent reports whether there is nothing.
func (o Object) Absent() bool { return o.Mode == "" }

// Regular reports whether it is a file, and not a link or a submodule.
func (o Object) Regular() bool { return o.Mode == modeFile || o.Mode == modeProgram }

// Executable reports whether it is a file that may be run.
func (o Object) Executable() bool { return o.Mode == modeProgram }

// Submodule reports whether it is another repository's commit.
func (o Object) Submodule() bool { return o.Mode == modeGitlink }

// NewObject reads a mode and an id as git prints them.
func NewObject(mode, id string) Object {
	if mode == modeAbsent {
		return Object{}
	}
	return Object{mode, id}
}

// Listing has objects by path. As a set of edits, an absent one is a deletion.
type Listing map[string]Object

// Versions returns a listing for each tree or commit, of the paths at which any
// two of them differ. The empty name holds nothing.
func (r Repo) Versions(ctx context.Context, trees ...string) (listings []Listing, err error) {
	changes := make([][]entry, len(trees))
	var group errgroup.Group
	for i := range trees {
		if trees[i], err = r.orEmpty(ctx, trees[i]); err != nil {
			break
		}
		group.Go(func() (err error) {
			changes[i], err = r.difference(ctx, trees[0], trees[i])
			return err
		})
	}
	if err = cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	first := Listing{}
	for _, e := range slices.Concat(changes...) {
		first[e.path] = NewObject(e.oldMode, e.oldID)
	}
	for _, changed := range changes {
		listing := maps.Clone(first)
		for _, e := range changed {
			listing[e.path] = NewObject(e.mode, e.id)
		}
		listings = append(listings, listing)
	}
	return listings, nil
}

// At returns what a tree has at a path. A folder counts as nothing.
func (r Repo) At(ctx context.Context, tree, path string) (Object, error) {
	if !filepath.IsLocal(path) || strings.ContainsRune(path, 0) {
		return Object{}, nil
	}
	out, err := r.GitInput(ctx, nil, []string{"GIT_LITERAL_PATHSPECS=1"}, "ls-tree", "-z", "--full-tree", tree, "--", path)
	facts, name, _ := strings.Cut(out, "\t")
	if f := strings.Fields(facts); len(f) == 3 && f[1] != "tree" && name == path+"\x00" {
		return Object{f[0], f[2]}, err
	}
	return Object{}, err
}

// orEmpty turns the empty name into the empty tree.
func (r Repo) orEmpty(ctx context.Context, tree string) (string, error) {
	if tree != "" {
		return tree, nil
	}
	return r.Git(ctx, "mktree")
}

func (l Listing) indexInfo(idLength int) (updates []string) {
	for path, o := range l {
		if o.Absent() {
			o = Object{modeAbsent, strings.Repeat("0", idLength)}
		}
		updates = append(updates, o.Mode+" "+o.ID+"\t"+path)
	}
	slices.Sort(updates) // deletions first
	return updates
}

// Edit returns a tree or commit's tree with edits made. The empty name is the
// empty tree. It fails if a file and a folder would need the same name.
func (r Repo) Edit(ctx context.Context, tree string, edits Listing) (edited string, err error) {
	if tree, err = r.orEmpty(ctx, tree); err != nil {
		return "", err
	}
	if edited, err = r.editTree(ctx, tree, edits.indexInfo(len(tree))); err != nil {
		return "", err
	}
	changed, err := r.difference(ctx, tree, edited)
	for _, e := range changed {
		if _, meant := edits[e.path]; !meant {
			return "", fmt.Errorf("%s is in the way, as a file and a folder cannot have one name", e.path)
		}
	}
	return edited, err
}

// Stage makes edits to the index of the working tree that c is from.
func (r Repo) Stage(ctx context.Context, c Checkpoint, edits Listing) error {
	if len(edits) == 0 {
		return nil
	}
	if _, err := r.GitInput(ctx, terminated(edits.indexInfo(len(c.ID)), "\x00"), nil, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	return r.do(ctx, "update-index", "-q", "--unmerged", "--refresh")
}

// Content reads a blob. An absent object is empty.
func (r Repo) Content(ctx context.Context, o Object) (string, error) {
	if o.Absent() {
		return "", nil
	}
	return r.run(ctx, call{args: []string{"cat-file", "blob", o.ID}})
}

// AddBlob writes a blob as it is, and returns its id.
func (r Repo) AddBlob(ctx context.Context, content string) (string, error) {
	return r.GitInput(ctx, strings.NewReader(content), nil, "hash-object", "-w", "--stdin")
}

// Sizes returns the bytes of blobs by id.
func (r Repo) Sizes(ctx context.Context, ids []string) (map[string]int64, error) {
	sizes := map[string]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	out, err := r.GitInput(ctx, terminated(ids, "\n"), nil, "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	for line := range strings.SplitSeq(out, "\n") {
		id, size, _ := strings.Cut(line, " ")
		sizes[id], _ = strconv.ParseInt(size, 10, 64) // a submodule's commit is missing
	}
	return sizes, err
}

// Combine merges what ours and theirs each made of the blob base. Where they
// conflict theirs wins, and clean is false.
func (r Repo) Combine(ctx context.Context, base, ours, theirs Object) (id string, clean bool, err error) {
	dir, err := os.MkdirTemp("", "hesper-merge")
	if err != nil {
		return "", false, err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "-q", "-p"}
	for i, o := range []Object{ours, base, theirs} {
		content, err := r.Content(ctx, o)
		if err != nil {
			return "", false, err
		} else if strings.Contains(content, "\x00") {
			return theirs.ID, false, nil
		}
		args = append(args, filepath.Join(dir, strconv.Itoa(i)))
		if err := os.WriteFile(args[len(args)-1], []byte(content), 0o600); err != nil {
			return "", false, err
		}
	}
	merged, err := r.run(ctx, call{args: args})
	if clean = err == nil; !clean {
		if merged, err = r.run(ctx, call{args: slices.Insert(args, 1, "--theirs")}); err != nil {
			return "", false, err
		}
	}
	id, err = r.AddBlob(ctx, merged)
	return id, clean, err
}

// Compare writes `git diff-tree -z --raw -p` of two trees, with renames and so
// many lines of context. Files over textLimit bytes count as binary.
func (r Repo) Compare(ctx context.Context, from, to string, around, textLimit int, out io.Writer) error {
	_, err := r.run(ctx, call{
		args:   []string{"diff-tree", "-r", "-z", "--raw", "-M", "-U" + strconv.Itoa(around), "--ignore-submodules=none", from, to},
		config: []string{"core.bigFileThreshold=" + strconv.Itoa(textLimit), "diff.suppressBlankEmpty=false"},
		env:    []string{"GIT_DIFF_OPTS="},
		stdout: out,
	})
	return err
}

// Apply makes the change between two trees to the files on disk: all of it, or
// none if some does not fit. The index stays as it is.
func (r Repo) Apply(ctx context.Context, from, to string) error {
	changed, err := r.difference(ctx, from, to)
	if err != nil || len(changed) == 0 {
		return err
	}
	patch, err := r.run(ctx, call{
		args: []string{"diff-tree", "-r", "--binary", "--full-index", "--no-renames", from, to}, env: []string{"GIT_DIFF_OPTS="},
	})
	if err != nil {
		return err
	}
	// Git writes a file anew, which would open a private one to everybody.
	perms := map[string]fs.FileMode{}
	for _, e := range changed {
		path := filepath.Join(r.Root, e.path)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && e.mode == e.oldMode {
			perms[path] = info.Mode().Perm()
		}
	}
	if _, err := r.GitInput(ctx, strings.NewReader(patch), nil, "apply", "--whitespace=nowarn", "--no-ignore-whitespace"); err != nil {
		return err
	}
	for path, perm := range perms {
		err = errors.Join(err, os.Chmod(path, perm))
	}
	return err
}

// Pin commits a tree as Hesper, keeps it under a label, and returns the commit.
// The parent may be empty.
func (r Repo) Pin(ctx context.Context, label, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	commit, err := r.run(ctx, call{args: args, config: []string{"user.name=" + authorName, "user.email=" + authorEmail}})
	if commit = strings.TrimSpace(commit); err != nil {
		return "", err
	}
	return commit, r.Keep(ctx, commit, label)
}

// Commit makes a commit as the person would, signed if theirs are, on no branch.
func (r Repo) Commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	sign, err := r.lookup(ctx, "config", "--type=bool", "commit.gpgSign")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree}
	if sign == "true" {
		args = append(args, "-S")
	}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return r.GitInput(ctx, strings.NewReader(strings.TrimSpace(message)+"\n"), nil, args...)
}
