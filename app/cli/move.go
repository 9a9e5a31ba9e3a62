package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func moveCommands() []*cli.Command {
	to := func(usage string) cli.Flag { return &cli.StringFlag{Name: "to", Usage: usage} }
	machine := func(usage string) cli.Flag { return &cli.StringFlag{Name: "machine", Usage: usage} }
	interrupt := func() cli.Flag {
		return &cli.BoolFlag{Name: "interrupt", Usage: "end turns and background jobs instead of waiting for them"}
	}
	return []*cli.Command{
		{Name: "move", Usage: "hand an agent to another machine, with its conversation and uncommitted work", ArgsUsage: "ID", Action: action(1, 1, moveAgent), Flags: []cli.Flag{
			to("the machine's `NAME`, or auto"), interrupt(),
			&cli.BoolFlag{Name: "fork", Usage: "keep the agent, and start a twin there"},
			&cli.BoolFlag{Name: "undo", Usage: "bring it back where it came from, with what it did meanwhile"},
			&cli.BoolFlag{Name: "takeover", Usage: "its machine is dead: continue on its standby, from its last finished turn"},
			&cli.BoolFlag{Name: "no-wait", Usage: "return after the checks, and move it in the background"},
			&cli.BoolFlag{Name: "cancel", Usage: "call off a move that is waiting or copying"},
		}},
		{Name: "drain", Usage: "move every movable agent off this machine", Action: action(0, 0, drain), Flags: []cli.Flag{
			to("the machine's `NAME`; by default auto"), interrupt(), machine("drain `NAME` instead"),
		}},
		{Name: "standby", Usage: "copy each finished turn to another machine, for a takeover", ArgsUsage: "ID NAME|--off", Action: action(0, 2, standby), Flags: []cli.Flag{
			&cli.BoolFlag{Name: "off", Usage: "stop copying"},
			&cli.StringFlag{Name: "project", Usage: "in place of ID: for the agents that start in `PROJECT` from now on"},
			machine("with --project: for those that start on `NAME`"),
		}},
		{Name: "checkpoint", Usage: "store an agent's uncommitted work, without touching branches, index or stash", ArgsUsage: "ID", Action: action(1, 1, takeCheckpoint)},
		{Name: "checkpoints", Usage: "list checkpoints, and get one back", Action: action(0, 0, listCheckpoints), Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list a machine's checkpoints, or an agent's", ArgsUsage: "[ID]", Action: action(0, 1, listCheckpoints), Flags: []cli.Flag{machine("those on `NAME`")}},
			{Name: "restore", Usage: "unpack a checkpoint into a new worktree", ArgsUsage: "COMMIT", Flags: []cli.Flag{machine("it is on `NAME`")}, Action: action(1, 1, func(s *session) error {
				params := api.RestoreCheckpoint{On: api.On{Machine: s.String("machine")}, Checkpoint: s.arg(0)}
				return call(s, api.CheckpointsRestore, params, func(dir string) { s.out.line("%s", dir) })
			})},
		}},
	}
}

func moveAgent(s *session) error {
	for _, alone := range []string{"cancel", "takeover"} {
		for _, other := range []string{"fork", "undo", "cancel"} {
			if alone != other && s.Bool(alone) && s.Bool(other) {
				return misuse(s.Context, "--%s and --%s do not go together", alone, other)
			}
		}
	}
	show := func(moved api.Moved) {
		switch {
		case s.Bool("no-wait") && !s.Bool("takeover"):
			s.out.line("%s is %s. `hesperctl move %s --cancel` calls that off.", moved.Name, cmp.Or(moved.Labels[api.LabelMove], "moving"), moved.ID)
		case moved.Branch != "":
			s.out.line("%s (%s) is on %s, in %s, on the branch %s.", moved.Name, moved.ID, moved.Machine, moved.Dir, moved.Branch)
		default:
			s.out.line("%s (%s) is on %s, in %s.", moved.Name, moved.ID, moved.Machine, moved.Dir)
		}
		s.out.notes(moved.Notes)
		if moved.Attention != nil {
			s.out.request(moved.Agent)
		}
	}
	switch {
	case s.Bool("cancel"):
		return call(s, api.AgentsCancelMove, s.target(), func(a api.Agent) { s.out.line("%s stays on %s.", a.Name, a.Machine) })
	case s.Bool("takeover"):
		return call(s, api.AgentsTakeOver, api.TakeOver{Target: s.target(), To: s.String("to")}, show)
	}
	return call(s, api.AgentsMove, api.MoveAgent{
		Target: s.target(), To: s.String("to"), Fork: s.Bool("fork"), Interrupt: s.Bool("interrupt"), Undo: s.Bool("undo"), NoWait: s.Bool("no-wait"),
	}, show)
}

