// Command hesperd is a machine's node in the pool.
package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
	"gopkg.in/natefinch/lumberjack.v2"

	ctl "hesper/app/cli"
	"hesper/app/daemon"
	"hesper/app/mcp"
	"hesper/node"
	"hesper/node/api"
)

func main() {
	app := &cli.App{
		Name: "hesperd", Usage: "this machine's node in a Hesper pool", Version: api.Version,
		OnUsageError: usageError,
		Commands: []*cli.Command{{
			Name: "serve", Usage: "run in the foreground", Action: serve, OnUsageError: usageError,
			Flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "listen", Usage: "listen for other machines on `MULTIADDR`"},
				&cli.BoolFlag{Name: "no-mdns", Usage: "do not look for machines by multicast"},
				&cli.BoolFlag{Name: "allow-shell", Usage: "let controlling machines start shells and forward ports here"},
			},
		}},
	}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "hesperd:", err)
		os.Exit(api.CodeOf(err).ExitCode())
	}
}

func usageError(_ *cli.Context, err error, _ bool) error { return api.Errorf(api.Usage, "%w", err) }

func serve(c *cli.Context) error {
	paths, err := api.FindPaths()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(paths.State, 0o700); err != nil { // before the log makes it for everyone
		return err
	}
	logTo(&lumberjack.Logger{Filename: paths.Log(), MaxSize: 5, MaxBackups: 2})
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Whoever started the daemon may stop reading its standard error.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	n, err := node.Open(node.Options{
		Paths: paths, Name: os.Getenv("HESPER_MACHINE"),
		Listen: c.StringSlice("listen"), NoMDNS: c.Bool("no-mdns"), AllowShell: c.Bool("allow-shell"),
	})
	if err != nil {
		return cannotStart(err)
	}
	mcp.Serve(n.Router, ctl.Reference)
	if err = mountWall(n); err != nil {
		return cannotStart(errors.Join(err, n.Close()))
	}
	slog.Info("serving", "version", api.Version, "pid", os.Getpid())
	err = n.Run(ctx)
	slog.Info("stopped", "err", err)
	return errors.Join(err, n.Close())
}

// cannotStart logs err, since launchd discards the standard error. The log of a
// daemon that already serves is left to it.
func cannotStart(err error) error {
	if api.CodeOf(err) != api.Exists {
		slog.Error(daemon.StartFailed, "err", err)
	}
	return err
}

func logTo(file io.Writer) {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv("HESPER_LOG"))) // unset or unknown leaves "info"
	slog.SetDefault(slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: level})))
}
