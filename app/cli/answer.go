package cli

import (
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func answerCommands() []*cli.Command {
	request := func() cli.Flag {
		return &cli.StringFlag{Name: "request", Usage: "only if the pending request is `RID`"}
	}
	return []*cli.Command{
		{Name: "queue", Usage: "list who needs you, oldest first", Action: action(0, 0, queue)},
		{Name: "approve", Usage: "allow an agent's request", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			if s.Bool("always") {
				return s.answer(api.Answer{Decision: api.Always})
			}
			return s.answer(api.Answer{Decision: api.Allow})
		}), Flags: []cli.Flag{request(), &cli.BoolFlag{Name: "always", Usage: "also allow what the request offers for the rest of the session"}}},
		{Name: "deny", Usage: "refuse an agent's request", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
			return s.answer(api.Answer{Decision: api.Deny, Message: s.String("message")})
		}), Flags: []cli.Flag{request(), &cli.StringFlag{Name: "message", Aliases: []string{"m"}, Usage: "tell the agent `M`"}}},
		{Name: "choose", Usage: "answer an agent's question with choice N", ArgsUsage: "ID N", Action: action(2, 2, func(s *session) error {
			choice, err := strconv.Atoi(s.arg(1))
			if err != nil || choice < 1 {
				return misuse(s.Context, "a choice is a number from 1, not %q", s.arg(1))
			}
			return s.answer(api.Answer{Decision: api.Choose, Choice: choice})
		}), Flags: []cli.Flag{request()}},
	}
}

// answer binds the answer to a request before it travels, so that it cannot
// land on a later one.
func (s *session) answer(answer api.Answer) error {
	target := s.target()
	if answer.Request = s.String("request"); answer.Request == "" {
		a, err := api.AgentsShow.Call(s.ctx, s, target)
		if err != nil {
			return err
		}
		if a.Attention == nil && a.Reachable {
			return api.Errorf(api.NotFound, "%s is %s, and has no request to answer", a.ID, a.State)
		}
		if target, answer.Request = api.To(a.ID), "none"; a.Attention != nil {
			answer.Request = a.Attention.ID
		}
	}
	return call(s, api.AgentsAnswer, api.AnswerAgent{Target: target, Answer: answer}, func(a api.Agent) {
		if a.Kind == api.NoticeKind {
			s.out.line("Answered.")
			return
		}
		s.out.state(a)
	})
}

func queue(s *session) error {
	waiting, err := api.AgentsQueue.Call(s.ctx, s, api.None{})
	if err != nil || s.Bool("json") {
		if err == nil {
			err = s.print(waiting, nil)
		}
		return err
	}
	agents, err := api.AgentsList.Call(s.ctx, s, api.ListAgents{})
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		s.out.line("Nobody needs you.")
	}
	for i, a := range waiting {
		if i > 0 {
			s.out.line("")
		}
		s.out.table(nil, [][]cell{{{string(a.ID), bold}, {a.Name, plain}, {a.Machine, plain}, stateCell(a), {ago(a.Since), dim}}})
		s.out.request(a)
	}
	agents = slices.DeleteFunc(agents, func(a api.Agent) bool { return !a.Unread })
	if len(agents) > 0 {
		rows := make([][]cell, len(agents))
		for i, a := range agents {
			rows[i] = []cell{{string(a.ID), bold}, {a.Name, plain}, {a.Machine, plain}, {ago(a.Since), dim}, {a.Summary, plain}}
		}
		s.out.line("")
		s.out.table([]string{"UNREAD", "NAME", "MACHINE", "FOR", "SUMMARY"}, rows)
	}
	return nil
}
