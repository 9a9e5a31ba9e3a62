package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"hesper/node/api"
)

func lifecycleCommands() []*cli.Command {
	simple := func(name, usage string, op api.Op[api.Target, api.Agent]) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			if op == api.AgentsResume {
				s.offerSSHAgent()
			}
			return call(s, op, s.target(), s.out.state)
		})}
	}
	return []*cli.Command{
		simple("interrupt", "interrupt an agent's turn", api.AgentsInterrupt),
		simple("stop", "end an agent's process gently, and keep its tile", api.AgentsStop),
		simple("kill", "end an agent and its descendants at once, and keep their tiles", api.AgentsKill),
		simple("resume", "continue a stopped, sleeping or closed agent", api.AgentsResume),
		simple("sleep", "end an idle agent's process until a message or a key wakes it", api.AgentsSleep),
		endCommand("close", "end an agent and remove its tile; reopen undoes it", "Closed %s. `hesperctl reopen %[1]s` undoes it.", api.AgentsClose),
		simple("reopen", "undo a close", api.AgentsReopen),
		endCommand("rm", "end an agent and forget it, but not its transcript or its work", "Removed %s.", api.AgentsRemove),
		simple("seen", "mark an agent's last turn as read", api.AgentsSeen),
		{Name: "background", Usage: "hide a running agent's tile; it still reaches the queue", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			return call(s, api.AgentsBackground, api.BackgroundAgent{Target: s.target(), Off: s.Bool("off")}, s.out.state)
		}), Flags: []cli.Flag{&cli.BoolFlag{Name: "off", Usage: "show it again"}}},
		{Name: "tidy", Usage: "close the finished agents that would lose nothing", Action: action(0, 0, tidy)},
		{Name: "rename", Usage: "name an agent", ArgsUsage: "ID NAME", Action: action(1, 2, func(s *session) error {
			if s.Bool("auto") == (s.NArg() == 2) {
				return misuse(s.Context, "rename needs a NAME or --auto")
			}
			return call(s, api.AgentsRename, api.RenameAgent{Target: s.target(), Name: s.arg(1), Auto: s.Bool("auto")}, s.out.state)
		}), Flags: []cli.Flag{&cli.BoolFlag{Name: "auto", Usage: "go back to a name made from its work"}}},
	}
}

func endCommand(name, usage, done string, op api.Op[api.EndAgent, api.Agent]) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
		show := func(a api.Agent) { s.out.line(done, a.ID) }
		err := call(s, op, api.EndAgent{Target: s.target(), Force: s.Bool("force")}, show)
		if api.CodeOf(err) == api.Busy && !s.Bool("force") && s.personAgrees(fmt.Sprintf("%v. End it anyway?", err)) {
			return call(s, op, api.EndAgent{Target: s.target(), Force: true}, show)
		}
		return err
	}), Flags: []cli.Flag{&cli.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "also in the middle of its work"}}}
}

// personAgrees asks on the terminal. In a script or an agent the answer is no.
func (s *session) personAgrees(question string) bool {
	if s.Bool("json") || os.Getenv("HESPER_AGENT_ID") != "" || !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return false
	}
	fmt.Fprint(os.Stderr, api.Plain(question), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y")
}

func tidy(s *session) error {
	return call(s, api.AgentsTidy, api.None{}, func(t api.Tidied) {
		var rows [][]cell
		for _, a := range t.Closed {
			rows = append(rows, []cell{{"closed", green}, {string(a.ID), bold}, {a.Name, plain}})
		}
		for _, kept := range t.Kept {
			rows = append(rows, []cell{{"kept", yellow}, {string(kept.Agent.ID), bold}, {kept.Agent.Name, plain}, {kept.Reason, plain}})
		}
		if rows == nil {
			s.out.line("No agent has finished.")
		}
		s.out.table(nil, rows)
	})
}
