package index

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"hesper/crdt/sqlite"
	"hesper/node/api"
)

// Filter narrows a search or a sum. Its zero fields allow anything.
type Filter struct {
	// A copy passes with this project's name, or in or below this folder.
	Project, Dir string
	Kind         api.Kind
	Machine      api.MachineID
	Since, Until time.Time
}

// where is the filter's condition on copies, with its arguments.
func (f Filter) where() (string, []any) {
	until := int64(math.MaxInt64)
	if !f.Until.IsZero() {
		until = f.Until.UnixMilli()
	}
	condition, args := "updated >= ? AND updated < ?", []any{f.Since.UnixMilli(), until}
	if f.Kind != "" {
		condition, args = condition+" AND kind = ?", append(args, string(f.Kind))
	}
	if f.Machine != "" {
		condition, args = condition+" AND machine = ?", append(args, string(f.Machine))
	}
	if f.Project != "" || f.Dir != "" {
		condition += " AND (project = ? COLLATE NOCASE OR instr(dir || '/', ?) = 1)"
		args = append(args, orNull(f.Project), orNull(folderPrefix(f.Dir)))
	}
	return condition, args
}

func folderPrefix(dir string) string {
	if dir == "" {
		return ""
	}
	return strings.TrimSuffix(dir, "/") + "/"
}

// Search is one page of a search.
type Search struct {
	Filter
	Query         string
	Offset, Limit int
	// Keep may refuse a conversation by its id.
	Keep func(id, subagentOf string) bool
}

// Hit is a conversation that was found.
type Hit struct {
	// Copies are all of the conversation's, the fullest first.
	Copies []*Copy
	Snippet
}

// matches maps the row of each copy that matched to its last chunk that did.
type matches map[int64]int

// Search returns the conversations that have the query's words in a row, and
// then those that have them anywhere; each group newest first. Three or more
// words that do occur in a row are taken to be a quotation, and return only that.
func (v *View) Search(s Search) (hits []Hit, more bool, err error) {
	q, err := parseQuery(s.Query)
	if err != nil {
		return nil, false, err
	}
	p := &pager{view: v, search: s, query: q, seen: map[string]bool{}}
	if len(q.terms) == 0 {
		err = p.collect(nil)
		return p.hits, p.more, err
	}
	if len(q.phrase.words) > 1 {
		err = p.collectWidening(q.phraseTerms(), len(q.terms) < quotation)
	}
	if err == nil && !p.more && (len(p.seen) == 0 || len(q.terms) < quotation) {
		err = p.collectWidening(q.rarestFirst(), true)
	}
	return p.hits, p.more, err
}

// quotation is how many words in a row are not there by chance.
const quotation = 3

// phraseTerms is the phrase, with the punctuation that it cannot express.
func (q query) phraseTerms() []term {
	terms := []term{q.phrase}
	for _, t := range q.terms {
		if t.literal != "" {
			terms = append(terms, t)
		}
	}
	return terms
}

// fewCopies is how many copies are quicker to look at one by one than to find in a scan.
const fewCopies = 300

// matching returns the copies that have a term, among those given unless that is nil.
func (v *View) matching(t term, among matches) (matches, error) {
	query, args := "SELECT rowid AS id FROM words WHERE words MATCH ?", []any{t.match()}
	switch {
	case t.literal != "" && among != nil && len(among) <= fewCopies:
		query = "SELECT chunks.id FROM json_each(?) AS r, chunks WHERE chunks.id BETWEEN r.value << 20 AND (r.value + 1 << 20) - 1 AND instr(lower(text), ?)"
		args = []any{among.rows(), t.literal}
	case t.literal != "" && len(t.words) > 0:
		query, args = "SELECT id FROM chunks WHERE id IN ("+query+") AND instr(lower(text), ?)", append(args, t.literal)
	case t.literal != "":
		query, args = "SELECT id FROM chunks WHERE instr(lower(text), ?)", []any{t.literal}
	}
	// One row crosses from SQLite to Go far faster than thousands.
	var ids string
	if err := v.each("SELECT coalesce(group_concat(id), '') FROM ("+query+")", args, []any{&ids}, nil); err != nil {
		return nil, err
	}
	found := matches{}
	for text := range strings.SplitSeq(ids, ",") {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			row, number := id>>chunkBits, int(id&(1<<chunkBits-1))
			if earlier, kept := among[row]; among == nil {
				found[row] = max(found[row], number)
			} else if kept {
				found[row] = earlier
			}
		}
	}
	return found, nil
}

func (m matches) rows() string {
	list, _ := json.Marshal(slices.AppendSeq([]int64{}, maps.Keys(m))) // numbers always encode
	return string(list)
}

// pager fills a page from one group of matches after another.
type pager struct {
	view   *View
	search Search
	query  query
	seen   map[string]bool
	hits   []Hit
	more   bool
	buffer folded
}

// collectWidening adds what has the last word as it was typed, and then what has
// a longer one: always, or only if nothing else was found. FTS5 answers a prefix
// by merging every list that it covers, which a full page can do without.
func (p *pager) collectWidening(terms []term, always bool) error {
	exact, widens := slices.Clone(terms), false
	for i := range exact {
		widens, exact[i].prefix = widens || exact[i].prefix, false
	}
	if err := p.collectAll(exact); err != nil || !widens || p.more || !always && len(p.seen) > 0 {
		return err
	}
	return p.collectAll(terms)
}

func (p *pager) collectAll(terms []term) (err error) {
	var found matches
	for _, t := range terms {
		if found, err = p.view.matching(t, found); err != nil || len(found) == 0 {
			return err
		}
	}
	return p.collect(found)
}

// collect adds the copies that were found, or all if found is nil.
func (p *pager) collect(found matches) error {
	condition, args := p.search.where()
	from := "copies INDEXED BY copies_updated WHERE listed > 0 AND "
	if found == nil {
		from = "copies INDEXED BY copies_updated WHERE listed = 2 AND "
	} else if len(found) <= fewCopies {
		from, args = "copies NOT INDEXED WHERE row IN (SELECT value FROM json_each(?)) AND listed > 0 AND ", append([]any{found.rows()}, args...)
	}
	var row int64
	var id, subagentOf string
	return p.view.each("SELECT row, id, coalesce(subagent_of, '') FROM "+from+condition+" ORDER BY updated DESC, id DESC", args, []any{&row, &id, &subagentOf}, func() error {
		chunk, matched := found[row]
		if found != nil && !matched || p.seen[id] || !p.search.Keep(id, subagentOf) {
			return nil
		}
		if p.seen[id] = true; len(p.seen) <= p.search.Offset {
			return nil
		}
		if p.more = len(p.hits) == p.search.Limit; p.more {
			return sqlite.ErrEnough
		}
		return p.add(id, row, chunk)
	})
}

func (p *pager) add(id string, row int64, number int) error {
	copies, err := p.view.Copies(id)
	if err != nil {
		return err
	}
	hit := Hit{Copies: copies}
	if len(p.query.terms) > 0 {
		chunk, err := p.view.Chunk(&Copy{ID: id, row: row}, number)
		if err != nil {
			return err
		}
		hit.Snippet = p.query.snippet(chunk, &p.buffer)
	}
	p.hits = append(p.hits, hit)
	return nil
}
