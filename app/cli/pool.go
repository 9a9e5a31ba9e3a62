package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"hesper/node/api"
)

func poolCommands() []*cli.Command {
	on := &cli.StringFlag{Name: "on", Usage: "the `MACHINE` to be controlled (default: this one)"}
	return []*cli.Command{
		pairCommand(),
		{Name: "machines", Usage: "list the pool's machines, and change what they may do", Action: action(0, 0, listMachines), Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list the machines", Action: action(0, 0, listMachines)},
			{Name: "allow", Usage: "let a machine control this one", ArgsUsage: "NAME", Flags: []cli.Flag{on}, Action: action(1, 1, setControl(true))},
			{Name: "disallow", Usage: "stop a machine controlling this one", ArgsUsage: "NAME", Flags: []cli.Flag{on}, Action: action(1, 1, setControl(false))},
			{Name: "rename", Usage: "rename a machine", ArgsUsage: "OLD NEW", Action: action(2, 2, renameMachine)},
			{Name: "revoke", Usage: "remove a machine from the pool for good", ArgsUsage: "NAME", Action: action(1, 1, revokeMachine), Flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "keep", Usage: "a `MACHINE` that keeps the membership and control that NAME gave it"},
				&cli.BoolFlag{Name: "dry-run", Usage: "only say what would happen"},
			}},
			{Name: "audit", Usage: "show what other machines did here", Action: action(0, 0, showAudit), Flags: []cli.Flag{
				&cli.StringFlag{Name: "on", Usage: "read the log of `MACHINE`"},
				&cli.IntFlag{Name: "limit", Value: 100, Usage: "the last `N` entries"},
			}},
		}},
		{Name: "relay", Usage: "reach machines on other networks through a relay", Action: action(0, 0, listRelays), Subcommands: []*cli.Command{
			{Name: "add", Usage: "test a relay, and have the whole pool use it", ArgsUsage: "INVITE", Action: action(1, 1, addRelay)},
			{Name: "ls", Usage: "list the relays", Action: action(0, 0, listRelays)},
			{Name: "rm", Usage: "have the whole pool stop using a relay", ArgsUsage: "[ID|ADDRESS]", Action: action(0, 1, removeRelay)},
		}},
	}
}

func listMachines(s *session) error {
	return call(s, api.MachinesList, api.None{}, func(machines []api.Machine) {
		var rows [][]cell
		for _, m := range machines {
			rows = append(rows, slices.Concat([]cell{{m.Name, bold}, machineStatus(m), {machineRights(m), plain}}, machineLoad(m)))
		}
		s.out.table([]string{"NAME", "STATUS", "CONTROL", "LOAD", "FREE", "POWER", "CLIS"}, rows)
		for _, m := range machines {
			if m.Problem != "" {
				s.out.styled(cell{m.Name + ": ", yellow}, cell{m.Problem, plain})
			} else if m.Version != "" && m.Version != machines[0].Version {
				s.out.styled(cell{fmt.Sprintf("%s runs Hesper %s, and this machine %s", m.Name, m.Version, machines[0].Version), dim})
			}
		}
		if len(machines) == 1 {
			s.out.styled(cell{"Run `hesperctl pair` here and on another machine to make a pool.", dim})
		}
	})
}

func machineStatus(m api.Machine) cell {
	switch {
	case m.Self:
		return cell{"this machine", plain}
	case m.Online:
		return cell{fmt.Sprintf("%s, %.1f ms", m.Path, m.RoundTripMS), green}
	case m.LastSeen.IsZero():
		return cell{"offline", red}
	}
	return cell{"offline, seen " + ago(m.LastSeen) + " ago", red}
}

func machineRights(m api.Machine) string {
	switch {
	case m.Self:
		return ""
	case m.Control && m.ControlsUs:
		return "both ways"
	case m.Control:
		return "we control it"
	case m.ControlsUs:
		return "it controls us"
	}
	return "none"
}

func machineLoad(m api.Machine) []cell {
	if m.Presence == nil || !m.Online {
		return make([]cell, 4)
	}
	power := "mains"
	if m.Battery != nil && m.Battery.OnBattery {
		power = fmt.Sprintf("battery %d%%", m.Battery.Percent)
	}
	var clis []string
	for _, kind := range m.CLIs {
		clis = append(clis, string(kind))
	}
	return []cell{
		{fmt.Sprintf("%.1f/%d", m.Load, m.CPUs), plain}, {fmt.Sprintf("%.1f GB", float64(m.FreeMemory)/(1<<30)), plain},
		{power, plain}, {strings.Join(clis, " "), plain},
	}
}

