package team

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"hesper/node/api"
)

const retryAfter = 30 * time.Second

// affairs is what home must remember of a team between posts. It is stored in
// one transaction with the posts that it has taken in.
type affairs struct {
	Wakes     []wake          `json:"wakes"`
	Debts     map[string]debt `json:"debts"`
	Questions []api.Post      `json:"questions"`
	Drafts    []api.RoleDraft `json:"drafts"`
	// Exchanges counts how often members woke each other since the last progress.
	Exchanges int `json:"exchanges"`
	// Furthest is the furthest stage of each open ticket. Passing it is progress.
	Furthest map[string]int  `json:"furthest"`
	Holds    map[string]hold `json:"holds"`
	// Findings are what the watchdog has dealt with and still finds.
	Findings map[string]finding `json:"findings"`
}

// crew acts for a team on its home.
type crew struct {
	*Service
	id    string
	poked chan struct{}
	calls sync.WaitGroup
	// gate is held through each step of a ticket, and may be held for long.
	gate sync.Mutex

	mu sync.Mutex // guards all below; never held through a call or git
	affairs
	saved  []byte
	seen   map[string]*sighting
	raised map[api.AgentID]string
	dog    watchdog
	// nextWake is when the next held member may go on.
	nextWake time.Time
}

// sighting is how a member was last seen, and since when, by this machine's clock.
type sighting struct {
	api.Agent
	since time.Time
	// calling says that a call to its machine is under way. None starts before retry.
	calling bool
	retry   time.Time
	// wakeful is when it last would not sleep.
	wakeful time.Time
}

// activity changes when the member does anything, but not when it falls asleep.
func (s *sighting) activity() string {
	if s.State == api.Done || s.State == api.Idle || s.State == api.Asleep {
		return fmt.Sprint(s.ID, " resting ", s.Turns)
	}
	return fmt.Sprint(s.ID, " ", s.State, " ", s.Turns)
}

// resting reports whether the member has nothing in hand.
func (s *sighting) resting() bool {
	return s.Reachable && !s.calling && s.Sends == 0 && s.Jobs == 0 && (s.State == api.Done || s.State == api.Idle || s.State == api.Asleep)
}

func newCrew(s *Service, id string) (c *crew, err error) {
	c = &crew{Service: s, id: id, poked: make(chan struct{}, 1), seen: map[string]*sighting{}, raised: map[api.AgentID]string{}}
	if c.saved, err = s.posts.affairs(id); err != nil {
		return nil, err
	}
	return c, c.restore()
}

// restore goes back to the affairs that were last stored.
func (c *crew) restore() error {
	c.affairs = affairs{Debts: map[string]debt{}, Furthest: map[string]int{}, Holds: map[string]hold{}, Findings: map[string]finding{}}
	return json.Unmarshal(c.saved, &c.affairs)
}

func (c *crew) save(acted []api.Post) error {
	body, err := json.Marshal(c.affairs)
	if err == nil && (len(acted) > 0 || !bytes.Equal(body, c.saved)) {
		err = c.posts.settle(c.id, body, acted)
	}
	if err != nil {
		_ = c.restore() // it was read before
		return fmt.Errorf("store the team's state: %w", err)
	}
	c.saved = body
	return nil
}

// change alters the affairs from outside the loop.
func (c *crew) change(do func()) error {
	defer c.poke()
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	return c.save(nil)
}

func (c *crew) team() teamRecord {
	t, _ := c.dir.team(c.id)
	return t
}

func (c *crew) poke() {
	select {
	case c.poked <- struct{}{}:
	default:
	}
}

// alarm collects the next moment at which something falls due.
type alarm struct{ now, next time.Time }

// reached reports whether t has come, and otherwise sets the alarm for it.
func (a *alarm) reached(t time.Time) bool {
	if t.After(a.now) && (a.next.IsZero() || t.Before(a.next)) {
		a.next = t
	}
	return !t.After(a.now)
}

