package cli

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"hesper/app/wall/page"
	"hesper/node/api"
)

func wallCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "open", Usage: "open the wall, or one of its surfaces", ArgsUsage: "[wall|agent ID|inbox|history|review|palette|...]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "agent", Usage: "open it at the agent `ID`"},
			&cli.StringFlag{Name: "query", Usage: "start with `TEXT` in its search field"},
			&cli.BoolFlag{Name: "browser", Usage: "use the browser even if hesper-app is installed"},
			&cli.BoolFlag{Name: "print-url", Usage: "only print the address, which works once"},
			&cli.IntFlag{Name: "port", Usage: "the browser's `PORT`, when ssh -L forwards another one than the wall's own"},
			&cli.BoolFlag{Name: "sign-out", Usage: "shut out every browser that has opened the wall"},
		},
		Action: action(0, 2, openWall),
	}}
}

func openWall(s *session) error {
	if s.Bool("sign-out") {
		return call(s, api.WallSignOut, api.None{}, func(api.None) { s.out.line("Every browser is signed out.") })
	}
	route, err := wallRoute(s)
	if err != nil {
		return err
	}
	address, err := api.WallOpen.Call(s.ctx, s, api.OpenWall{Route: route, Port: s.Int("port")})
	if err != nil {
		return err
	}
	if s.Bool("print-url") {
		return s.print(address, func() { s.out.line("%s", address.URL) })
	}
	if hasDesktop() && !s.IsSet("port") {
		// The app gets its own ticket: other users can read a command line.
		if !s.Bool("browser") && openWindow(s, route) {
			return s.print(api.WallAddress{Port: address.Port}, func() {})
		}
		if launch(browserOpener(), address.URL) == nil {
			return s.print(address, func() { s.out.line("Opening the wall. If no browser appears, go to %s", address.URL) })
		}
	}
	return s.print(address, func() {
		s.out.line("Open this address in a browser. It works once, for five minutes.")
		s.out.line("  %s", address.URL)
		if os.Getenv("SSH_CONNECTION") != "" {
			local := address.Port
			if s.IsSet("port") {
				local = s.Int("port")
			}
			s.out.line("From your own machine, forward the port first: ssh -L %d:127.0.0.1:%d HOST", local, address.Port)
		}
	})
}

// wallRoute turns the arguments into a surface and its parameters.
func wallRoute(s *session) (string, error) {
	surface, agent := s.arg(0), s.String("agent")
	known := append([]string{"wall", "agent"}, page.Surfaces()...)
	switch {
	case surface == "":
		surface = "wall"
	case !slices.Contains(known, surface):
		return "", misuse(s.Context, "the wall has no %q; it has %s", surface, strings.Join(known, ", "))
	}
	if s.NArg() == 2 {
		agent = s.arg(1)
	}
	params := url.Values{}
	if agent != "" {
		found, err := api.AgentsShow.Call(s.ctx, s, api.Target{Agent: agent})
		if err != nil {
			return "", err
		}
		params.Set("agent", string(found.ID))
	} else if surface == "agent" {
		return "", misuse(s.Context, "open agent needs an ID")
	}
	if query := s.String("query"); query != "" {
		params.Set("query", query)
	}
	return strings.TrimSuffix(surface+"?"+params.Encode(), "?"), nil
}

func hasDesktop() bool {
	if runtime.GOOS == "darwin" {
		return os.Getenv("SSH_CONNECTION") == ""
	}
	return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

func browserOpener() string {
	if runtime.GOOS == "darwin" {
		return "open"
	}
	return "xdg-open"
}

// launch starts a program that outlives this one and its terminal.
func launch(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", program, err)
	}
	return cmd.Process.Release()
}
