package team

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"hesper/node/agent"
	"hesper/node/api"
)

// entry is something that the team puts in the person's queue.
type entry struct {
	key, name, link string
	api.Attention
	answer func(context.Context, api.Answer) error
}

// show makes the queue hold just these entries of the team.
func (c *crew) show(entries []entry) {
	now, t := map[api.AgentID]string{}, c.team()
	for _, e := range entries {
		id := agent.IDFrom(c.id + e.key)
		if now[id] = e.ID; c.raised[id] == e.ID {
			continue
		}
		if e.Kind, e.Title = api.Question, api.Line(e.Title, maxTitle); e.Choices == nil {
			e.Kind, e.Choices = api.Approval, []string{}
		}
		c.Notices.Raise(api.Notice{ID: id, Name: e.name, Project: t.Project, Link: e.link, Attention: e.Attention},
			func(ctx context.Context, a api.Answer) error { return e.answer(api.AsDaemon(ctx), a) })
	}
	for id := range c.raised {
		if now[id] == "" {
			c.Notices.Withdraw(id)
		}
	}
	c.raised = now
}

// link is a route of the wall. Its further parameters come in pairs.
func (c *crew) link(surface string, pairs ...string) string {
	params := url.Values{"team": {c.id}}
	for pair := range slices.Chunk(pairs, 2) {
		params.Set(pair[0], pair[1])
	}
	return surface + "?" + params.Encode()
}

// wanted is everything that waits for the person.
func (c *crew) wanted(t teamRecord) (entries []entry) {
	for _, ticket := range c.dir.open(c.id) {
		if ticket.With == api.FromPerson {
			entries = append(entries, c.gateEntry(t, ticket))
		}
	}
	for _, q := range c.Questions {
		entries = append(entries, c.questionEntry(t, q))
	}
	for _, d := range c.Drafts {
		entries = append(entries, c.draftEntry(d))
	}
	for key, f := range c.Findings {
		if !f.Settled {
			entries = append(entries, c.findingEntry(t, key, f))
		}
	}
	if i := slices.IndexFunc(c.Wakes, func(w wake) bool { return w.Capped }); i >= 0 {
		entries = append(entries, c.loopEntry(t, c.Wakes[i]))
	}
	return entries
}

func (c *crew) gateEntry(t teamRecord, ticket ticketRecord) entry {
	ref := api.TicketRef{Ticket: ticket.ID}
	e := entry{key: ticket.ID, name: ticket.ID, link: c.link("tickets", "ticket", ticket.ID)}
	e.ID = fmt.Sprint(short(ticket.Gate), ".", ticket.Rev)
	e.answer = func(ctx context.Context, a api.Answer) error {
		decide := c.approve
		if a.Decision == api.Deny {
			decide = c.reject
		}
		_, err := decide(ctx, person, api.DecideTicket{TicketRef: ref, Of: ticket.Gate, Text: a.Message})
		return err
	}
	switch ticket.Stage {
	case api.StageSpec:
		e.Title, e.Detail = "Approve the spec: "+ticket.Title, ticket.Spec
	case api.StageSandbox:
		e.Title = fmt.Sprintf("Approve for %s: %s", t.Main, ticket.Title)
		e.Detail = fmt.Sprintf("Commit %s on %s, on %s.\n\n%s", short(ticket.Sandbox), ticket.Branch, c.Pool.Name(t.Home), ticket.Changes)
	default:
		e.Title, e.Detail = fmt.Sprintf("%s waits to go to %s", ticket.Title, t.Main), ticket.Blocked
		e.Choices = []string{"Try again", "Update my checkout, keeping my changes"}
		e.answer = func(ctx context.Context, a api.Answer) error {
			if a.Decision == api.Deny {
				_, err := c.reject(ctx, person, api.DecideTicket{TicketRef: ref, Of: ticket.Gate, Text: a.Message})
				return err
			}
			after, err := c.bringToMain(ctx, person, ref, a.Choice == 2)
			if err == nil && after.Blocked != "" {
				err = api.Errorf(api.Busy, "%s", after.Blocked)
			}
			return err
		}
	}
	return e
}

func (c *crew) questionEntry(t teamRecord, q api.Post) entry {
	choices := q.Choices
	if len(choices) == 0 {
		choices = []string{"Use your own judgement"}
	}
	return entry{
		key: q.ID, name: title(q.From), link: c.link("channels", "channel", q.Channel, "thread", threadOf(q)),
		Attention: api.Attention{ID: q.ID, Title: q.Text, Choices: choices,
			Detail: fmt.Sprintf("%s\n\nTo answer in your own words: hesperctl post %s --thread %s TEXT", q.Text, q.Channel, q.ID)},
		answer: func(_ context.Context, a api.Answer) error {
			text := cmp.Or(a.Message, "I will not answer that.")
			if a.Decision == api.Choose {
				text = choices[a.Choice-1]
			}
			_, err := c.posts.add("answer/"+q.ID, api.Post{
				Team: t.ID, Channel: q.Channel, Thread: threadOf(q), From: api.FromPerson, To: q.From, Kind: api.PostMessage, Text: api.Clip(text, api.MaxPost),
			})
			return err
		},
	}
}

func (c *crew) loopEntry(t teamRecord, first wake) entry {
	channel := teamChannel
	if first.Debt != nil {
		channel = first.Debt.Channel
	}
	return entry{
		key: "loop", name: "Team", link: c.link("channels", "channel", channel),
		Attention: api.Attention{ID: first.Key, Title: "The team is going round in circles", Choices: []string{"Let them go on", "Stop them"},
			Detail: fmt.Sprintf("Members have woken each other %d times with no ticket moving on and no word from you. This is held back:\n\n%s",
				t.Tuning.MaxExchanges, first.Text)},
		answer: func(_ context.Context, a api.Answer) error {
			return c.change(func() {
				if c.Exchanges = 0; a.Choice != 1 {
					c.Wakes = slices.DeleteFunc(c.Wakes, func(w wake) bool { return w.Capped })
				}
				for i := range c.Wakes {
					c.Wakes[i].Capped = false
				}
			})
		},
	}
}

func (c *crew) findingEntry(t teamRecord, key string, f finding) entry {
	m, _ := t.member(f.Member)
	offer := map[remedy]string{remind: "Remind ", resume: "Resume ", replace: "Bring back "}[f.Remedy] + title(f.Member)
	return entry{
		key: key, name: "Team", link: c.link("channels", "channel", f.Channel),
		Attention: api.Attention{ID: fmt.Sprint(f.Found.Unix()), Title: f.Text, Detail: f.Text, Choices: []string{offer, "Leave it"}},
		answer: func(ctx context.Context, a api.Answer) (err error) {
			switch {
			case a.Choice != 1:
			case f.Remedy == resume:
				_, err = api.AgentsResume.Call(ctx, c.Router, api.To(m.Agent))
			case f.Remedy == replace:
				_, err = c.muster(ctx, c.team(), api.StartTeam{})
			default:
				c.say(fmt.Sprint("remind/", key, f.Found.UnixNano()), api.Post{Channel: f.Channel, To: f.Member}, "%s The person asks you to take it up again.", f.Text)
			}
			if err != nil {
				return err
			}
			return c.change(func() { f.Settled = true; c.Findings[key] = f })
		},
	}
}