func (o output) notes(notes []string) {
	for _, note := range notes {
		o.styled(cell{"note: ", yellow}, cell{note, plain})
	}
}

func drain(s *session) error {
	failed := 0
	report, err := api.MachinesDrain.Call(s.ctx, s, api.Drain{On: api.On{Machine: s.String("machine")}, To: s.String("to"), Interrupt: s.Bool("interrupt")})
	if err != nil {
		return err
	}
	rows := make([][]cell, len(report))
	for i, result := range report {
		if result.Outcome == "failed" {
			failed++
		}
		colour := map[string]style{"moved": green, "failed": red}[result.Outcome]
		rows[i] = []cell{
			{string(result.Agent), dim}, {result.Name, bold}, {result.Outcome, colour}, {result.Machine, plain},
			{cmp.Or(result.Reason, strings.Join(result.Notes, "; ")), plain},
		}
	}
	err = s.print(report, func() {
		if s.out.table(nil, rows); len(rows) == 0 {
			s.out.line("No agents to move.")
		}
	})
	if failed > 0 {
		return api.Errorf(api.Failed, "%d of %d agents could not be moved", failed, len(report))
	}
	return err
}

func standby(s *session) error {
	args := s.Args().Slice()
	if s.IsSet("project") {
		args = append([]string{s.String("project")}, args...)
	}
	if s.Bool("off") {
		args = append(args, "")
	}
	if len(args) != 2 || args[1] == "" && !s.Bool("off") {
		return misuse(s.Context, "standby needs an agent or --project, and a machine or --off")
	}
	subject, machine := args[0], args[1]
	say := func(who string) {
		if machine == "" {
			s.out.line("No standby for %s.", who)
		} else {
			s.out.line("%s is the standby for %s.", machine, who)
		}
	}
	if !s.IsSet("project") {
		return call(s, api.AgentsStandby, api.SetStandby{Target: s.target(), Standby: machine}, func(a api.Agent) { say(a.Name) })
	}
	ref, err := projectRef(subject)
	if err != nil {
		return err
	}
	params := api.SetProjectStandby{On: api.On{Machine: s.String("machine")}, Project: ref, Standby: machine}
	return call(s, api.ProjectsStandby, params, func(api.None) { say("new agents in " + subject) })
}

func takeCheckpoint(s *session) error {
	return call(s, api.CheckpointsTake, s.target(), func(c api.Checkpoint) {
		s.out.line("Checkpoint %.10s. `hesperctl checkpoints restore %.10s` unpacks it in a new worktree.", c.Commit, c.Commit)
	})
}

func listCheckpoints(s *session) error {
	params := api.ListCheckpoints{On: api.On{Machine: s.String("machine")}, Agent: api.AgentID(s.arg(0))}
	if s.arg(0) != "" {
		// The checkpoints of an agent that has been removed are found by its id.
		if a, err := api.AgentsShow.Call(s.ctx, s, s.target()); err == nil {
			params.Agent, params.Machine = a.ID, cmp.Or(params.Machine, string(a.MachineID))
		} else if api.CodeOf(err) != api.NotFound {
			return err
		}
	}
	return call(s, api.CheckpointsList, params, func(all []api.Checkpoint) {
		if len(all) == 0 {
			s.out.line("No checkpoints.")
			return
		}
		rows := make([][]cell, len(all))
		for i, c := range all {
			where := strings.TrimSuffix(c.GitDir, "/.git")
			if len(c.Omitted) > 0 {
				where += " (without " + strings.Join(c.Omitted, ", ") + ")"
			}
			rows[i] = []cell{{c.Commit[:min(10, len(c.Commit))], bold}, {string(c.Agent), plain}, {ago(c.Taken), dim}, {c.Reason, plain}, {where, dim}}
		}
		s.out.table([]string{"COMMIT", "AGENT", "AGE", "REASON", "REPOSITORY"}, rows)
	})
}

// placement says why a new agent is where it is, and what was brought there.
func (o output) placement(a api.Agent) {
	if why := a.Labels[api.LabelPlaced]; why != "" {
		o.notes([]string{why})
	}
}

// standbyText says which machine stands by for an agent, and how up to date it is.
func (s *session) standbyText(a api.Agent) string {
	name := a.Labels[api.LabelStandby]
	if name == "" {
		return ""
	}
	machines, _ := api.MachinesList.Call(s.ctx, s, api.None{})
	for _, m := range machines {
		if string(m.ID) == name {
			name = m.Name
		}
	}
	if turns := a.Labels[api.LabelStandbyTurns]; turns != "" {
		name += ", which has turn " + turns
	}
	return strings.TrimSuffix(name+"; "+a.Labels[api.LabelStandbyProblem], "; ")
}
