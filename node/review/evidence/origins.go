package evidence

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/review/diff"
)

// Step is what changed in a folder from one checkpoint to the next.
type Step struct {
	// Until is when the later one was taken, at the end of a turn. It is zero
	// for the step to the present.
	Until time.Time
	Files []diff.File
}

// change is a line with its sign, or a change to the file that has no lines.
type change struct{ path, line string }

// Tracer finds the turns behind hunks.
type Tracer struct {
	// spans has, for each change, the turns of the last step that made it.
	spans map[change]span
	edits map[string][]transcript.Entry
	ran   map[int]bool
}

// span is the turns after one and up to another. It is closed if a checkpoint ends it.
type span struct {
	after, upTo   int
	closed, first bool
}

// NewTracer takes a conversation whose edits name files as the diff does, and
// the steps since the agent began, oldest first.
func NewTracer(entries []transcript.Entry, steps []Step) *Tracer {
	t := &Tracer{spans: map[change]span{}, edits: map[string][]transcript.Entry{}, ran: map[int]bool{}}
	for _, e := range entries {
		if e.Type == api.EntryEdit {
			t.edits[e.Text] = append(t.edits[e.Text], e)
		}
		t.ran[e.Turn] = t.ran[e.Turn] || e.Type == api.EntryCommand
	}
	var s span
	for i, step := range steps {
		s.after, s.closed, s.first = s.upTo, !step.Until.IsZero(), i == 0
		// A prompt does not count, as the next may be there before the checkpoint is.
		for ; len(entries) > 0 && (!s.closed || !entries[0].Time.After(step.Until)); entries = entries[1:] {
			if entries[0].Type != api.EntryPrompt {
				s.upTo = entries[0].Turn
			}
		}
		for _, f := range step.Files {
			for _, h := range f.Hunks {
				for line := range strings.SplitSeq(h.Text, "\n") {
					t.spans[change{f.Path, strings.TrimSuffix(line, "\r")}] = s
				}
			}
		}
	}
	return t
}

// telling picks the lines that identify a hunk: those with words before bare
// punctuation, and added ones before removed ones.
func telling(h diff.Hunk) []string {
	var ranks [4][]string
	for line := range strings.SplitSeq(h.Text, "\n") {
		if rank := strings.Index("+-", line[:min(1, len(line))]); rank >= 0 && line != "" {
			if !strings.ContainsFunc(line, unicode.IsLetter) {
				rank += 2
			}
			ranks[rank] = append(ranks[rank], line)
		}
	}
	const enough = 200
	for _, lines := range ranks {
		if len(lines) > 0 {
			return lines[:min(len(lines), enough)]
		}
	}
	return []string{""}
}

// Origin returns the turns that made a hunk of a file, if any is known.
func (t *Tracer) Origin(f *diff.File, h diff.Hunk) (api.Origin, bool) {
	turns := map[int]bool{}
	origin := api.Origin{Basis: "edit"}
	for _, line := range telling(h) {
		turn, written := t.trace(f, line)
		switch {
		case turn == 0:
			origin.Basis = "partial"
			continue
		case !written && origin.Basis == "edit":
			origin.Basis = "checkpoint"
		}
		turns[turn] = true
	}
	origin.Turns = slices.Sorted(maps.Keys(turns))
	origin.Text = describe(origin)
	return origin, len(turns) > 0
}

// trace returns the turn that made a line, or 0, and whether an edit shows it.
func (t *Tracer) trace(f *diff.File, line string) (turn int, written bool) {
	line = strings.TrimSuffix(line, "\r")
	s, ok := t.spans[change{f.Path, line}]
	if !ok {
		s = t.spans[change{f.OldPath, line}]
	}
	edits := t.edits[f.Path]
	if f.OldPath != f.Path {
		edits = slices.Concat(t.edits[f.OldPath], edits)
	}
	// A turn's end has a checkpoint if anything changed. But those of the first
	// turns may be gone, or on another machine, so there any turn that worked may be the one.
	suspects := map[int]bool{}
	for turn := s.upTo; turn > s.after && (turn == s.upTo || s.first); turn-- {
		if t.ran[turn] {
			suspects[turn] = true
		}
	}
	for _, e := range edits {
		if e.Turn <= s.after || e.Turn > s.upTo {
			continue
		}
		if text, added := strings.CutPrefix(line, "+"); added && strings.Contains(e.Wrote, strings.TrimSpace(text)) {
			return e.Turn, true
		}
		suspects[e.Turn] = true
	}
	if s.closed && len(suspects) == 1 && suspects[s.upTo] {
		return s.upTo, false
	}
	return 0, false
}

func describe(o api.Origin) string {
	numbers := make([]string, len(o.Turns))
	for i, turn := range o.Turns {
		numbers[i] = strconv.Itoa(turn)
	}
	turns := "turn " + strings.Join(numbers, ", ")
	if len(numbers) > 1 {
		turns = "turns " + strings.Join(numbers, ", ")
	}
	switch o.Basis {
	case "edit":
		return "written in " + turns
	case "checkpoint":
		return "appeared with " + turns
	}
	return "partly from " + turns + ", partly unknown"
}
