package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func forwardCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "forwards", Usage: "reach a dev server on another machine at a local port", Action: action(0, 0, listForwards),
		Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list this machine's forwards", Action: action(0, 0, listForwards)},
			{
				Name: "add", Usage: "forward a port until it is removed", ArgsUsage: "MACHINE:PORT", Action: action(1, 1, addForward),
				Flags: []cli.Flag{&cli.IntFlag{Name: "local", Usage: "the local `PORT`", DefaultText: "the same one if it is free"}},
			},
			{Name: "rm", Usage: "remove a forward", ArgsUsage: "MACHINE:PORT|LOCALPORT", Action: action(1, 1, removeForward)},
		},
	}}
}

func listForwards(s *session) error {
	return call(s, api.ForwardsList, api.None{}, func(forwards []api.Forward) {
		if len(forwards) == 0 {
			s.out.line("No forwards. `hesperctl forwards add MACHINE:PORT` makes one.")
			return
		}
		var rows [][]cell
		for _, f := range forwards {
			rows = append(rows, []cell{{f.URL, cyan}, {forwardTarget(f), plain}, {strconv.Itoa(f.Connections), plain}, {f.Problem, yellow}})
		}
		s.out.table([]string{"HERE", "THERE", "OPEN", "PROBLEM"}, rows)
	})
}

func forwardTarget(f api.Forward) string { return fmt.Sprintf("%s:%d", f.Machine, f.Port) }

func forwardRef(s *session) (api.ForwardRef, error) {
	text := s.arg(0)
	colon := strings.LastIndexByte(text, ':')
	port, err := strconv.Atoi(text[colon+1:])
	if err != nil || colon < 1 {
		return api.ForwardRef{}, misuse(s.Context, "%q is not MACHINE:PORT, such as mini:3000", text)
	}
	return api.ForwardRef{Machine: text[:colon], Port: port, LocalPort: s.Int("local")}, nil
}

func addForward(s *session) error {
	ref, err := forwardRef(s)
	if err != nil {
		return err
	}
	return call(s, api.ForwardsAdd, ref, func(f api.Forward) {
		s.out.styled(cell{forwardTarget(f) + " is at ", plain}, cell{f.URL, cyan})
		if f.Problem != "" {
			s.out.styled(cell{"note: ", yellow}, cell{f.Problem + " yet", plain})
		}
	})
}

func removeForward(s *session) error {
	ref, err := forwardRef(s)
	if local, numErr := strconv.Atoi(s.arg(0)); numErr == nil {
		ref, err = api.ForwardRef{LocalPort: local}, nil
	}
	if err != nil {
		return err
	}
	return call(s, api.ForwardsRemove, ref, func(f api.Forward) { s.out.line("Removed the forward to %s.", forwardTarget(f)) })
}
