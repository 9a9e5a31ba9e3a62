package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func agentCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "new", Usage: "start an agent", ArgsUsage: "[TASK|-]", Action: action(0, 1, newAgent), Flags: append(newAgentFlags(),
			&cli.BoolFlag{Name: "wait", Usage: "wait until it is settled, and print its result"}, timeoutFlag(),
			&cli.StringFlag{Name: "draft", Usage: "start the draft with this `ID`, and discard the draft"})},
		{Name: "ls", Usage: "list the agents of every machine", Action: action(0, 0, listAgents), Flags: []cli.Flag{
			&cli.BoolFlag{Name: "tree", Usage: "put children under their parents"},
			&cli.BoolFlag{Name: "children", Usage: "from inside an agent: only those that it started"},
			&cli.BoolFlag{Name: "closed", Usage: "also the recently closed"}}},
		{Name: "show", Usage: "show one agent, and what set its state", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			return s.showAgent(s.target())
		})},
		{Name: "self", Usage: "from inside an agent: show that agent", Action: action(0, 0, func(s *session) error {
			return s.showAgent(api.Target{Agent: "self"})
		})},
		{Name: "screen", Usage: "print an agent's terminal as plain text", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			return call(s, api.AgentsScreen, api.ShowScreen{Target: s.target(), Scrollback: s.Int("scrollback")}, func(screen api.Screen) {
				s.out.line("%s", strings.TrimSuffix(screen.Text, "\n"))
			})
		}), Flags: []cli.Flag{&cli.IntFlag{Name: "scrollback", Usage: "first print `N` lines of scrollback"}}},
		{Name: "result", Usage: "print the final message of an agent's last turn", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			return call(s, api.AgentsResult, s.target(), func(r api.Result) { s.out.line("%s", r.Text) })
		})},
		{Name: "wait", Usage: "wait until agents reach a state", ArgsUsage: "ID...", Action: action(1, anyMore, wait), Flags: []cli.Flag{
			&cli.StringFlag{Name: "until", Usage: "settled, needs-you or a `STATE`", Value: "settled"},
			&cli.BoolFlag{Name: "any", Usage: "return when one of them is there"},
			&cli.BoolFlag{Name: "all", Usage: "return when each has been there (the default)"},
			&cli.BoolFlag{Name: "next", Usage: "ignore the current state"}, timeoutFlag()}},
		{Name: "events", Usage: "follow every change to every agent", Action: action(0, 0, events)},
	}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{Name: "timeout", Usage: "give up waiting after `D`, such as 90s", DefaultText: "never"}
}

func newAgentFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "project", Usage: "a project's name or a `DIR`", DefaultText: "the current folder"},
		&cli.StringFlag{Name: "machine", Usage: "run it on `NAME`, or on the best machine with auto"},
		&cli.StringFlag{Name: "kind", Usage: "`K` is claude, codex, opencode, acp or shell"},
		&cli.StringFlag{Name: "profile", Usage: "use the profile `P` of that machine"},
		&cli.StringFlag{Name: "name", Usage: "name it `N`"},
		&cli.BoolFlag{Name: "worktree", Usage: "work in a new git worktree"},
		&cli.StringFlag{Name: "branch", Usage: "work in a new worktree on branch `B`"},
		&cli.BoolFlag{Name: "scratch", Usage: "work in a new empty folder, which is kept"},
		&cli.StringFlag{Name: "size", Usage: "start the terminal at `COLSxROWS`", DefaultText: "120x40"},
		&cli.StringFlag{Name: "role", Usage: "give it the role `R` of roles.json"},
		&cli.StringFlag{Name: "standby", Usage: "copy each finished turn to the machine `NAME`"},
		&cli.BoolFlag{Name: "let-parent-answer", Usage: "let the agent that starts it answer its requests"},
		&cli.BoolFlag{Name: "record", Usage: "record the terminal of a shell too"},
	}
}

