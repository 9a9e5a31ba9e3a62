package diff

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// maxSpans is the most stretches marked in a line; more would be noise.
	maxSpans = 4
	// Longer lines are not compared.
	maxLineBytes = 2000
	// reach is how many added lines are tried as a removed line's successor.
	reach = 4
)

// changedWords pairs the removed and added lines of a hunk that resemble each
// other, and returns where they differ as [api.Hunk.Words] has it.
func changedWords(text string) (spans [][]int) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); {
		var removed, added []int
		for ; i < len(lines) && lines[i] != "" && lines[i][0] != ' '; i++ {
			switch lines[i][0] {
			case '-':
				removed = append(removed, i)
			case '+':
				added = append(added, i)
			}
		}
		i++
		aligned := len(removed) == len(added)
		for _, r := range removed {
			tries, used := min(reach, len(added)), 0
			if aligned {
				tries, used = 1, 1
			}
			for n, a := range added[:tries] {
				if found, alike := compareLines(lines, r, a); alike {
					spans, used = append(spans, found...), n+1
					break
				}
			}
			added = added[used:]
		}
	}
	return spans
}

// compareLines reports two lines as alike if they share half of their text.
func compareLines(lines []string, removed, added int) (spans [][]int, alike bool) {
	if max(len(lines[removed]), len(lines[added])) > maxLineBytes {
		return nil, false
	}
	old, oldAt := tokens(lines[removed][1:])
	current, currentAt := tokens(lines[added][1:])
	var edits []lcs.Diff
	changed := 0
	for _, e := range lcs.DiffLines(old, current) {
		changed += oldAt[e.End] - oldAt[e.Start] + currentAt[e.ReplEnd] - currentAt[e.ReplStart]
		// Stretches that one character parts read better as one.
		if n := len(edits); n == maxSpans || n > 0 && oldAt[e.Start]-oldAt[edits[n-1].End] <= 1 {
			edits[n-1].End, edits[n-1].ReplEnd = e.End, e.ReplEnd
		} else {
			edits = append(edits, e)
		}
	}
	if 2*changed > oldAt[len(old)]+currentAt[len(current)] {
		return nil, false
	}
	for _, e := range edits {
		if e.End > e.Start {
			spans = append(spans, []int{removed, oldAt[e.Start], oldAt[e.End]})
		}
		if e.ReplEnd > e.ReplStart {
			spans = append(spans, []int{added, currentAt[e.ReplStart], currentAt[e.ReplEnd]})
		}
	}
	return spans, true
}

// tokens cuts a line into words, runs of space and single other characters. at
// has where each starts and the last ends, in code points after a sign.
func tokens(line string) (words []string, at []int) {
	words, at = make([]string, 0, len(line)/2), append(make([]int, 0, len(line)/2+1), 1)
	for position := 1; line != ""; {
		first, end := utf8.DecodeRuneInString(line)
		position++
		for kind := classOf(first); kind != alone && end < len(line); position++ {
			r, size := utf8.DecodeRuneInString(line[end:])
			if classOf(r) != kind {
				break
			}
			end += size
		}
		words, at, line = append(words, line[:end]), append(at, position), line[end:]
	}
	return words, at
}

type class int

const (
	alone class = iota
	word
	space
)

func classOf(r rune) class {
	switch {
	case r >= 0x2e80 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
		return alone // these scripts have no spaces between words
	case unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r >= utf8.RuneSelf && unicode.IsMark(r):
		return word
	case unicode.IsSpace(r):
		return space
	}
	return alone
}
