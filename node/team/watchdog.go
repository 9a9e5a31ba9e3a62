package team

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"hesper/node/api"
)

// rounds are the pauses between checks: the first while the team is active, and
// the next for each round in which it was not.
var rounds = []time.Duration{90 * time.Second, 3 * time.Minute, 6 * time.Minute, 15 * time.Minute}

// longTurn is how many times stallAfter a single turn may take.
const longTurn = 6

type watchdog struct {
	next    time.Time
	quiet   int
	stirred bool
}

// stir notes activity. What Hesper says itself is none.
func (d *watchdog) stir(p api.Post, now time.Time) {
	if p.From == api.FromHesper {
		return
	}
	if d.stirred = true; d.next.After(now.Add(rounds[0])) {
		d.next = now.Add(rounds[0])
	}
}

// due reports whether to check now.
func (d *watchdog) due(at *alarm, working bool) bool {
	if d.next.IsZero() {
		d.next = at.now.Add(rounds[0])
	}
	if !at.reached(d.next) {
		return false
	}
	if d.quiet = min(d.quiet+1, len(rounds)-1); d.stirred || working {
		d.quiet = 0
	}
	d.next, d.stirred = at.now.Add(rounds[d.quiet]), false
	at.reached(d.next)
	return true
}

// remedy is what a finding offers the person.
type remedy string

const (
	remind  remedy = "remind"
	resume  remedy = "resume"
	replace remedy = "replace"
	// judge asks the manager, not the person: the one finding that costs a turn.
	judge remedy = "judge"
)

// finding is something that the watchdog has seen. It is dealt with once for as
// long as it stays true.
type finding struct {
	Text    string    `json:"text"`
	Member  string    `json:"member"`
	Channel string    `json:"channel"`
	Remedy  remedy    `json:"remedy"`
	Found   time.Time `json:"found"`
	// Activity is the member's at that time. While it lasts, so does a stall.
	Activity string `json:"activity"`
	Settled  bool   `json:"settled,omitempty"`
}

func (c *crew) patrol(ctx context.Context, t teamRecord, at *alarm) {
	working := slices.ContainsFunc(t.Members, func(m api.TeamMember) bool { return c.seen[m.Name].State == api.Working })
	round := c.dog.due(at, working)
	if !round && len(c.Findings) == 0 {
		return
	}
	found := c.inspect(t, at.now)
	// Between rounds a finding can only pass, so the queue never shows a stale one.
	maps.DeleteFunc(c.Findings, func(key string, _ finding) bool { _, still := found[key]; return !still })
	if !round {
		return
	}
	for key, f := range found {
		if _, known := c.Findings[key]; known {
			continue
		}
		post, s := api.Post{Channel: f.Channel}, c.seen[f.Member]
		if f.Found = at.now; s != nil {
			f.Activity = s.activity()
		}
		switch {
		case f.Remedy == judge:
			post.To, f.Settled = t.first(api.Manager), true
		case f.Remedy == resume && s.Attention != nil && !s.calling: // it crashed; nobody stopped it
			f.Text += " Hesper is resuming it."
			c.call(ctx, s, api.AgentsResume)
		}
		c.Findings[key] = f
		c.say(fmt.Sprint(key, at.now.UnixNano()), post, "%s", f.Text)
	}
}

// inspect makes the plain checks, from what this machine already knows.
func (c *crew) inspect(t teamRecord, now time.Time) map[string]finding {
	found, stall := map[string]finding{}, time.Duration(t.Tuning.StallAfter)
	needed := map[string]bool{}
	stalled := func(key, name string) bool {
		needed[name] = true
		s := c.seen[name]
		h, held := c.Holds[name]
		waiting := slices.ContainsFunc(c.Wakes, func(w wake) bool { return w.To == name })
		asking := slices.ContainsFunc(c.Questions, func(q api.Post) bool { return q.From == name })
		return !waiting && !asking && (c.Findings[key].Activity == s.activity() ||
			s.resting() && (!held || h.Released) && now.Sub(s.since) >= stall || s.Reachable && s.State == api.Working && now.Sub(s.since) >= longTurn*stall)
	}
	for _, ticket := range c.dir.open(c.id) {
		key := fmt.Sprint("ticket/", ticket.ID, "/", ticket.Rev)
		_, onTeam := t.member(ticket.With)
		_, known := c.Findings[key+"/orphan"]
		switch s := c.seen[ticket.With]; {
		case ticket.With == api.FromPerson:
		case !onTeam || s.ID != "" && !s.Reachable && (known || now.Sub(s.since) >= longTurn*stall):
			found[key+"/orphan"] = finding{Member: ticket.With, Channel: ticket.ID, Remedy: judge, Text: fmt.Sprintf(
				"%s is with %s, who has left the team or cannot be reached. Decide whether to wait, or who takes it over.", ticket.ID, title(ticket.With))}
		case stalled(key, ticket.With):
			found[key] = finding{Member: ticket.With, Channel: ticket.ID, Remedy: remind,
				Text: fmt.Sprintf("%s has stalled with %s.", ticket.ID, title(ticket.With))}
		}
	}
	for _, d := range c.Debts {
		if stalled("reply/"+d.Post, d.Member) && ticketNumber(d.Channel) == 0 {
			found["reply/"+d.Post] = finding{Member: d.Member, Channel: d.Channel, Remedy: remind,
				Text: fmt.Sprintf("%s has not answered post %s in #%s.", title(d.Member), d.Post, d.Channel)}
		}
	}
	for _, w := range c.Wakes {
		needed[w.To] = true
	}
	for _, m := range t.Members {
		switch s := c.seen[m.Name]; {
		case !needed[m.Name] && s.Sends == 0:
		case s.ID == "":
			found["gone/"+string(m.Agent)] = finding{Member: m.Name, Channel: generalChannel, Remedy: replace,
				Text: title(m.Name) + "'s agent is gone, and work waits for it."}
		case s.Reachable && s.State == api.Exited:
			found[fmt.Sprint("dead/", s.ID, "/", s.Run)] = finding{Member: m.Name, Channel: generalChannel, Remedy: resume,
				Text: title(m.Name) + " is not running, and work waits for it."}
		}
	}
	return found
}