// newAgentParams reads newAgentFlags, and the task in the first argument.
func (s *session) newAgentParams() (n api.NewAgent, err error) {
	n = api.NewAgent{
		Machine: s.String("machine"), Kind: api.Kind(s.String("kind")), Profile: s.String("profile"), Name: s.String("name"),
		Worktree: s.Bool("worktree"), Branch: s.String("branch"), Scratch: s.Bool("scratch"), Role: s.String("role"),
		Standby: s.String("standby"), LetParentAnswer: s.Bool("let-parent-answer"), Record: s.Bool("record"),
	}
	if size := s.String("size"); size != "" {
		cols, rows, _ := strings.Cut(strings.ToLower(size), "x")
		n.Cols, _ = strconv.Atoi(cols)
		if n.Rows, _ = strconv.Atoi(rows); n.Cols < 1 || n.Rows < 1 {
			return n, misuse(s.Context, "--size is COLSxROWS, such as 120x40, not %q", size)
		}
	}
	if n.Scratch && s.IsSet("project") {
		return n, misuse(s.Context, "--scratch and --project both say where to work; give one")
	}
	if !n.Scratch {
		if n.Project, err = projectRef(s.String("project")); err != nil {
			return n, err
		}
	}
	n.Task, err = s.text(0)
	return n, err
}

func newAgent(s *session) error {
	n, err := s.newAgentParams()
	if err == nil && s.IsSet("draft") {
		n, err = s.draft(s.String("draft"))
	}
	if err != nil {
		return err
	}
	s.offerSSHAgent()
	s.warnOfProblems()
	a, err := api.AgentsNew.Call(s.ctx, s, n)
	if err != nil {
		return err
	}
	if s.IsSet("draft") {
		_, _ = api.DraftsRemove.Call(s.ctx, s, api.DraftRef{ID: s.String("draft")})
	}
	if s.Bool("wait") {
		return s.awaitResult(a)
	}
	return s.print(a, func() {
		s.out.styled(cell{string(a.ID), bold}, cell{fmt.Sprintf("  %s  %s on %s in %s", a.Name, a.Profile, a.Machine, a.Dir), plain})
		s.out.placement(a)
	})
}

func (s *session) offerSSHAgent() {
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" && os.Getenv("HESPER_AGENT_ID") == "" {
		_, _ = api.NodeSSHAgent.Call(s.ctx, s, api.SSHAgent{Socket: socket}) // the next call reports a missing daemon
	}
}

func (s *session) awaitResult(a api.Agent) error {
	settled, err := api.AgentsWait.Call(s.ctx, s, api.WaitAgents{Agents: []string{string(a.ID)}, Timeout: api.Duration(s.Duration("timeout"))})
	if err != nil {
		return err
	}
	a = settled[0]
	result, err := api.AgentsResult.Call(s.ctx, s, api.To(a.ID))
	if err != nil {
		return err
	}
	err = s.print(struct {
		api.Agent
		Result string `json:"result"`
	}{a, result.Text}, func() {
		if result.Text != "" {
			s.out.line("%s", result.Text)
		}
		if a.Attention != nil && a.Attention.Kind != api.Errored {
			newOutput(os.Stderr).request(a)
		}
	})
	if a.Attention != nil && a.Attention.Kind == api.Errored {
		return api.Errorf(api.Failed, "%s: %s", a.ID, attentionLine(a.Attention))
	}
	return err
}

// waitContext holds to --timeout also when a restart of the daemon begins the wait again.
func (s *session) waitContext() (context.Context, context.CancelFunc) {
	if limit := s.Duration("timeout"); limit > 0 {
		return context.WithTimeout(s.ctx, limit+10*time.Second)
	}
	return context.WithCancel(s.ctx)
}

