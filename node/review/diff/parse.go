package diff

import (
	"fmt"
	"strconv"
	"strings"

	"hesper/node/workspace"
)

const patchStart = "diff --git "

// parse reads what [workspace.Repo.Compare] wrote: a record for each file, then
// their patches in the same order. Names come from the records, which have no
// quoting. If the output was cut, the files without a whole patch are opaque.
func parse(out string, cut bool) ([]File, error) {
	var files []File
	for strings.HasPrefix(out, ":") {
		var facts string
		var f File
		var whole bool
		facts, out, _ = strings.Cut(out[1:], "\x00")
		f.OldPath, out, whole = strings.Cut(out, "\x00")
		fields := strings.Fields(facts)
		if len(fields) != 5 || !whole {
			return nil, fmt.Errorf("git diff-tree: cannot read %.200q", facts)
		}
		if f.Path = f.OldPath; fields[4][0] == 'R' {
			f.Path, out, _ = strings.Cut(out, "\x00")
		}
		f.Old, f.New = workspace.NewObject(fields[0], fields[2]), workspace.NewObject(fields[1], fields[3])
		files = append(files, f)
	}
	// Every line of content has a sign before it, so none looks like a start.
	patches := strings.Split("\n"+strings.TrimPrefix(out, "\x00"), "\n"+patchStart)[1:]
	if cut && len(patches) > 0 {
		patches = patches[:len(patches)-1]
	}
	for i := range files {
		f, count := &files[i], 1
		if f.retyped() {
			count = 2 // git shows it as a deletion and an addition
		}
		if len(patches) < count {
			if !cut {
				return nil, fmt.Errorf("git diff-tree: no patch for %q", f.Path)
			}
			f.opaque, f.weight, patches = true, pageBytes+1, nil
			continue
		}
		if err := f.read(patches[0]); err != nil {
			return nil, err
		}
		patches = patches[count:]
	}
	return files, nil
}

func (f *File) read(patch string) error {
	pieces := strings.Split(strings.TrimSuffix(patch, "\n"), "\n@@ -")
	f.opaque = f.retyped() || f.Old.Submodule() || f.New.Submodule() || strings.Contains(pieces[0], "\nBinary files ")
	if f.opaque {
		return nil
	}
	for _, piece := range pieces[1:] {
		header, text, _ := strings.Cut(piece, "\n")
		h := Hunk{Header: "@@ -" + header, Text: text}
		old, rest, _ := strings.Cut(header, " +")
		current, _, _ := strings.Cut(rest, " ")
		var oldOK, newOK bool
		h.OldStart, h.OldLines, oldOK = lineRange(old)
		h.NewStart, _, newOK = lineRange(current)
		if !oldOK || !newOK || text == "" || text[0] == '\n' || strings.Contains(text+"\n", "\n\n") {
			return fmt.Errorf("git diff-tree: cannot read the hunk %.200q of %q", h.Header, f.Path)
		}
		f.Added += countLines(text, "+")
		f.Removed += countLines(text, "-")
		f.weight += weigh(header) + weigh(text) + countLines(text, "")*lineWeight + hunkWeight
		f.Hunks = append(f.Hunks, h)
	}
	f.opaque = f.weight > pageBytes
	return nil
}

func lineRange(text string) (start, count int, ok bool) {
	first, length, given := strings.Cut(text, ",")
	if !given {
		length = "1"
	}
	start, badStart := strconv.Atoi(first)
	count, badCount := strconv.Atoi(length)
	return start, count, badStart == nil && badCount == nil && start >= 0 && count >= 0
}

func countLines(text, sign string) int {
	n := strings.Count(text, "\n"+sign)
	if strings.HasPrefix(text, sign) {
		n++
	}
	return n
}
