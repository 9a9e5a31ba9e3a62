package team

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"hesper/node/api"
)

const logShown = 20

// view adds how a team's machines and members are doing now.
func (s *Service) view(t teamRecord) api.Team {
	team := t.Team
	team.Machine, team.Reachable, team.Members = s.Pool.Name(t.Home), s.Pool.Online(t.Home), slices.Clone(t.Members)
	for i := range team.Members {
		m := &team.Members[i]
		a, _ := s.Agent(m.Agent)
		m.Machine, m.Kind, m.State, m.Placed = a.Machine, a.Kind, a.State, ""
	}
	return team
}

func (s *Service) now() api.TeamsNow {
	now := api.TeamsNow{Teams: []api.Team{}, Tickets: []api.Ticket{}}
	for _, t := range s.dir.teams() {
		now.Teams, now.Tickets = append(now.Teams, s.view(t)), append(now.Tickets, s.cards(t)...)
	}
	return now
}

// cards are a team's tickets without their long texts.
func (s *Service) cards(t teamRecord) []api.Ticket {
	cards := []api.Ticket{}
	for _, ticket := range s.dir.where(t.ID, func(ticketRecord) bool { return true }) {
		ticket.Text, ticket.Spec, ticket.Changes = "", "", ""
		cards = append(cards, ticket.Ticket)
	}
	return cards
}

func (s *Service) watch(ctx context.Context, _ api.None, emit func(api.TeamsNow) error) error {
	var last api.TeamsNow
	return s.dir.changed.Until(ctx, func() (bool, error) {
		now := s.now()
		if reflect.DeepEqual(now, last) {
			return false, nil
		}
		last = now
		return false, emit(now)
	})
}

func (s *Service) listTickets(ctx context.Context, ref api.TeamRef) ([]api.Ticket, error) {
	t, _, err := s.resolve(ctx, ref)
	return s.cards(t), err
}

func (s *Service) showTicket(ctx context.Context, ref api.TicketRef) (api.Ticket, error) {
	t, by, err := s.resolve(ctx, ref.TeamRef)
	if err != nil {
		return api.Ticket{}, err
	}
	ticket, err := s.dir.ticket(t.ID, ref.Ticket)
	if err != nil {
		return api.Ticket{}, err
	}
	log, err := s.posts.page(stretch{team: t.ID, channel: ticket.ID, limit: logShown})
	ticket.Log = s.judged(t, by, log.Items)
	return ticket.Ticket, err
}

// newTicket is a post, so that it works offline. Home gives the ticket its number.
func (s *Service) newTicket(ctx context.Context, p api.NewTicket) (api.Ticket, error) {
	t, by, err := s.resolve(ctx, p.TeamRef)
	if err != nil {
		return api.Ticket{}, err
	}
	title := api.Line(p.Title, maxTitle)
	if title == "" {
		return api.Ticket{}, api.Errorf(api.Usage, "a ticket needs a title")
	}
	text := title + "\n\n" + p.Text
	if len(p.Title) > maxTitle { // nothing that was typed is cut
		text = title + "\n\n" + p.Title + "\n\n" + p.Text
	}
	post, err := s.write(ctx, t, api.Post{Channel: teamChannel, From: by.Name, Kind: api.PostTicket, Text: text})
	if err != nil {
		return api.Ticket{}, err
	}
	ticket, made := ticketRecord{}, false
	s.dir.await(ctx, func() bool {
		ticket, made = s.dir.born(t.ID, post.ID)
		return made || post.Note != ""
	})
	if !made {
		return api.Ticket{Team: t.ID, Title: title, Text: strings.TrimSpace(p.Text), Stage: api.StageOpen, Blocked: post.Note}, nil
	}
	return ticket.Ticket, nil
}
