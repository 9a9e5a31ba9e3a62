package cli

import (
	"cmp"
	"time"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func treeCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "report", Usage: "from inside an agent: tell its parent how the task ended", ArgsUsage: "TEXT|-", Action: action(1, 1, report)},
		{Name: "tree", Usage: "list every spawn, send, kill and report of an agent's tree", ArgsUsage: "ID", Action: action(1, 1, treeLog)},
		{Name: "mcp", Usage: "serve the pool to an agent over MCP, on standard input and output", Action: action(0, 0, serveMCP)},
		{Name: "reference", Usage: "print every command and operation, in Markdown", Action: action(0, 0, func(s *session) error {
			text := Reference()
			return s.print(map[string]string{"reference": text}, func() { s.out.write(text) })
		})},
	}
}

func report(s *session) error {
	text, err := s.text(0)
	if err != nil {
		return err
	}
	return call(s, api.AgentsReport, api.ReportText{Text: text}, func(r api.Reported) {
		if r.State == "queued" {
			s.out.line("The report is in the queue of %s.", r.Parent)
		} else {
			s.out.line("The report is stored, and goes to %s as soon as that can be reached.", r.Parent)
		}
	})
}

func treeLog(s *session) error {
	return call(s, api.TreeLog, api.TreeRef{Agent: s.arg(0)}, func(events []api.TreeEvent) {
		if len(events) == 0 {
			s.out.line("It has no parent, and has started no agent.")
			return
		}
		var rows [][]cell
		for _, e := range events {
			rows = append(rows, []cell{{e.Time.Local().Format(time.DateTime), dim}, {e.Type, bold},
				{cmp.Or(string(e.From), "you"), plain}, {string(e.To), plain}, {e.Note, plain}})
		}
		s.out.table([]string{"TIME", "EVENT", "FROM", "TO", ""}, rows)
	})
}