func setControl(allow bool) func(*session) error {
	return func(s *session) error {
		return call(s, api.MachinesControl, api.SetControl{On: api.On{Machine: s.String("on")}, Who: s.arg(0), Allow: allow}, func(api.None) {
			target, verb := "this machine", "no longer controls"
			if s.IsSet("on") {
				target = s.String("on")
			}
			if allow {
				verb = "now controls"
			}
			s.out.line("%s %s %s.", s.arg(0), verb, target)
		})
	}
}

func renameMachine(s *session) error {
	return call(s, api.MachinesRename, api.RenameMachine{On: api.On{Machine: s.arg(0)}, Name: s.arg(1)}, func(m api.Machine) {
		s.out.line("%s is now %s.", s.arg(0), m.Name)
	})
}

func revokeMachine(s *session) error {
	params := api.RevokeMachine{Name: s.arg(0), Keep: s.StringSlice("keep"), DryRun: s.Bool("dry-run")}
	if term.IsTerminal(int(os.Stdin.Fd())) && !params.DryRun && !s.Bool("json") {
		if err := askWhomToKeep(s, &params); err != nil {
			return err
		}
	}
	return call(s, api.MachinesRevoke, params, func(r api.Revoked) {
		is := map[bool]string{true: "would be", false: "is"}[params.DryRun]
		s.out.line("%s %s revoked. To join again it needs a new key.", r.Machine.Name, is)
		for _, name := range r.Dropped {
			s.out.line("%s %s out of the pool too, as it joined through %s. Pairing brings it back.", name, is, r.Machine.Name)
		}
		for _, name := range r.LostControl {
			s.out.line("%s %s without the control that %s gave it. `hesperctl machines allow` restores that.", name, is, r.Machine.Name)
		}
	})
}

// askWhomToKeep asks about each machine that would lose something. Keeping one
// can put another's control in question, so it looks again after each answer.
func askWhomToKeep(s *session, params *api.RevokeMachine) error {
	answers, asked := readLines(os.Stdin), []string{}
	for {
		plan, err := api.MachinesRevoke.Call(s.ctx, s, api.RevokeMachine{Name: params.Name, Keep: params.Keep, DryRun: true})
		if err != nil {
			return err
		}
		open := slices.DeleteFunc(slices.Concat(plan.Dropped, plan.LostControl), func(name string) bool { return slices.Contains(asked, name) })
		if len(open) == 0 {
			return nil
		}
		s.out.write(api.Plain(fmt.Sprintf("%s owes its place or its control to %s. Is it yours, and safe to keep? [y/N] ", open[0], plan.Machine.Name)))
		asked = append(asked, open[0])
		if isYes(<-answers) {
			params.Keep = append(params.Keep, open[0])
		}
	}
}

func showAudit(s *session) error {
	return call(s, api.MachinesAudit, api.ReadAudit{On: api.On{Machine: s.String("on")}, Limit: s.Int("limit")}, func(entries []api.AuditEntry) {
		if len(entries) == 0 {
			s.out.line("No other machine has done anything here.")
			return
		}
		var rows [][]cell
		for _, e := range entries {
			who, outcome := e.Machine, cell{e.Outcome, plain}
			if e.Caller != "" {
				who += "/" + string(e.Caller)
			}
			if e.Outcome != "ok" {
				outcome.style = red
			}
			rows = append(rows, []cell{{e.Time.Local().Format("Jan _2 15:04:05"), dim}, {who, bold}, {e.Action, plain}, {e.Target, plain}, outcome})
		}
		s.out.table([]string{"TIME", "WHO", "ACTION", "TARGET", "OUTCOME"}, rows)
	})
}

func addRelay(s *session) error {
	invite, err := s.text(0)
	if err != nil {
		return err
	}
	return call(s, api.RelayAdd, api.AddRelay{Invite: invite}, func(r api.Relay) {
		s.out.line("The relay at %s works. The whole pool will use it.", strings.Join(r.Addresses, ", "))
	})
}

func listRelays(s *session) error {
	return call(s, api.RelayList, api.None{}, func(relays []api.Relay) {
		if len(relays) == 0 {
			s.out.line("The pool has no relay. `hesper-relay invite` prints what `hesperctl relay add` needs.")
			return
		}
		var rows [][]cell
		for _, r := range relays {
			state := cell{"connected", green}
			if !r.Connected {
				state = cell{strings.TrimSuffix("not connected: "+r.Problem, ": "), red}
			}
			rows = append(rows, []cell{{r.ID, plain}, {strings.Join(r.Addresses, " "), plain}, state})
		}
		s.out.table([]string{"ID", "ADDRESSES", "STATUS"}, rows)
	})
}

func removeRelay(s *session) error {
	return call(s, api.RelayRemove, api.RemoveRelay{Relay: s.arg(0)}, func(r api.Relay) {
		s.out.line("The pool no longer uses the relay at %s.", strings.Join(r.Addresses, ", "))
	})
}
