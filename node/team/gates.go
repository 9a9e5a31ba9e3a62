package team

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

// step is a ticket that someone is moving on.
type step struct {
	ticketRecord
	team teamRecord
	by   api.TeamMember
	// refusal is the caller's error for a step that changed the ticket all the same.
	refusal error
}

// moveTo gives the ticket to whoever acts in a stage, with words for its log.
func (s *step) moveTo(stage api.Stage, format string, args ...any) {
	s.Stage, s.Gate, s.Blocked, s.With = stage, "", "", ""
	switch stage {
	case api.StageOpen:
		s.With = s.team.first(api.Product, api.Manager)
	case api.StageSpec:
		s.With, s.Gate = api.FromPerson, digest(s.Spec)
	case api.StageBuild:
		s.With = cmp.Or(s.Engineer, s.team.first(api.Manager))
	case api.StageReview:
		s.With = s.reviewer()
	case api.StageSandbox:
		s.With, s.Gate = api.FromPerson, s.Sandbox
	case api.StageApproved:
		s.With, s.Gate = s.team.first(api.Manager), s.Sandbox
	case api.StageDone, api.StageDropped:
	}
	if slices.Index(api.Stages, stage) < slices.Index(api.Stages, api.StageSandbox) {
		s.Sandbox, s.Changes = "", ""
	}
	s.tell(format, args...)
	if s.With != api.FromPerson && s.With != s.by.Name {
		s.Last.To = s.With
	}
}

// tell puts words in the ticket's log, and wakes nobody.
func (s *step) tell(format string, args ...any) {
	s.Last = api.Post{Team: s.team.ID, Channel: s.ID, From: s.by.Name, Kind: api.PostStep, Text: strings.TrimSpace(fmt.Sprintf(format, args...))}
}

func (s *step) reviewer() string {
	for _, m := range s.team.Members {
		if m.Duty == api.Reviewer && !slices.Contains(s.Builders, m.Name) {
			return m.Name
		}
	}
	return s.team.first(api.Manager) // who can say that one must be hired
}

var waitsFor = map[api.Stage]string{
	api.StageOpen: "it needs a spec", api.StageSpec: "its spec waits for the person's approval", api.StageBuild: "it is being built",
	api.StageReview: "it waits for the reviewer", api.StageSandbox: "its sandbox commit waits for the person's approval",
	api.StageApproved: "it is approved and waits to be promoted", api.StageDone: "it is done", api.StageDropped: "it was dropped",
}

// inOrder refuses a step that the ticket's stage does not allow.
func (t ticketRecord) inOrder(op *api.Decl, stages ...api.Stage) error {
	if slices.Contains(stages, t.Stage) {
		return nil
	}
	return api.Errorf(api.Forbidden, "%s is out of order for %s: %s", op.Name, t.ID, waitsFor[t.Stage])
}

var (
	unfinished = api.Stages[:slices.Index(api.Stages, api.StageDone)]
	// building are the stages in which an engineer may hand in work. Doing so
	// after the first voids the review and any approval.
	building = []api.Stage{api.StageBuild, api.StageReview, api.StageSandbox, api.StageApproved}
)

// take runs one step of a ticket, if its stage is among those given.
func (c *crew) take(by api.TeamMember, ref api.TicketRef, op *api.Decl, stages []api.Stage, do func(*step) error) (api.Ticket, error) {
	c.gate.Lock()
	defer c.gate.Unlock()
	ticket, err := c.dir.ticket(c.id, ref.Ticket)
	if err != nil {
		return api.Ticket{}, err
	}
	s := &step{ticketRecord: ticket, team: c.team(), by: by}
	s.Last = api.Post{}
	if err := ticket.inOrder(op, stages...); err != nil {
		return api.Ticket{}, err
	}
	if err := do(s); err != nil || s.Last.Text == "" {
		return ticket.Ticket, err
	}
	if err := c.store(s); err != nil {
		return api.Ticket{}, err
	}
	return s.Ticket, s.refusal
}

func (c *crew) store(s *step) error {
	s.Rev, s.Updated = s.Rev+1, time.Now()
	if err := c.dir.put(s.team, s.ID, s.ticketRecord); err != nil {
		return err
	}
	c.announce(s.ticketRecord)
	return nil
}

func (c *crew) announce(t ticketRecord) {
	if _, err := c.posts.add(fmt.Sprint(t.ID, "/", t.Rev), t.Last); err != nil {
		slog.Warn("cannot post a ticket's step", "ticket", t.ID, "err", err)
	}
}

