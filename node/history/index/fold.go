package index

import (
	"bytes"
	"sort"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// folded is text reduced to its words: lower case, without accents, and with
// spaces for all else. Scripts that are written without spaces, and symbols,
// get one word for each character, so any run of them is found as a phrase.
// The index, queries and snippets all go through it.
type folded struct {
	text []byte
	// anchors are where the text and its original are in step again.
	anchors []anchor
}

type anchor struct{ folded, original int }

var asciiFold = func() (table [utf8.RuneSelf]byte) {
	for c := range table {
		table[c] = ' '
		if unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) {
			table[c] = byte(unicode.ToLower(rune(c)))
		}
	}
	return table
}()

// undecomposed are letters whose accent Unicode does not split off.
var undecomposed = map[rune]string{'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'ł': "l", 'đ': "d", 'ı': "i", 'ς': "σ"}

var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So}

// fold replaces f's content, reusing its memory.
func (f *folded) fold(s string) {
	f.text, f.anchors = f.text[:0], append(f.anchors[:0], anchor{})
	for i := 0; i < len(s); {
		run := i
		for i < len(s) && s[i] < utf8.RuneSelf {
			i++
		}
		f.text = append(f.text, s[run:i]...)
		for j, tail := 0, f.text[len(f.text)-(i-run):]; j < len(tail); j++ {
			tail[j] = asciiFold[tail[j]&0x7f]
		}
		if i == len(s) {
			return
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		f.anchors = append(f.anchors, anchor{len(f.text), i})
		if parts := norm.NFKD.PropertiesString(s[i:]).Decomposition(); parts != nil {
			for _, part := range string(parts) {
				f.add(part)
			}
		} else if unicode.Is(unicode.Hangul, r) {
			f.text = norm.NFKD.AppendString(f.text, s[i:i+size])
		} else {
			f.add(r)
		}
		i += size
		f.anchors = append(f.anchors, anchor{len(f.text), i})
	}
}

func (f *folded) add(r rune) {
	r = unicode.ToLower(r)
	switch {
	case r < utf8.RuneSelf:
		f.text = append(f.text, asciiFold[r])
	case r >= 0x300 && r <= 0x36f, unicode.In(r, unicode.Cf, unicode.Variation_Selector):
	case r == 'ー', r == 0x3099, r == 0x309a, r != utf8.RuneError && unicode.In(r, unspaced...): // the first three belong to kana
		f.text = append(utf8.AppendRune(append(f.text, ' '), r), ' ')
	case undecomposed[r] != "":
		f.text = append(f.text, undecomposed[r]...)
	case unicode.In(r, unicode.L, unicode.N, unicode.M):
		f.text = utf8.AppendRune(f.text, r)
	default:
		f.text = append(f.text, ' ')
	}
}

// span maps a range of the folded text to the whole characters that it came from.
func (f *folded) span(start, end int) (int, int) {
	// Anchors come in pairs around each character that is not ASCII.
	before := sort.Search(len(f.anchors), func(i int) bool { return f.anchors[i].folded > start }) - 1
	from := f.anchors[before].original
	if before%2 == 0 {
		from += start - f.anchors[before].folded
	}
	last := sort.Search(len(f.anchors), func(i int) bool { return f.anchors[i].folded >= end }) - 1
	if last%2 == 1 {
		return from, f.anchors[last+1].original
	}
	return from, f.anchors[last].original + end - f.anchors[last].folded
}

// find returns the first range that has words in a row, or -1. With prefix, the
// last may be the beginning of a word.
func (f *folded) find(words []string, prefix bool) (start, end int) {
	first := []byte(words[0])
	for from := 0; ; from = start + 1 {
		i := bytes.Index(f.text[from:], first)
		if i < 0 {
			return -1, -1
		}
		if start = from + i; start > 0 && f.text[start-1] != ' ' {
			continue
		}
		if end = f.wordsAt(start, words, prefix); end >= 0 {
			return start, end
		}
	}
}

func (f *folded) wordsAt(at int, words []string, prefix bool) (end int) {
	for i, word := range words {
		for at < len(f.text) && f.text[at] == ' ' {
			at++
		}
		start := at
		for at < len(f.text) && f.text[at] != ' ' {
			at++
		}
		if prefix && i == len(words)-1 {
			at = min(at, start+len(word))
		}
		if string(f.text[start:at]) != word {
			return -1
		}
	}
	return at
}
