package team

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

const (
	// batch has the send queue join up to five messages that arrive mid-turn.
	batch = "team"
	// replyGrace lets a member's post arrive after the news that its turn ended.
	replyGrace   = 3 * time.Second
	maxQuestions = 32
)

// wake is a message on its way to a member's send queue.
type wake struct {
	Key  string `json:"key"`
	To   string `json:"to"`
	Text string `json:"text"`
	// Debt is what the member owes once it has the message.
	Debt *debt `json:"debt,omitempty"`
	// Capped holds it back until the person lets an exchange go on.
	Capped bool `json:"capped,omitempty"`
}

// debt is a reply that a member owes. Any post of its own in the channel pays it.
type debt struct {
	Member  string `json:"member"`
	Asker   string `json:"asker"`
	Channel string `json:"channel"`
	Post    string `json:"post"`
	// Turns is how many turns the member had finished when it was last told.
	Turns    int  `json:"turns"`
	Reminded bool `json:"reminded,omitempty"`
}

func (d debt) key() string { return d.Member + "/" + d.Channel }

// act takes one post in.
func (c *crew) act(t teamRecord, p api.Post) error {
	if !c.heeded(t, p) || p.Problem != "" {
		return nil
	}
	if p.Kind == api.PostTicket {
		return c.open(t, p)
	}
	answers := c.pay(p)
	if p.From == api.FromPerson || p.Kind == api.PostStep && c.advanced(p.Channel) {
		c.Exchanges = 0
	}
	switch {
	case p.Kind == api.PostQuestion:
		c.Questions = append(c.Questions[max(0, len(c.Questions)+1-maxQuestions):], p)
	case p.From == api.FromPerson && p.Kind == api.PostMessage:
		c.Questions = slices.DeleteFunc(c.Questions, func(q api.Post) bool {
			return threadOf(q) == p.Thread || p.Thread == "" && q.From == p.To && q.Channel == p.Channel
		})
	}
	if _, isMember := t.member(p.To); !isMember || p.Kind != api.PostMessage && p.Kind != api.PostStep {
		return nil
	}
	w := wake{Key: p.ID, To: p.To, Text: letter(p, answers)}
	if !answers {
		w.Debt = &debt{Member: p.To, Asker: p.From, Channel: p.Channel, Post: p.ID}
	}
	if _, byMember := t.member(p.From); byMember {
		c.Exchanges++
		w.Capped = c.Exchanges > t.Tuning.MaxExchanges
	}
	c.Wakes = append(c.Wakes, w)
	return nil
}

// pay clears the debts that a post settles, and reports whether it answers the
// member that it wakes. An answer needs none, or no exchange would ever end.
func (c *crew) pay(p api.Post) (answers bool) {
	maps.DeleteFunc(c.Debts, func(_ string, d debt) bool {
		own := d.Member == p.From
		paid := d.Channel == p.Channel && (own || p.Kind == api.PostStep) || own && p.Kind == api.PostQuestion
		answers = answers || paid && own && d.Asker == p.To && p.Kind == api.PostMessage
		return paid
	})
	return answers
}

// advanced reports whether a ticket has come further than ever before.
func (c *crew) advanced(id string) bool {
	ticket, err := c.dir.ticket(c.id, id)
	stage := slices.Index(api.Stages, ticket.Stage)
	if err != nil || stage <= c.Furthest[id] {
		return false
	}
	if c.Furthest[id] = stage; ticket.ended() {
		delete(c.Furthest, id)
	}
	return true
}

// letter is a post as its reader gets it. The text is quoted, so that it cannot
// pass for another's post.
func letter(p api.Post, answers bool) string {
	from := map[string]string{api.FromPerson: "the person", api.FromHesper: "Hesper"}[p.From]
	if from == "" {
		from = p.From
	}
	var b strings.Builder
	fmt.Fprintf(&b, "For %s, from %s in #%s:\n", p.To, from, p.Channel)
	for line := range strings.SplitSeq(api.Plain(p.Text), "\n") {
		b.WriteString("> " + line + "\n")
	}
	switch {
	case p.Kind == api.PostStep:
		fmt.Fprintf(&b, "Take the next step of %s, or say in its channel what stops you.", p.Channel)
	case answers:
		fmt.Fprintf(&b, "That answers your message (thread %q), and needs no reply.", p.ID)
	default:
		fmt.Fprintf(&b, "Reply with hesper_team_post and thread %q.", p.ID)
	}
	return b.String()
}

// nextFor returns a member's next message. One at its usage limit gets none.
func (c *crew) nextFor(member string) (wake, bool) {
	h, held := c.Holds[member]
	i := slices.IndexFunc(c.Wakes, func(w wake) bool { return w.To == member && !w.Capped })
	if i < 0 || held && !h.Released {
		return wake{}, false
	}
	return c.Wakes[i], true
}

// send hands a message to the member's queue, which takes each key once.
func (c *crew) send(ctx context.Context, s *sighting, w wake) {
	if w.Debt != nil { // before the call, which the reply may overtake
		d := *w.Debt
		d.Turns = s.Turns
		c.Debts[d.key()] = d
	}
	id := s.ID
	s.calling = true
	c.calls.Go(func() {
		_, err := api.AgentsSend.Call(api.WithKey(ctx, w.Key), c.Router, api.SendText{Target: api.To(id), Text: w.Text, Batch: batch})
		code := api.CodeOf(err)
		final := ctx.Err() == nil && (code == api.Failed || code == api.Cancelled || code == api.TooLarge)
		if final {
			c.say("undelivered/"+w.Key, inGeneral, "A message for %s did not arrive: %v.", w.To, err)
		}
		failed := c.change(func() {
			if s.calling, s.since = false, time.Now(); err == nil || final {
				c.Wakes = slices.DeleteFunc(c.Wakes, func(other wake) bool { return other.Key == w.Key })
			} else {
				s.retry = s.since.Add(retryAfter)
			}
		})
		if failed != nil {
			slog.Warn("cannot note a message as sent", "team", c.id, "err", failed)
			c.mu.Lock()
			defer c.mu.Unlock()
			s.retry = time.Now().Add(retryAfter)
		}
	})
}

// remind tells a member that has ended its turn without replying, once.
func (c *crew) remind(at *alarm) {
	for key, d := range c.Debts {
		s := c.seen[d.Member]
		if _, waiting := c.nextFor(d.Member); d.Reminded || waiting || !s.resting() || s.Turns <= d.Turns || !at.reached(s.since.Add(replyGrace)) {
			continue
		}
		d.Reminded, d.Turns = true, s.Turns
		c.Debts[key] = d
		c.Wakes = append(c.Wakes, wake{Key: d.Post + "/reminder", To: d.Member, Text: fmt.Sprintf(
			"For %s, from Hesper: your turn ended without a reply in #%s, and nobody sees this conversation. "+
				"Reply with hesper_team_post and thread %q, with the kind done if there is nothing to ask.", d.Member, d.Channel, d.Post)})
	}
}