// open makes the ticket that a post asks for.
func (c *crew) open(t teamRecord, p api.Post) error {
	if _, made := c.dir.born(c.id, p.ID); made {
		return nil
	}
	s := &step{team: t, by: api.TeamMember{Name: p.From}}
	title, text, _ := strings.Cut(p.Text, "\n")
	s.ID, s.Team, s.Origin, s.Title, s.Text = c.dir.nextTicket(c.id), c.id, p.ID, api.Line(title, maxTitle), strings.TrimSpace(text)
	s.moveTo(api.StageOpen, "%s is open and needs a spec: %s\n\n%s", s.ID, s.Title, s.Text)
	return c.store(s)
}

func (c *crew) spec(_ context.Context, by api.TeamMember, p api.TicketText) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsSpec.Decl, unfinished, func(s *step) error {
		if err := checkText("the spec", p.Text); err != nil || s.Spec == p.Text && s.Stage != api.StageOpen {
			return err
		}
		lapsed := ""
		if slices.Contains(building, s.Stage) {
			lapsed = " The earlier approval has lapsed, and the work waits."
		}
		s.Spec = p.Text
		s.moveTo(api.StageSpec, "Spec %s waits for the person's approval.%s", digest(p.Text), lapsed)
		return nil
	})
}

func (c *crew) assign(_ context.Context, by api.TeamMember, p api.AssignTicket) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsAssign.Decl, []api.Stage{api.StageOpen, api.StageSpec, api.StageBuild}, func(s *step) error {
		m, _ := s.team.member(strings.ToLower(strings.TrimPrefix(p.Engineer, "@")))
		switch {
		case m.Duty != api.Engineer:
			return api.Errorf(api.NotFound, "%.40q is not an engineer of the team", p.Engineer).WithHint("`hesperctl team ls` lists the members")
		case m.Name == s.Engineer:
		case s.Stage == api.StageBuild:
			s.Engineer = m.Name
			s.moveTo(api.StageBuild, "%s is ready for %s to build: %s", s.ID, title(m.Name), s.Title)
		default:
			s.Engineer = m.Name
			s.tell("%s will build this once its spec is approved.", title(m.Name))
		}
		return nil
	})
}

// names reports whether what a caller typed is a digest or commit, or its start.
func names(typed, whole string) bool { return len(typed) >= 7 && strings.HasPrefix(whole, typed) }

func short(commit string) string { return commit[:min(12, len(commit))] }

func (s *step) checkGate(of string) error {
	if names(of, s.Gate) {
		return nil
	}
	return api.Errorf(api.Exists, "%s now stands at %s, not %.64q", s.ID, short(s.Gate), of).WithHint("look at it again: `hesperctl tickets show %s`", s.ID)
}

func (c *crew) approve(ctx context.Context, by api.TeamMember, p api.DecideTicket) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsApprove.Decl, []api.Stage{api.StageSpec, api.StageSandbox}, func(s *step) error {
		if err := s.checkGate(p.Of); err != nil {
			return err
		}
		if s.Stage == api.StageSpec {
			next := "It needs an engineer."
			if s.Engineer != "" {
				next = "It is ready for " + title(s.Engineer) + " to build."
			}
			s.moveTo(api.StageBuild, "Approved spec %s of %s: %s\n%s", s.Gate, s.ID, s.Title, next)
			return nil
		}
		if _, intact, err := s.sandbox(ctx); !intact {
			return err
		}
		s.moveTo(api.StageApproved, "Approved commit %s of %s. It is ready to be promoted to %s.", short(s.Sandbox), s.ID, s.team.Main)
		return nil
	})
}

func (c *crew) reject(_ context.Context, by api.TeamMember, p api.DecideTicket) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsReject.Decl, []api.Stage{api.StageSpec, api.StageSandbox, api.StageApproved}, func(s *step) error {
		why := cmp.Or(p.Text, "No reason was given; ask if it is not plain.")
		if err := cmp.Or(s.checkGate(p.Of), checkText("the reason", why)); err != nil {
			return err
		}
		if s.Stage == api.StageSpec {
			s.moveTo(api.StageOpen, "Rejected spec %s of %s.\n\n%s", s.Gate, s.ID, why)
		} else {
			s.moveTo(api.StageBuild, "Rejected commit %s of %s.\n\n%s", short(s.Gate), s.ID, why)
		}
		return nil
	})
}

func (c *crew) drop(_ context.Context, by api.TeamMember, p api.TicketText) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsDrop.Decl, unfinished, func(s *step) error {
		s.moveTo(api.StageDropped, "Dropped %s. %s", s.ID, api.Clip(p.Text, api.MaxPost))
		return nil
	})
}
