package cli

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/app/daemon"
	"hesper/node/api"
)

func daemonCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "status", Usage: "show this machine's daemon, and any problem", Action: action(0, 0, status)},
		{Name: "daemon", Usage: "end or replace this machine's daemon; agents keep running", Subcommands: []*cli.Command{
			{Name: "stop", Usage: "end the daemon", Action: action(0, 0, func(s *session) error {
				if err := daemon.Stop(s.ctx, s.paths); err != nil {
					return err
				}
				return s.print(api.None{}, func() { s.out.line("The daemon has stopped. Agents keep running.") })
			})},
			{Name: "restart", Usage: "start a new daemon, as after an upgrade", Action: action(0, 0, func(s *session) error {
				if err := daemon.Stop(s.ctx, s.paths); err != nil {
					return err
				}
				return status(s)
			})},
		}},
		{Name: "version", Usage: "print the version", Action: action(0, 0, func(s *session) error {
			v := map[string]string{"version": api.Version, "os": runtime.GOOS, "arch": runtime.GOARCH}
			return s.print(v, func() { s.out.line("hesperctl %s %s/%s", api.Version, runtime.GOOS, runtime.GOARCH) })
		})},
	}
}

func status(s *session) error {
	return call(s, api.NodeStatus, api.None{}, func(st api.Status) {
		var counts []string
		for _, state := range api.States {
			if n := st.Agents[state]; n > 0 {
				counts = append(counts, fmt.Sprintf("%d %s", n, state))
			}
		}
		if counts == nil {
			counts = []string{"none"}
		}
		s.out.fields(
			"machine", st.Machine, "daemon", fmt.Sprintf("%s, pid %d, up %s", st.Version, st.PID, ago(st.Started)),
			"agents", strings.Join(counts, ", "), "state", st.Paths.State, "config", st.Paths.Config)
		if st.Version != api.Version {
			st.Problems = append(st.Problems, "hesperctl is "+api.Version+": `hesperctl daemon restart` updates the daemon")
		}
		for _, problem := range st.Problems {
			s.out.styled(cell{"problem: ", yellow}, cell{problem, plain})
		}
	})
}

// warnOfProblems tells a person of a broken settings file, where it matters.
func (s *session) warnOfProblems() {
	if s.Bool("json") {
		return
	}
	st, _ := api.NodeStatus.Call(s.ctx, s, api.None{})
	for _, problem := range st.Problems {
		newOutput(os.Stderr).styled(cell{"problem: ", yellow}, cell{problem, plain})
	}
}
