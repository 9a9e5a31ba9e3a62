package index

import (
	"slices"
	"strings"
	"unicode/utf8"

	"hesper/node/api"
)

// Snippet is the text around a match, on one line.
type Snippet struct {
	Text string
	// Matches are the parts of Text that matched.
	Matches []string
	Entry   int
}

// The bytes of context in a snippet.
const (
	snippetBefore = 40
	snippetAfter  = 140
)

// locate returns where a term is in text, of which f is the folded form, or -1.
func (t term) locate(text string, f *folded) (start, end int) {
	if t.literal != "" {
		start = strings.Index(asciiLower(text), t.literal)
		return start, start + len(t.literal)
	}
	if len(t.words) > 0 {
		if start, end = f.find(t.words, t.prefix); start >= 0 {
			return f.span(start, end)
		}
	}
	return -1, -1
}

func (q query) snippet(k Chunk, f *folded) Snippet {
	terms := append([]term{q.phrase}, q.rarestFirst()...)
	f.fold(k.Text)
	start, end := 0, 0
	for _, t := range terms {
		if from, to := t.locate(k.Text, f); from >= 0 {
			start, end = from, to
			break
		}
	}

	// The snippet stays within the entry where the match begins.
	s, low, high, next := Snippet{}, 0, len(k.Text), 0
	for number, e := range k.all() {
		if next > start {
			break
		}
		s.Entry, low, high = number, next, next+len(e.Text)
		next = high + len(separator)
	}
	high = max(high, end)
	from, to := max(low, start-snippetBefore), min(high, max(end, start+snippetAfter))
	if space := strings.IndexAny(k.Text[from:start], " \n"); from > low && space >= 0 {
		from += space + 1
	}
	for from > low && !utf8.RuneStart(k.Text[from]) {
		from--
	}
	for to < high && !utf8.RuneStart(k.Text[to]) {
		to++
	}
	s.Text = api.Line(k.Text[from:to], 2*maxQuery)

	f.fold(s.Text)
	for i, t := range terms {
		if a, b := t.locate(s.Text, f); a >= 0 && !slices.Contains(s.Matches, s.Text[a:b]) {
			if s.Matches = append(s.Matches, s.Text[a:b]); i == 0 {
				break
			}
		}
	}
	if from > low {
		s.Text = "…" + s.Text
	}
	if to < high {
		s.Text += "…"
	}
	return s
}