func wait(s *session) error {
	var cancel context.CancelFunc
	s.ctx, cancel = s.waitContext()
	defer cancel()
	if s.Bool("any") && s.Bool("all") {
		return misuse(s.Context, "give --any or --all, not both")
	}
	request := api.WaitAgents{
		Agents: s.Args().Slice(), Until: s.String("until"), Any: s.Bool("any"), Next: s.Bool("next"), Timeout: api.Duration(s.Duration("timeout")),
	}
	if request.Next {
		var err error
		if request.From, err = moments(s.ctx, s, request.Agents); err != nil {
			return err
		}
	}
	return call(s, api.AgentsWait, request, func(agents []api.Agent) {
		for _, a := range agents {
			s.out.state(a)
		}
	})
}

func events(s *session) error {
	last := map[api.AgentID]string{}
	return api.AgentsEvents.Follow(s.ctx, s, api.None{}, func(e api.AgentEvent) error {
		return s.print(e, func() {
			for _, a := range e.Agents {
				last[a.ID] = stateCell(a).text + doing(a)
			}
			if a := e.Agent; e.Type == "removed" {
				delete(last, a.ID)
				s.out.line("%s  %s  %s  removed", time.Now().Format(time.TimeOnly), a.ID, a.Name)
			} else if a != nil && last[a.ID] != stateCell(*a).text+doing(*a) {
				last[a.ID] = stateCell(*a).text + doing(*a)
				s.out.write(time.Now().Format(time.TimeOnly) + "  ")
				s.out.state(*a)
			}
		})
	})
}

func listAgents(s *session) error {
	return call(s, api.AgentsList, api.ListAgents{Children: s.Bool("children"), Closed: s.Bool("closed")}, func(agents []api.Agent) {
		if len(agents) == 0 {
			s.out.line("No agents. `hesperctl new \"a task\"` starts one.")
			return
		}
		if s.Bool("tree") {
			agents = asTree(agents)
		}
		rows := make([][]cell, len(agents))
		for i, a := range agents {
			rows[i] = []cell{{string(a.ID), bold}, {a.Name, plain}, {a.Machine, plain}, {string(a.Kind), plain},
				stateCell(a), {ago(a.Since), dim}, {a.Project, plain}, {doing(a), plain}}
		}
		s.out.table([]string{"ID", "NAME", "MACHINE", "KIND", "STATE", "FOR", "PROJECT", "SUMMARY"}, rows)
	})
}

func (s *session) showAgent(t api.Target) error {
	a, err := api.AgentsShow.Call(s.ctx, s, t)
	if err != nil {
		return err
	}
	s.unclip(&a)
	return s.print(a, func() {
		number := func(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
		var exit, reset string
		if a.Exit != nil && *a.Exit >= 0 {
			exit = strconv.Itoa(*a.Exit)
		}
		if !a.ResetAt.IsZero() {
			reset = a.ResetAt.Local().Format("Mon 15:04")
		}
		s.out.fields("id", string(a.ID), "name", a.Name, "machine", a.Machine, "kind", string(a.Kind), "profile", a.Profile,
			"state", stateCell(a).text+", for "+ago(a.Since), "set by", a.Signal, "limit resets", reset, "exit status", exit,
			"project", a.Project, "folder", a.Dir, "branch", a.Branch, "session", a.Session, "pid", number(a.PID),
			"parent", string(a.Parent), "role", a.Role, "turns", number(a.Turns), "background jobs", number(a.Jobs),
			"waiting sends", number(a.Sends), "move", a.Labels[api.LabelMove], "standby", s.standbyText(a), "summary", a.Summary)
		if a.Attention != nil {
			s.out.line("")
			s.out.request(a)
		}
	})
}

// unclip fetches all of a long request, if its machine will give it.
func (s *session) unclip(a *api.Agent) {
	if a.Attention == nil || !a.Attention.Clipped || !a.Reachable {
		return
	}
	if whole, err := api.AgentsRequest.Call(s.ctx, s, api.To(a.ID)); err == nil && whole != nil && whole.ID == a.Attention.ID {
		a.Attention = whole
	}
}
