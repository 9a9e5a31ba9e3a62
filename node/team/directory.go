package team

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hesper/crdt"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

// teamDocs begins the name of a team's document, which only its home writes. Its
// keys are teamKey and the tickets' ids. The number is the format.
const (
	teamDocs = "team/1/"
	teamKey  = "team"
)

// syncPatience is how long a caller waits to see here what home has stored.
const syncPatience = 10 * time.Second

type teamRecord struct {
	api.Team
	Dir    string `json:"dir"` // the project's folder on home
	Tuning tuning `json:"tuning"`
}

func teamID(home api.MachineID, project string) string {
	return string(agent.IDFrom(string(home) + project))
}

func (t teamRecord) member(name string) (api.TeamMember, bool) {
	i := slices.IndexFunc(t.Members, func(m api.TeamMember) bool { return m.Name == name })
	if i < 0 {
		return api.TeamMember{}, false
	}
	return t.Members[i], true
}

// first names a member who has one of the duties, tried in turn.
func (t teamRecord) first(duties ...api.Duty) string {
	for _, duty := range duties {
		if i := slices.IndexFunc(t.Members, func(m api.TeamMember) bool { return m.Duty == duty }); i >= 0 {
			return t.Members[i].Name
		}
	}
	return ""
}

func (t teamRecord) names() string {
	var names []string
	for _, m := range t.Members {
		names = append(names, "@"+m.Name)
	}
	return strings.Join(names, ", ")
}

type ticketRecord struct {
	api.Ticket
	// Origin is the post that asked for it.
	Origin string `json:"origin"`
	// Last tells of its latest step. It is stored with the step, so that a crash
	// cannot leave a ticket with a member who was never told.
	Last api.Post `json:"last"`
}

func (t ticketRecord) ended() bool { return t.Stage == api.StageDone || t.Stage == api.StageDropped }

// ticketNumber reads T-7, t7 or 7. It is 0 for anything else.
func ticketNumber(ref string) int {
	n, _ := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(ref), "t"), "-"), 10, 31)
	return int(n)
}

func ticketID(n int) string { return fmt.Sprint("T-", n) }

// directory is every team and ticket of the pool.
type directory struct {
	docs    *crdt.Store
	stop    func()
	changed event.Signal

	mu      sync.RWMutex // guards the maps
	byID    map[string]teamRecord
	tickets map[string]map[int]ticketRecord
}

func openDirectory(docs *crdt.Store) (d *directory, err error) {
	d = &directory{docs: docs, byID: map[string]teamRecord{}, tickets: map[string]map[int]ticketRecord{}}
	d.stop, err = docs.Follow(teamDocs, func(e crdt.Event) { d.take(e.Doc, e.Values) })
	return d, err
}

func (d *directory) take(doc crdt.Doc, values map[string]json.RawMessage) {
	home, projectID := api.MachineID(doc.Owner), strings.TrimPrefix(doc.Name, teamDocs)
	if doc.Kind != crdt.KindLedger {
		return
	}
	id := teamID(home, projectID)
	defer d.changed.Raise()
	d.mu.Lock()
	defer d.mu.Unlock()
	if old, ok := d.byID[id]; ok && old.Home != home {
		return
	}
	for key, raw := range values {
		var team teamRecord
		var ticket ticketRecord
		switch n := ticketNumber(key); {
		case key == teamKey && json.Unmarshal(raw, &team) == nil && team.Rev > d.byID[id].Rev:
			team.ID, team.Home, team.ProjectID = id, home, projectID
			d.byID[id] = team
		case n > 0 && json.Unmarshal(raw, &ticket) == nil && ticket.Rev > d.tickets[id][n].Rev:
			if d.tickets[id] == nil {
				d.tickets[id] = map[int]ticketRecord{}
			}
			ticket.ID, ticket.Team = ticketID(n), id
			d.tickets[id][n] = ticket
		}
	}
}

// put stores a value of a team whose home this is. It can be read on return.
func (d *directory) put(t teamRecord, key string, value any) error {
	doc := crdt.Ledger(d.docs.Self(), teamDocs+t.ProjectID)
	raw, err := api.Marshal(value)
	if err == nil {
		err = d.docs.Set(doc, key, raw)
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", key, err)
	}
	d.take(doc, map[string]json.RawMessage{key: raw})
	return nil
}

func (d *directory) putTeam(t *teamRecord) error {
	t.Rev++
	return d.put(*t, teamKey, t)
}

// awaitResult waits briefly until the team or ticket in a result has arrived.
func (d *directory) awaitResult(ctx context.Context, result json.RawMessage) {
	var want struct {
		ID, Team string
		Rev      int
	}
	if json.Unmarshal(result, &want) != nil {
		return
	}
	d.await(ctx, func() bool {
		team, _ := d.team(want.ID)
		ticket, _ := d.ticket(want.Team, want.ID)
		return max(team.Rev, ticket.Rev) >= want.Rev
	})
}

func (d *directory) await(ctx context.Context, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	_ = d.changed.Until(ctx, func() (bool, error) { return done(), nil })
}

func (d *directory) team(id string) (teamRecord, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	t, ok := d.byID[id]
	return t, ok
}

func (d *directory) teams() []teamRecord {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.SortedFunc(maps.Values(d.byID), func(a, b teamRecord) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.ID, b.ID))
	})
}

func (d *directory) ticket(team, ref string) (ticketRecord, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	t, ok := d.tickets[team][ticketNumber(ref)]
	if !ok {
		return t, api.Errorf(api.NotFound, "there is no ticket %.40q", ref).WithHint("`hesperctl tickets ls` lists them")
	}
	return t, nil
}

// where returns the tickets of a team that keep accepts, oldest first.
func (d *directory) where(team string, keep func(ticketRecord) bool) (found []ticketRecord) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, t := range d.tickets[team] {
		if keep(t) {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b ticketRecord) int { return ticketNumber(a.ID) - ticketNumber(b.ID) })
	return found
}

func (d *directory) open(team string) []ticketRecord {
	return d.where(team, func(t ticketRecord) bool { return !t.ended() })
}

func (d *directory) born(team, origin string) (ticketRecord, bool) {
	if found := d.where(team, func(t ticketRecord) bool { return t.Origin == origin }); len(found) > 0 {
		return found[0], true
	}
	return ticketRecord{}, false
}

func (d *directory) nextTicket(team string) string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return ticketID(len(d.tickets[team]) + 1)
}
