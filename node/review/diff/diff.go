// Package diff compares two git trees for a person to read: files by risk, cut
// into hunks that can be taken one by one.
package diff

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

const (
	// maxFiles is the most files in a diff.
	maxFiles = 20_000
	// A file over maxFileBytes is summarised, and so are those that come after
	// maxPatchBytes of the whole.
	maxFileBytes, maxPatchBytes = 1 << 20, 32 << 20
	// pageBytes bounds a page, and so a file, as JSON with its words marked.
	pageBytes = 3 << 20
)

// File is the change to one file. The paths differ only in a rename.
type File struct {
	OldPath, Path  string
	Old, New       workspace.Object
	Added, Removed int
	Risks          []string
	Hunks          []Hunk

	// opaque says that the change has no lines to show.
	opaque bool
	// weight is no less than the bytes of the file's JSON.
	weight int
}

// Part is which side of a file's change a hunk stands for.
type Part int

// The parts.
const (
	Lines Part = iota // some of its lines
	Name              // its rename
	Mode              // whether it is executable
	Whole             // all of its content and kind, which cannot be divided
)

// Hunk is the least that can be accepted or rejected.
type Hunk struct {
	ID   string
	Part Part
	// Summary describes a hunk that has no Text.
	Summary                      string
	OldStart, OldLines, NewStart int
	// Header and Text are git's, byte for byte.
	Header, Text string
}

// Between returns the changes from one tree to another, the riskiest first,
// with so many lines of context.
func Between(ctx context.Context, repo workspace.Repo, from, to string, around int) ([]File, error) {
	if from == to {
		return nil, nil
	}
	out := &capped{}
	if err := repo.Compare(ctx, from, to, around, maxFileBytes, out); err != nil {
		return nil, err
	}
	files, err := parse(out.text.String(), out.cut)
	if err != nil {
		return nil, err
	}
	if len(files) > maxFiles {
		return nil, api.Errorf(api.TooLarge, "%d files changed, and a review takes at most %d", len(files), maxFiles).
			WithHint("have git ignore what was generated or installed")
	}
	var ids []string
	for _, f := range files {
		if f.opaque {
			ids = append(ids, f.Old.ID, f.New.ID)
		}
	}
	sizes, err := repo.Sizes(ctx, strings.Fields(strings.Join(ids, " ")))
	for i := range files {
		files[i].finish(sizes)
	}
	sortByRisk(files)
	return files, err
}

// capped keeps the beginning of git's output.
type capped struct {
	text strings.Builder
	cut  bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.cut = c.cut || c.text.Len()+len(p) > maxPatchBytes; !c.cut {
		c.text.Write(p)
	}
	return len(p), nil
}

// finish gives the file a hunk for each change that is not one of lines, and
// names all of them.
func (f *File) finish(sizes map[string]int64) {
	var first []Hunk
	if f.OldPath != f.Path {
		first = append(first, Hunk{Part: Name, Summary: "renamed from " + f.OldPath})
	}
	divisible := f.Old.Regular() && f.New.Regular()
	switch {
	case divisible && f.Old.Mode != f.New.Mode && f.New.Executable():
		first = append(first, Hunk{Part: Mode, Summary: "made executable"})
	case divisible && f.Old.Mode != f.New.Mode:
		first = append(first, Hunk{Part: Mode, Summary: "no longer executable"})
	}
	switch {
	case f.Old == f.New || divisible && f.Old.ID == f.New.ID:
		f.Hunks = nil
	case f.opaque || len(f.Hunks) == 0:
		f.Hunks = []Hunk{{Part: Whole, Summary: f.summary(sizes)}}
	case !divisible:
		f.Hunks[0].Part = Whole
	}
	f.Hunks = append(first, f.Hunks...)
	for i := range f.Hunks {
		h := &f.Hunks[i]
		content := h.Text
		if h.Part == Whole {
			content = fmt.Sprint(f.Old, f.New)
		}
		h.ID = fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendln(nil, f.OldPath, f.Path, h.Part, h.OldStart, content)))
	}
}

func (f *File) summary(sizes map[string]int64) string {
	describe := func(o workspace.Object) string {
		switch size := sizes[o.ID]; {
		case o.Submodule():
			return fmt.Sprintf("submodule at %.10s", o.ID)
		case !o.Regular():
			return "symbolic link"
		case !f.opaque || size == 0:
			return "empty file"
		case size < 10_000:
			return fmt.Sprintf("%d bytes", size)
		case size < 1e6:
			return fmt.Sprintf("%d kB", size/1000)
		default:
			return fmt.Sprintf("%.1f MB", float64(size)/1e6)
		}
	}
	var sides []string
	for _, o := range []workspace.Object{f.Old, f.New} {
		if !o.Absent() {
			sides = append(sides, describe(o))
		}
	}
	text := strings.Join(sides, " → ")
	switch {
	case !f.opaque || !f.Old.Regular() && !f.New.Regular() || f.retyped():
		return text
	case f.weight > pageBytes || max(sizes[f.Old.ID], sizes[f.New.ID]) > maxFileBytes:
		return "too large to show, " + text
	}
	return "binary, " + text
}

// retyped reports whether a file, link or submodule became one of the others.
func (f *File) retyped() bool {
	return !f.Old.Absent() && !f.New.Absent() && f.Old.Mode != f.New.Mode && (!f.Old.Regular() || !f.New.Regular())
}

// Size adds up a diff.
func Size(files []File) api.DiffSize {
	size := api.DiffSize{Files: len(files)}
	for _, f := range files {
		size.Added += f.Added
		size.Removed += f.Removed
	}
	return size
}

// With returns the path and object that a file has when only the hunks that
// keep picks are made.
func (f *File) With(ctx context.Context, repo workspace.Repo, keep func(Hunk) bool) (string, workspace.Object, error) {
	path, o := f.OldPath, f.Old
	var kept []Hunk
	all := true
	for _, h := range f.Hunks {
		switch {
		case !keep(h):
			all = all && h.Part != Lines
		case h.Part == Name:
			path = f.Path
		case h.Part == Mode:
			o.Mode = f.New.Mode
		case h.Part == Lines:
			kept = append(kept, h)
		case f.Old.Regular() && f.New.Regular():
			o.ID = f.New.ID
		default:
			o = f.New
		}
	}
	if len(kept) == 0 {
		return path, o, nil
	} else if all {
		return path, workspace.Object{Mode: o.Mode, ID: f.New.ID}, nil
	}
	old, err := repo.Content(ctx, f.Old)
	if err == nil {
		o.ID, err = repo.AddBlob(ctx, patched(old, kept))
	}
	return path, o, err
}

// patched makes hunks, which have context and are in order, to the text that they are from.
func patched(old string, hunks []Hunk) string {
	lines := strings.SplitAfter(old, "\n")
	var out strings.Builder
	done := 0
	for _, h := range hunks {
		start := max(h.OldStart-1, 0)
		out.WriteString(strings.Join(lines[done:start], ""))
		done = start + h.OldLines
		for rest := h.Text; rest != ""; {
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			if line[0] != ' ' && line[0] != '+' {
				continue
			}
			out.WriteString(line[1:])
			if !strings.HasPrefix(rest, `\`) {
				out.WriteByte('\n')
			}
		}
	}
	return out.String() + strings.Join(lines[done:], "")
}
