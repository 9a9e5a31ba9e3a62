package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func teamCommands() []*cli.Command {
	command := func(name, usage, args string, least, most int, run func(*session, api.TeamRef) error, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: args,
			Flags: append(flags, &cli.StringFlag{Name: "project", Usage: "the team of this project or `DIR`", DefaultText: "the only team, or this folder's"}),
			Action: action(least, most, func(s *session) (err error) {
				var ref api.TeamRef
				if ref.Near, _ = os.Getwd(); s.IsSet("project") {
					if ref.Project, err = projectRef(s.String("project")); err != nil {
						return err
					}
				}
				return run(s, ref)
			})}
	}
	of := &cli.StringFlag{Name: "of", Usage: "only if the spec's digest or the commit is `GATE`", DefaultText: "what it is now"}
	message := &cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: "say why, with `TEXT`"}
	return []*cli.Command{
		{Name: "team", Usage: "give a project a standing team of agents", Subcommands: []*cli.Command{
			command("up", "start the team, or apply changes to its files", "", 0, 0, teamUp,
				&cli.StringSliceFlag{Name: "machine", Usage: "run everyone, or one member, on `[MEMBER=]NAME`"},
				&cli.StringSliceFlag{Name: "kind", Usage: "give everyone, or one member, the CLI `[MEMBER=]K`"}),
			command("down", "close the members; channels, tickets, memory and work stay", "", 0, 0, func(s *session, ref api.TeamRef) error {
				return call(s, api.TeamDown, ref, func(t api.Team) { s.out.line("The team of %s is down. `hesperctl team up` brings it back.", t.Project) })
			}),
			{Name: "ls", Usage: "list the teams and their members", Action: action(0, 0, func(s *session) error {
				return call(s, api.TeamList, api.None{}, s.out.teams)
			})},
			command("hire", "have a new role drafted, for you to confirm", "DESCRIPTION|-", 1, 1, teamHire),
			command("mode", "say what members may do without asking", "ask|safe|watched", 1, 1, func(s *session, ref api.TeamRef) error {
				return call(s, api.TeamSetMode, api.SetTeamMode{TeamRef: ref, Mode: api.TeamMode(s.arg(0))}, func(t api.Team) {
					s.out.line("The team of %s %s.", t.Project, teamModes[t.Mode])
				})
			}),
		}},
		command("post", "post in a team's channel; it wakes the first member tagged", "CHANNEL TEXT|-", 2, 2, teamPost,
			&cli.StringFlag{Name: "thread", Usage: "answer the post `ID`"},
			&cli.StringFlag{Name: "kind", Usage: "`K` is message, status, done or, from a member, question", DefaultText: "message"}),
		command("channel", "print the newest posts of a team's channel", "CHANNEL", 1, 1, teamChannel,
			&cli.StringFlag{Name: "thread", Usage: "only the thread of the post `ID`"},
			&cli.StringFlag{Name: "before", Usage: "only what is older than the post `ID`"},
			&cli.IntFlag{Name: "limit", Usage: "show `N` posts", Value: 50},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on to print posts as they arrive"}),
		{Name: "tickets", Usage: "follow and decide a team's work", Subcommands: []*cli.Command{
			command("ls", "list the tickets", "", 0, 0, func(s *session, ref api.TeamRef) error { return call(s, api.TicketsList, ref, s.out.tickets) }),
			command("show", "print a ticket with its spec and log", "ID", 1, 1, func(s *session, ref api.TeamRef) error {
				return call(s, api.TicketsShow, s.ticket(ref), s.out.ticket)
			}),
			command("new", "open a ticket", "TITLE [TEXT|-]", 1, 2, newTicket),
			command("approve", "approve a spec, or a sandbox commit for main", "ID", 1, 1, decideTicket(api.TicketsApprove, "Approved"), of),
			command("reject", "send a spec or a sandbox commit back", "ID", 1, 1, decideTicket(api.TicketsReject, "Rejected"), of, message),
			command("assign", "choose a ticket's engineer", "ID ENGINEER", 2, 2, func(s *session, ref api.TeamRef) error {
				return call(s, api.TicketsAssign, api.AssignTicket{TicketRef: s.ticket(ref), Engineer: s.arg(1)}, s.out.ticketStage)
			}),
			command("promote", "bring an approved ticket to main", "ID", 1, 1, func(s *session, ref api.TeamRef) error {
				t, err := api.TicketsPromote.Call(s.ctx, s, s.ticket(ref))
				if err == nil && t.Stage != api.StageDone {
					err = api.Errorf(api.Busy, "%s was not promoted: %s", t.ID, cmp.Or(t.Blocked, "it conflicts, and has gone back to its engineer"))
				}
				if err != nil {
					return err
				}
				return s.print(t, func() { s.out.ticketStage(t) })
			}),
			command("drop", "give a ticket up", "ID", 1, 1, func(s *session, ref api.TeamRef) error {
				return call(s, api.TicketsDrop, api.TicketText{TicketRef: s.ticket(ref), Text: s.String("message")}, s.out.ticketStage)
			}, message),
		}},
	}
}

