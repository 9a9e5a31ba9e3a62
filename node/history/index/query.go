package index

import (
	"slices"
	"strings"
	"unicode"

	"hesper/node/api"
)

const (
	maxQuery = 4096
	// minPrefix is the shortest last word that also finds longer ones. Shorter
	// ones stand for too many words to be quick or useful.
	minPrefix = 3
)

// term is something that must occur in a conversation.
type term struct {
	words  []string
	prefix bool
	// literal must occur as it is, apart from ASCII case: punctuation is no part
	// of any word, yet "C++" and "=>" mean more than "c" and nothing.
	literal string
}

// query is plain text, taken apart. Nothing in it is syntax for FTS5.
type query struct {
	terms []term
	// phrase is all of the text in a row; it has no words unless there are several terms.
	phrase term
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(foldOf(text), func(r rune) bool { return r == ' ' })
}

func parseQuery(text string) (query, error) {
	if len(text) > maxQuery {
		return query{}, api.Errorf(api.TooLarge, "the query is over the limit of %d bytes", maxQuery)
	}
	text = strings.NewReplacer("“", `"`, "”", `"`, "\x00", " ").Replace(strings.ToValidUTF8(text, " "))
	var q query
	parts := strings.Split(text, `"`)
	for i, part := range parts {
		if quoted := i%2 == 1; quoted {
			q.add(strings.TrimSpace(part), i == len(parts)-1)
			continue
		}
		fields := strings.Fields(part)
		for j, field := range fields {
			q.add(field, i == len(parts)-1 && j == len(fields)-1 && strings.HasSuffix(text, field))
		}
	}
	if bare := strings.TrimSpace(text); len(q.terms) == 0 && bare != "" {
		q.terms = []term{{literal: asciiLower(bare)}}
	}
	if len(q.terms) > 1 {
		q.phrase = term{words: wordsOf(text), prefix: q.terms[len(q.terms)-1].prefix}
	}
	return q, nil
}

func (q *query) add(text string, beingTyped bool) {
	if text == "" {
		return
	}
	t := term{words: wordsOf(text)}
	// What surrounds a word in a sentence or in Markdown is not meant.
	core := strings.Trim(text, ".,;:!?'`*()[]{}")
	isSign := func(c byte) bool { return c < unicode.MaxASCII && asciiFold[c] == ' ' && c != '/' && c != '~' }
	switch {
	case len(t.words) == 0:
		t.literal = text
	case isSign(core[0]) || isSign(core[len(core)-1]):
		t.literal = asciiLower(core)
	}
	if len(t.words) > 0 {
		last := t.words[len(t.words)-1]
		t.prefix = beingTyped && len(last) >= minPrefix && strings.HasSuffix(foldOf(text), last)
	}
	q.terms = append(q.terms, t)
}

func foldOf(text string) string {
	var f folded
	f.fold(text)
	return string(f.text)
}

// asciiLower is SQLite's lower.
func asciiLower(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// match is the term as an FTS5 phrase. Words hold no quotes.
func (t term) match() string {
	phrase := `"` + strings.Join(t.words, " ") + `"`
	if t.prefix {
		return phrase + "*"
	}
	return phrase
}

// rarestFirst guesses from their length which terms leave the fewest conversations.
func (q query) rarestFirst() []term {
	return slices.SortedStableFunc(slices.Values(q.terms), func(a, b term) int {
		return len(strings.Join(b.words, " ")) - len(strings.Join(a.words, " "))
	})
}
