package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"hesper/app/daemon"
	"hesper/node/api"
	"hesper/pty/attach"
	"hesper/pty/keeper"
	"hesper/pty/sock"
)

// An attach waits about 15 seconds for a daemon to come back.
const daemonRetries, retryPause = 150, 100 * time.Millisecond

func attachCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "attach", ArgsUsage: "ID", Usage: "use an agent's terminal in this one; Ctrl-] detaches",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "ro", Usage: "only watch: neither type nor resize"},
			&cli.IntFlag{Name: "scrollback", Value: 2000, Usage: "earlier `LINES` to add to this terminal's own scrollback"},
		},
		Action: action(1, 1, runAttach),
	}}
}

func runAttach(s *session) error {
	found, err := api.TermOp(s.Bool("ro")).Call(s.ctx, s, s.target())
	if err != nil {
		return err
	}
	s.daemon.Close() // an attach may outlive it by days
	ctx, stop := signal.NotifyContext(s.Context.Context, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	defer stop()
	console, err := attach.OpenConsole(os.Stdin, os.Stdout)
	if err != nil {
		return err
	}
	a := attachment{paths: s.paths, console: console, keeper: found.Keeper, hello: attach.Hello{
		Agent: string(found.Agent), Options: attach.Options{ReadOnly: s.Bool("ro"), Scrollback: s.Int("scrollback")},
	}}
	end, err := a.follow(ctx)
	if err = errors.Join(err, console.Close()); err != nil {
		return err
	}
	if end.Reason == attach.Refused {
		return api.Refusal(end.Code, end.Text, end.Hint)
	}
	return s.print(map[string]any{"id": found.Agent, "reason": end.Reason}, func() {
		fmt.Fprintf(os.Stderr, "\n[%s: %s]\n", found.Agent, api.Line(end.Error(), 200))
	})
}

// attachment lends the person's terminal to the agent's keeper while the agent
// runs on this machine, which needs no daemon, and otherwise to the daemon.
type attachment struct {
	paths   api.Paths
	console *attach.Console
	hello   attach.Hello
	keeper  string // the folder of the keeper to try next
}

func (a *attachment) follow(ctx context.Context) (*attach.End, error) {
	for failures := 0; ctx.Err() == nil; {
		if conn := a.dialKeeper(); conn != nil {
			end, err := a.console.Lend(ctx, conn, a.hello)
			if err == nil && end.Reason != attach.Exited {
				return end, nil
			}
		}
		// The daemon knows whether the agent has exited, sleeps or is on its way elsewhere.
		asked := time.Now()
		end, err := a.lendToDaemon(ctx)
		if err == nil && end.Reason != attach.Elsewhere {
			return end, nil
		}
		if err == nil || time.Since(asked) > time.Second {
			failures = 0
		}
		if err != nil {
			if failures++; failures > daemonRetries {
				return nil, api.Errorf(api.Unavailable, "lost the daemon: %w", err).WithHint("the agent runs on; attach again")
			}
			a.console.Notice("reconnecting to the daemon…")
			time.Sleep(retryPause)
		}
		a.find(ctx)
	}
	return &attach.End{Reason: attach.Detached}, nil
}

func (a *attachment) lendToDaemon(ctx context.Context) (*attach.End, error) {
	conn, err := sock.Dial(a.paths.TermSocket())
	if err != nil {
		return nil, err
	}
	return a.console.Lend(ctx, conn, a.hello)
}

func (a *attachment) dialKeeper() *net.UnixConn {
	if a.keeper == "" {
		return nil
	}
	conn, _ := keeper.Connect(a.keeper) // failing that, the daemon says why
	return conn
}

// find asks where the agent now runs, which also starts a daemon if none does.
func (a *attachment) find(ctx context.Context) {
	conn := daemon.Connect(a.paths)
	defer conn.Close()
	found, _ := api.TermOp(a.hello.ReadOnly).Call(ctx, conn, api.Target{Agent: a.hello.Agent}) // as in dialKeeper
	a.keeper = found.Keeper
}