func (s *session) ticket(ref api.TeamRef) api.TicketRef {
	return api.TicketRef{TeamRef: ref, Ticket: s.arg(0)}
}

// byMember reads the values of a flag, each for one member or for all.
func (s *session) byMember(flag string) map[string]string {
	values := map[string]string{}
	for _, typed := range s.StringSlice(flag) {
		if name, value, forOne := strings.Cut(typed, "="); forOne {
			values[strings.ToLower(name)] = value
		} else {
			values["*"] = typed
		}
	}
	return values
}

func teamUp(s *session, ref api.TeamRef) error {
	s.offerSSHAgent()
	return call(s, api.TeamUp, api.StartTeam{TeamRef: ref, Machines: s.byMember("machine"), Kinds: s.byMember("kind")}, func(t api.Team) {
		s.out.teams([]api.Team{t})
		s.out.styled(cell{"\nMembers sleep until they are addressed: hesperctl post general \"what you want\"", dim})
	})
}

func teamHire(s *session, ref api.TeamRef) error {
	text, err := s.text(0)
	if err != nil {
		return err
	}
	return call(s, api.TeamHire, api.TeamText{TeamRef: ref, Text: text}, func(p api.Post) {
		s.out.line("@%s drafts the role. It then waits in `hesperctl queue` for you to confirm it.", p.To)
		s.out.postNote(p.Note)
	})
}

func teamPost(s *session, ref api.TeamRef) error {
	text, err := s.text(1)
	if err != nil {
		return err
	}
	post := api.NewPost{TeamRef: ref, Channel: s.arg(0), Text: text, Thread: s.String("thread"), Kind: api.PostKind(s.String("kind"))}
	return call(s, api.TeamPost, post, func(p api.Post) {
		reader := "nobody"
		if p.To != "" {
			reader = "@" + p.To
		}
		s.out.line("Posted %s in #%s, which wakes %s.", p.ID, p.Channel, reader)
		s.out.postNote(p.Note)
	})
}

func teamChannel(s *session, ref api.TeamRef) error {
	req := api.ReadChannel{TeamRef: ref, Channel: s.arg(0), Thread: s.String("thread"), Before: s.String("before"), Limit: s.Int("limit")}
	show := func(page api.Posts) {
		if page.More && len(page.Items) > 0 {
			newOutput(os.Stderr).styled(cell{"There are older posts: add --before " + page.Items[0].ID + ".", dim})
		}
		s.out.posts(page.Items)
	}
	if s.Bool("follow") {
		return api.TeamFollow.Follow(s.ctx, s, req, func(page api.Posts) error { return s.print(page, func() { show(page) }) })
	}
	return call(s, api.TeamRead, req, func(page api.Posts) {
		if show(page); len(page.Items) == 0 {
			newOutput(os.Stderr).styled(cell{"Nothing has been posted here.", dim})
		}
	})
}

func newTicket(s *session, ref api.TeamRef) error {
	text, err := s.text(1)
	if err != nil {
		return err
	}
	return call(s, api.TicketsNew, api.NewTicket{TeamRef: ref, Title: s.arg(0), Text: text}, func(t api.Ticket) {
		if t.ID != "" {
			s.out.ticketStage(t)
			return
		}
		s.out.line("The ticket is stored, and has no number yet.")
		s.out.postNote(t.Blocked)
	})
}

func decideTicket(op api.Op[api.DecideTicket, api.Ticket], verb string) func(*session, api.TeamRef) error {
	return func(s *session, ref api.TeamRef) error {
		req := api.DecideTicket{TicketRef: s.ticket(ref), Of: s.String("of"), Text: s.String("message")}
		if !s.IsSet("of") {
			now, err := api.TicketsShow.Call(s.ctx, s, req.TicketRef)
			if err != nil {
				return err
			}
			req.Of = now.Gate
		}
		return call(s, op, req, func(t api.Ticket) {
			s.out.line("%s %.12s.", verb, req.Of)
			s.out.ticketStage(t)
		})
	}
}
