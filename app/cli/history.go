package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func historyCommands() []*cli.Command {
	one := func(name, usage string, run func(*session) error, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: "ID", Action: action(1, 1, run), Flags: flags}
	}
	onward := func(name, usage string, op api.Op[api.ContinueConversation, api.Continued], flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: "ID [PROMPT|-]", Action: action(1, 2, func(s *session) error { return s.continueConversation(op) }),
			Flags: append(flags,
				&cli.StringFlag{Name: "machine", Usage: "continue on `NAME`", DefaultText: "where it ran"},
				&cli.StringFlag{Name: "project", Usage: "continue in this project or `DIR`", DefaultText: "its own"},
				&cli.StringFlag{Name: "profile", Usage: "use the profile `P` of that machine"})}
	}
	return []*cli.Command{{Name: "history", Usage: "search and continue the conversations of every machine", Subcommands: []*cli.Command{
		{Name: "search", Usage: "find conversations; without a query, list the newest", ArgsUsage: "[QUERY]", Action: action(0, anyMore, searchHistory),
			Flags: append(historyFilterFlags(),
				&cli.IntFlag{Name: "limit", Usage: "show `N` conversations", Value: 20},
				&cli.IntFlag{Name: "offset", Usage: "skip the first `N`"},
				&cli.BoolFlag{Name: "archived", Usage: "search the archived ones"})},
		one("show", "print a conversation's details and transcript", func(s *session) error { return s.showConversation(true) }),
		one("brief", "sum up a conversation for another agent", func(s *session) error {
			return call(s, api.HistoryBrief, s.conversation(), func(b api.Brief) { s.out.line("%s", strings.TrimSpace(b.Text)) })
		}),
		one("replay", "print a conversation's transcript, or play its terminal", replayConversation,
			&cli.BoolFlag{Name: "terminal", Usage: "play the recorded terminal: space pauses, the arrows seek, q quits"},
			&cli.DurationFlag{Name: "at", Usage: "begin `D` into the recording; into a pipe, print the screen of that moment", DefaultText: "the start; into a pipe, the end"},
			&cli.Float64Flag{Name: "speed", Usage: "play `N` times as fast", Value: 1},
			&cli.StringFlag{Name: "cast", Usage: "write the recording to `FILE` as asciicast, or with - to standard output"}),
		onward("resume", "continue a conversation", api.HistoryResume),
		onward("fork", "continue in a copy of a conversation", api.HistoryFork),
		onward("continue-as", "start another CLI on a conversation's brief", api.HistoryContinueAs,
			&cli.StringFlag{Name: "kind", Usage: "`K` is claude, codex, opencode or acp"}),
		one("restore", "put a conversation's last checkpoint into a new worktree", func(s *session) error {
			return call(s, api.HistoryRestore, s.conversation(), func(r api.Restored) {
				s.out.line("The files of %s ago are in %s on %s.", ago(r.Taken), r.Dir, r.Machine)
			})
		}),
		one("tree", "show the tree of agents that a conversation was part of", func(s *session) error {
			return call(s, api.HistoryTree, s.conversation(), s.out.pastTree)
		}),
		one("revive", "resume a finished tree of agents", reviveTree, &cli.BoolFlag{Name: "only", Usage: "just this node"}),
		one("archive", "hide a conversation from searches", func(s *session) error {
			return call(s, api.HistoryArchive, api.ArchiveConversation{ConversationRef: s.conversation(), Undo: s.Bool("undo")}, func(c api.Conversation) {
				s.out.line("%s is %s: %s", c.ID, map[bool]string{true: "archived", false: "back"}[c.Archived], c.Title)
			})
		}, &cli.BoolFlag{Name: "undo", Usage: "show it again"}),
		one("delete", "remove a conversation from every machine's History, for good", func(s *session) error {
			return call(s, api.HistoryDelete, api.DeleteConversation{ConversationRef: s.conversation(), File: s.Bool("file")}, func(c api.Conversation) {
				s.out.line("Deleted %s: %s", c.ID, c.Title)
				if !s.Bool("file") && !c.Missing {
					s.out.styled(cell{fmt.Sprintf("%s's own file stays on %s.", c.Kind, c.Machine), dim})
				}
			})
		}, &cli.BoolFlag{Name: "file", Usage: "also delete the CLI's own transcript"}),
		{Name: "stats", Usage: "sum up tokens by project, machine, kind and day", Action: action(0, 0, historyStats), Flags: historyFilterFlags()},
	}}}
}

func (s *session) conversation() api.ConversationRef { return api.ConversationRef{ID: s.arg(0)} }

func historyFilterFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "project", Usage: "only in this project or `DIR`"},
		&cli.StringFlag{Name: "kind", Usage: "only of the CLI `K`"},
		&cli.StringFlag{Name: "machine", Usage: "only on `NAME`"},
		&cli.StringFlag{Name: "since", Usage: "only since `WHEN`: 2h, 7d, 3w, today, yesterday or 2027-01-31"},
		&cli.StringFlag{Name: "until", Usage: "only before `WHEN`"},
	}
}

func (s *session) historyFilter() (api.HistoryFilter, error) {
	project, projectErr := projectRef(s.String("project"))
	if !s.IsSet("project") {
		project = ""
	}
	since, sinceErr := parseMoment(s.String("since"), time.Now())
	until, untilErr := parseMoment(s.String("until"), time.Now())
	return api.HistoryFilter{Project: project, Kind: api.Kind(s.String("kind")), Machine: s.String("machine"), Since: since, Until: until},
		cmp.Or(projectErr, sinceErr, untilErr)
}

// parseMoment reads how long ago, or a date in the zone of now.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if back, named := map[string]int{"today": 0, "yesterday": 1}[text]; named {
		return time.Date(now.Year(), now.Month(), now.Day()-back, 0, 0, 0, 0, now.Location()), nil
	}
	if n, err := strconv.ParseUint(text[:len(text)-1], 10, 16); err == nil {
		if days := map[byte]int{'d': 1, 'w': 7}[text[len(text)-1]]; days > 0 {
			return now.AddDate(0, 0, -int(n)*days), nil
		}
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return now.Add(-d), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, api.Errorf(api.Usage, "%q is not a time", text).WithHint("write 2h, 7d, 3w, today, yesterday or 2027-01-31")
}

func searchHistory(s *session) error {
	filter, err := s.historyFilter()
	if err != nil {
		return err
	}
	query := strings.Join(s.Args().Slice(), " ")
	req := api.SearchHistory{Query: query, HistoryFilter: filter, Archived: s.Bool("archived"), Limit: s.Int("limit"), Offset: s.Int("offset")}
	return call(s, api.HistorySearch, req, func(page api.HistoryPage) {
		s.out.conversations(page.Items)
		notes := newOutput(os.Stderr)
		if len(page.Items) == 0 {
			notes.styled(cell{"No conversation found.", dim})
		}
		if page.Next > 0 {
			notes.styled(cell{fmt.Sprintf("There are more: add --offset %d.", page.Next), dim})
		}
		notes.pendingConversations(page.Pending)
	})
}

// showConversation prints every stretch of a transcript.
func (s *session) showConversation(details bool) error {
	var all api.Transcript
	for req := (api.ShowConversation{ConversationRef: s.conversation()}); ; {
		part, err := api.HistoryShow.Call(s.ctx, s, req)
		if err != nil {
			return err
		}
		if s.Bool("json") {
			all.Conversation, all.Entries = part.Conversation, append(all.Entries, part.Entries...)
		} else {
			if details && req.From == 0 {
				s.out.conversationDetails(part.Conversation)
			}
			s.out.transcript(part.Entries)
		}
		if req.ID, req.From = part.ID, part.Next; part.Next == 0 {
			return s.print(all, func() {})
		}
	}
}

func (s *session) continueConversation(op api.Op[api.ContinueConversation, api.Continued]) (err error) {
	req := api.ContinueConversation{ConversationRef: s.conversation(), Machine: s.String("machine"), Kind: api.Kind(s.String("kind")), Profile: s.String("profile")}
	if req.Task, err = s.text(1); err == nil && s.IsSet("project") {
		req.Project, err = projectRef(s.String("project"))
	}
	if err != nil {
		return err
	}
	s.offerSSHAgent()
	return call(s, op, req, func(c api.Continued) {
		s.out.styled(cell{string(c.ID), bold}, cell{fmt.Sprintf("  %s  %s on %s in %s", c.Name, c.Profile, c.Machine, c.Dir), plain})
		for _, note := range c.Notes {
			s.out.styled(cell{note, yellow})
		}
	})
}

func reviveTree(s *session) error {
	nodes, err := api.HistoryRevive.Call(s.ctx, s, api.ReviveTree{ConversationRef: s.conversation(), Only: s.Bool("only")})
	if err != nil {
		return err
	}
	err = s.print(nodes, func() { s.out.pastTree(nodes) })
	for _, node := range nodes {
		if node.Error != "" {
			err = cmp.Or[error](err, api.Errorf(api.Failed, "%s could not be revived: %s", cmp.Or(node.Name, node.ID), node.Error))
		}
	}
	return err
}

func historyStats(s *session) error {
	filter, err := s.historyFilter()
	if err != nil {
		return err
	}
	return call(s, api.HistoryStats, filter, s.out.historyTotals)
}
