package index

import (
	"cmp"
	"slices"
	"time"

	"hesper/node/api"
)

// spender is as much of a copy as sums need.
type spender struct {
	id, project string
	kind        api.Kind
	machine     api.MachineID
	// counted says that it passes the filter.
	counted bool
}

// call is one call of a model, in the copy that had it first.
type call struct {
	by       *spender
	seen, at int64
	tokens   api.Tokens
}

// Totals sums up usage in the filter's period, with days in the given zone.
// Machines are named by their ids.
//
// Moves and forks copy a conversation's past. Each call is counted once, for
// the copy that had it first. Of a conversation whose text is not held there is
// only a total, which counts for its last day.
func (v *View) Totals(f Filter, zone *time.Location) (api.HistoryTotals, error) {
	spenders, err := v.spenders(f)
	if err != nil {
		return api.HistoryTotals{}, err
	}
	var spent []usageOf
	held := map[string]bool{}
	var id int64
	var usage []byte
	err = v.each("SELECT id, usage FROM chunks WHERE usage IS NOT NULL", nil, []any{&id, &usage}, func() error {
		if by := spenders[id>>chunkBits]; by != nil {
			held[by.id], spent = true, append(spent, usageOf{by, usage})
		}
		return nil
	})
	if err != nil {
		return api.HistoryTotals{}, err
	}
	t := tally{filter: f, zone: zone, spent: map[spending]*api.Tokens{}, days: map[int64]string{}}
	eachCallOnce(spent, t.add)

	unheld := matches{}
	for row, by := range spenders {
		if !held[by.id] {
			unheld[row] = 0
		}
	}
	textless, err := v.where("row IN (SELECT value FROM json_each(?))", unheld.rows())
	slices.SortFunc(textless, Fullest)
	for _, c := range textless {
		if !held[c.ID] && c.Worthwhile() {
			held[c.ID] = true
			t.add(call{by: spenders[c.row], at: c.Updated.Unix(), tokens: c.Tokens})
		}
	}
	return t.totals(), err
}

// usageOf is the rows of one chunk's calls.
type usageOf struct {
	by   *spender
	rows []byte
}

// eachCallOnce remembers only the calls that occur twice: a year has a million.
func eachCallOnce(spent []usageOf, visit func(call)) {
	var keys []int64
	for _, u := range spent {
		for row := range rows(u.rows, 7) {
			keys = append(keys, row[0])
		}
	}
	slices.Sort(keys)
	repeated := map[int64]call{}
	for i := 1; i < len(keys); i++ {
		if keys[i] == keys[i-1] {
			repeated[keys[i]] = call{}
		}
	}
	for _, u := range spent {
		for row := range rows(u.rows, 7) {
			c := call{u.by, row[1], row[2], api.Tokens{Input: row[3], Output: row[4], CacheRead: row[5], CacheWrite: row[6]}}
			if earlier, twice := repeated[row[0]]; !twice {
				visit(c)
			} else if earlier.by == nil || cmp.Or(cmp.Compare(c.seen, earlier.seen), cmp.Compare(c.by.id, earlier.by.id), cmp.Compare(c.by.machine, earlier.by.machine)) < 0 {
				repeated[row[0]] = c
			}
		}
	}
	for _, c := range repeated {
		visit(c)
	}
}

func (v *View) spenders(f Filter) (map[int64]*spender, error) {
	f.Since, f.Until = time.Time{}, time.Time{} // these apply to each call
	condition, args := f.where()
	all := map[int64]*spender{}
	var row int64
	var s spender
	err := v.each("SELECT row, id, project, kind, machine, coalesce("+condition+", 0) FROM copies", args,
		[]any{&row, &s.id, &s.project, &s.kind, &s.machine, &s.counted}, func() error {
			all[row] = new(s)
			return nil
		})
	return all, err
}

type sum struct {
	tokens        api.Tokens
	conversations map[string]struct{}
}

// sums is keyed by a heading and a name under it.
type sums map[[2]string]*sum

type spending struct {
	by  *spender
	day string
}

type tally struct {
	filter Filter
	zone   *time.Location
	spent  map[spending]*api.Tokens
	// days caches the date of each quarter of an hour, the finest step of a time zone.
	days map[int64]string
}

func (t *tally) add(c call) {
	at := time.Unix(c.at, 0)
	if !c.by.counted || at.Before(t.filter.Since) || !t.filter.Until.IsZero() && !at.Before(t.filter.Until) {
		return
	}
	day, known := t.days[c.at/900]
	if !known {
		day = at.In(t.zone).Format(time.DateOnly)
		t.days[c.at/900] = day
	}
	key := spending{c.by, day}
	if spent := t.spent[key]; spent != nil {
		*spent = spent.Plus(c.tokens)
	} else {
		t.spent[key] = new(c.tokens)
	}
}

func (all sums) add(of spending, tokens api.Tokens) {
	for _, key := range [...][2]string{{"all"}, {"project", of.by.project}, {"machine", string(of.by.machine)}, {"kind", string(of.by.kind)}, {"day", of.day}} {
		s := all[key]
		if s == nil {
			s = &sum{conversations: map[string]struct{}{}}
			all[key] = s
		}
		s.tokens, s.conversations[of.by.id] = s.tokens.Plus(tokens), struct{}{}
	}
}

func (all sums) under(heading string) []api.TokenSum {
	list := []api.TokenSum{}
	for key, s := range all {
		if key[0] == heading {
			list = append(list, api.TokenSum{Name: key[1], Conversations: len(s.conversations), Tokens: s.tokens})
		}
	}
	slices.SortFunc(list, func(a, b api.TokenSum) int {
		if heading == "day" {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(b.Tokens.Total(), a.Tokens.Total()), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func (t *tally) totals() api.HistoryTotals {
	s := sums{}
	for of, tokens := range t.spent {
		s.add(of, *tokens)
	}
	totals := api.HistoryTotals{Projects: s.under("project"), Machines: s.under("machine"), Kinds: s.under("kind"), Days: s.under("day")}
	for _, all := range s.under("all") {
		totals.Conversations, totals.Tokens = all.Conversations, all.Tokens
	}
	return totals
}
