package diff

import (
	"strings"
	"unicode/utf8"

	"hesper/node/api"
)

// What JSON adds to a line by marking its words, and to a hunk and a file by naming their fields.
const lineWeight, hunkWeight, fileWeight = maxSpans * 18, 120, 1000

// weigh is no less than the bytes of a text in JSON, once it is safe to print.
func weigh(text string) int {
	n := len(text)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c >= 0x7f {
			n += 2
		}
	}
	return n
}

// Page returns as many files, starting at from, as fit one message, and the
// start of the next page or 0.
func Page(files []File, from int, words bool) (page []api.DiffFile, next int) {
	page = []api.DiffFile{}
	weight := 0
	for i := from; i < len(files); i++ {
		f := &files[i]
		if weight += fileWeight + 2*weigh(f.OldPath) + weigh(f.Path); !f.opaque {
			weight += f.weight
		}
		if weight > pageBytes && i > from {
			return page, i
		}
		page = append(page, f.public(words))
	}
	return page, 0
}

func (f *File) public(words bool) api.DiffFile {
	out := api.DiffFile{Path: f.Path, Status: "modified", Added: f.Added, Removed: f.Removed, Risks: f.Risks, Hunks: make([]api.Hunk, len(f.Hunks))}
	switch {
	case f.Old.Absent():
		out.Status = "added"
	case f.New.Absent():
		out.Status = "deleted"
	case f.OldPath != f.Path:
		out.Status, out.OldPath = "renamed", f.OldPath
	}
	for i, h := range f.Hunks {
		out.Hunks[i] = api.Hunk{
			ID: h.ID, Summary: h.Summary, OldStart: h.OldStart, NewStart: h.NewStart, Header: printable(h.Header), Text: printable(h.Text),
		}
		if words {
			out.Hunks[i].Words = changedWords(out.Hunks[i].Text)
		}
	}
	return out
}

// printable makes visible what could hide a change or steer a terminal. CRLF
// reads as LF, except in a hunk that has both.
func printable(text string) string {
	if api.PlainASCII(text) {
		return text
	}
	if text += "\n"; strings.Count(text, "\r\n")+2*countLines(text, `\`) >= strings.Count(text, "\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	text = strings.ReplaceAll(text[:len(text)-1], "\r", "␍")
	return api.Plain(strings.ToValidUTF8(text, string(utf8.RuneError)))
}