func (c *crew) run(ctx context.Context) {
	defer c.calls.Wait()
	for _, ticket := range c.dir.open(c.id) {
		c.announce(ticket)
	}
	for {
		at := &alarm{now: time.Now()}
		if err := c.tend(ctx, at); err != nil {
			slog.Warn("cannot act for a team", "team", c.id, "err", err)
			at.reached(at.now.Add(retryAfter))
		}
		var due <-chan time.Time
		if !at.next.IsZero() {
			due = time.After(time.Until(at.next))
		}
		select {
		case <-ctx.Done():
			return
		case <-c.poked:
		case <-due:
		}
	}
}

// tend does whatever is due. It decides from state alone, so a restart or a
// missed event changes nothing.
func (c *crew) tend(ctx context.Context, at *alarm) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.team()
	if !t.Up {
		c.show(nil)
		return nil
	}
	c.look(t, at.now)
	posts, err := c.posts.due(c.id)
	if err != nil {
		return err
	}
	for _, p := range posts {
		if err := c.act(t, p); err != nil {
			_ = c.restore()
			return err
		}
		c.dog.stir(p, at.now)
		c.poke() // there may be more
	}
	c.nightShift(t, at)
	c.remind(at)
	c.patrol(ctx, t, at)
	if err := c.save(posts); err != nil {
		return err
	}
	for _, m := range t.Members {
		c.attend(ctx, t, m, at)
	}
	c.show(c.wanted(t))
	return nil
}

// look notes how each member is doing, and forgets those who have left.
func (c *crew) look(t teamRecord, now time.Time) {
	left := func(name string) bool { _, stays := t.member(name); return !stays }
	maps.DeleteFunc(c.seen, func(name string, _ *sighting) bool { return left(name) })
	maps.DeleteFunc(c.Holds, func(name string, _ hold) bool { return left(name) })
	maps.DeleteFunc(c.Debts, func(_ string, d debt) bool { return left(d.Member) })
	c.Wakes = slices.DeleteFunc(c.Wakes, func(w wake) bool { return left(w.To) })
	for _, m := range t.Members {
		a, _ := c.Agent(m.Agent)
		s := c.seen[m.Name]
		if s == nil {
			s = &sighting{since: now}
			c.seen[m.Name] = s
		}
		if a.ID != s.ID || a.Reachable != s.Reachable {
			s.retry, s.since = time.Time{}, now
		}
		before := s.activity()
		if s.Agent = a; s.activity() != before {
			s.since = now
		}
	}
}

// attend gives a member its next message, or lets it sleep.
func (c *crew) attend(ctx context.Context, t teamRecord, m api.TeamMember, at *alarm) {
	s := c.seen[m.Name]
	if s.calling || !s.Reachable || s.State == api.Moving || !at.reached(s.retry) {
		return
	}
	w, waiting := c.nextFor(m.Name)
	after := time.Duration(t.Tuning.SleepAfter)
	switch {
	case waiting && s.Closed: // `tidy` takes a sleeping member for a finished agent
		c.call(ctx, s, api.AgentsReopen)
	case waiting:
		c.send(ctx, s, w)
	case s.resting() && s.Live() && at.reached(s.since.Add(after)) && at.reached(s.wakeful.Add(after)):
		c.call(ctx, s, api.AgentsSleep)
	}
}

// call does something to a member, and leaves it alone for a while if that fails.
func (c *crew) call(ctx context.Context, s *sighting, op api.Op[api.Target, api.Agent]) {
	id := s.ID
	s.calling = true
	c.calls.Go(func() {
		_, err := op.Call(ctx, c.Router, api.To(id))
		_ = c.change(func() {
			s.calling = false
			switch {
			case op == api.AgentsSleep:
				s.wakeful = time.Now()
			case err != nil:
				s.retry = time.Now().Add(retryAfter)
			}
		})
	})
}

// say posts as Hesper, once for each key.
func (c *crew) say(key string, p api.Post, format string, args ...any) {
	if p.Team, p.From, p.Kind, p.Text = c.id, api.FromHesper, api.PostStatus, fmt.Sprintf(format, args...); p.To != "" {
		p.Kind = api.PostMessage
	}
	if _, err := c.posts.add(key, p); err != nil {
		slog.Warn("cannot post", "team", c.id, "err", err)
	}
}

var inGeneral = api.Post{Channel: generalChannel}
