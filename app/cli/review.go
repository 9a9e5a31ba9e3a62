package cli

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func reviewCommands() []*cli.Command {
	hunk := func(usage string) cli.Flag { return &cli.StringSliceFlag{Name: "hunk", Usage: usage, KeepSpace: true} }
	message := func(usage string) cli.Flag {
		return &cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: usage}
	}
	version := func() cli.Flag {
		return &cli.StringFlag{Name: "if-version", Usage: "only if the diff still has `VERSION`; by default, the one that `review diff` last showed here"}
	}
	return []*cli.Command{{Name: "review", Usage: "read what agents changed, and accept it, reject it or send it back", Action: action(0, 0, listReviews), Subcommands: []*cli.Command{
		{Name: "ls", Usage: "list the finished agents that have changes, on all machines", Action: action(0, 0, listReviews)},
		{Name: "diff", Usage: "show an agent's changes, the riskiest first, with what is known of their tests", ArgsUsage: "ID", Action: action(1, 1, showDiff), Flags: []cli.Flag{
			&cli.BoolFlag{Name: "stat", Usage: "list the files only"},
			&cli.BoolFlag{Name: "no-evidence", Usage: "leave out the checks that ran and the turn behind each hunk"},
		}},
		{Name: "accept", Usage: "commit changes on the agent's branch", ArgsUsage: "ID", Action: action(1, 1, acceptHunks), Flags: []cli.Flag{
			hunk("only the hunk `H`, or all of the file with that path"), message("the commit's message, `MSG`"), version(),
			&cli.BoolFlag{Name: "with-earlier", Usage: "also commit uncommitted lines from before the agent began, where its changes overlap them"},
		}},
		{Name: "reject", Usage: "take changes out of the agent's files, after a checkpoint", ArgsUsage: "ID", Action: action(1, 1, rejectHunks), Flags: []cli.Flag{
			hunk("the hunk `H`, or all of the file with that path"), version(),
			&cli.BoolFlag{Name: "undo", Usage: "put back what was rejected last"},
		}},
		{Name: "send-back", Usage: "send the agent notes on lines", ArgsUsage: "ID", Action: action(1, 1, sendBack), Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "note", Usage: "a note, as `\"PATH:LINE TEXT\"`"}, message("a remark on the whole, `MSG`"), version(),
		}},
		{Name: "merge", Usage: "merge the agent's accepted commits into its base branch", ArgsUsage: "ID", Action: action(1, 1, mergeBranch), Flags: []cli.Flag{
			&cli.StringFlag{Name: "into", Usage: "`BRANCH` instead of the main checkout's"},
		}},
	}}}
}

func (s *session) reviewed() api.Reviewed {
	return api.Reviewed{Target: s.target(), Version: s.String("if-version")}
}

func listReviews(s *session) error {
	return call(s, api.ReviewList, api.None{}, func(items []api.Reviewable) {
		if len(items) == 0 {
			s.out.line("Nothing waits for review.")
			return
		}
		rows := make([][]cell, len(items))
		for i, item := range items {
			last := cell{item.Summary, plain}
			if item.Stale != "" {
				last = cell{"not checked: " + item.Stale, yellow}
			}
			rows[i] = []cell{
				{string(item.ID), dim}, {item.Name, bold}, {item.Machine, plain}, {item.Project, plain}, {item.Branch, plain},
				{describeSize(item.DiffSize), plain}, {ago(item.Since), dim}, last,
			}
		}
		s.out.table([]string{"ID", "NAME", "MACHINE", "PROJECT", "BRANCH", "CHANGES", "AGE", "SUMMARY"}, rows)
	})
}

func describeSize(size api.DiffSize) string {
	return fmt.Sprintf("%s +%d -%d", counted(size.Files, "file"), size.Added, size.Removed)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func acceptHunks(s *session) error {
	params := api.AcceptHunks{Reviewed: s.reviewed(), Hunks: s.StringSlice("hunk"), Message: s.String("message"), Earlier: s.Bool("with-earlier")}
	return call(s, api.ReviewAccept, params, func(done api.Decided) {
		switch {
		case done.Commit != "":
			s.out.line("Accepted %s as commit %.10s on %s.", counted(done.Hunks, "hunk"), done.Commit, done.Branch)
		case done.Branch != "":
			s.out.line("Accepted %s, which %s has already.", counted(done.Hunks, "hunk"), done.Branch)
		default:
			s.out.line("Accepted %s.", counted(done.Hunks, "hunk"))
		}
		s.out.decided(done)
		if done.MergeInto != "" {
			s.out.line("`hesperctl review merge %s` brings it to %s.", s.arg(0), done.MergeInto)
		}
	})
}

func (o output) decided(done api.Decided) {
	o.notes(done.Notes)
	if done.Left.Files > 0 {
		o.line("Left to review: %s.", describeSize(done.Left))
	}
}

func rejectHunks(s *session) error {
	switch hunks := s.StringSlice("hunk"); {
	case s.Bool("undo") == (len(hunks) > 0):
		return misuse(s.Context, "reject needs either --hunk or --undo")
	case s.Bool("undo"):
		return call(s, api.ReviewUndoReject, s.target(), func(done api.Decided) {
			s.out.line("The last rejection is undone.")
			s.out.decided(done)
		})
	default:
		return call(s, api.ReviewReject, api.RejectHunks{Reviewed: s.reviewed(), Hunks: hunks}, func(done api.Decided) {
			s.out.line("Rejected %s, after checkpoint %.10s. `hesperctl review reject %s --undo` takes that back.", counted(done.Hunks, "hunk"), done.Checkpoint, s.arg(0))
			s.out.decided(done)
		})
	}
}

var lineNote = regexp.MustCompile(`(?s)^(.+?):(\d{1,9}):?\s+(\S.*)$`)

func sendBack(s *session) error {
	params := api.SendBack{Reviewed: s.reviewed(), Message: s.String("message")}
	for _, note := range s.StringSlice("note") {
		parts := lineNote.FindStringSubmatch(note)
		if parts == nil {
			return misuse(s.Context, "the note %.80q is not of the form \"PATH:LINE TEXT\"", note)
		}
		line, _ := strconv.Atoi(parts[2]) // it is a few digits
		params.Notes = append(params.Notes, api.LineNote{Path: parts[1], Line: line, Text: parts[3]})
	}
	return call(s, api.ReviewSendBack, params, func(send api.Send) {
		if send.State == api.SendQueued {
			s.out.line("Queued as %s: %s.", send.ID, send.Reason)
		} else {
			s.out.line("Delivered.")
		}
	})
}

func mergeBranch(s *session) error {
	return call(s, api.ReviewMerge, api.MergeBranch{Target: s.target(), Into: s.String("into")}, func(m api.Merged) {
		if m.Commit == "" {
			s.out.line("%s has all of %s already.", m.Into, m.Branch)
		} else {
			s.out.line("Merged %s into %s, now at %.10s.", m.Branch, m.Into, m.Commit)
		}
	})
}
