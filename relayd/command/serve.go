package command

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hesper/relayd"
)

func statusFlag() cli.Flag {
	return &cli.StringFlag{Name: "status", Value: "127.0.0.1:4769", EnvVars: []string{"HESPER_RELAY_STATUS"},
		Usage: "`HOST:PORT` of /healthz and /metrics; keep it private"}
}

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "run the relay",
		Flags: []cli.Flag{
			stateDirFlag(),
			&cli.StringSliceFlag{Name: "listen", Value: cli.NewStringSlice(relayd.DefaultListen...), Usage: "`MULTIADDR` to listen on"},
			announceFlag("HESPER_RELAY_ANNOUNCE"),
			statusFlag(),
		},
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	store, err := openStore(c)
	if err != nil {
		return err
	}
	server, err := relayd.Start(store, relayd.Config{Listen: c.StringSlice("listen"), Announce: announced(c)})
	if err != nil {
		return err
	}
	defer server.Close()
	listener, err := net.Listen("tcp", c.String("status"))
	switch {
	case err == nil:
		status := &http.Server{Handler: server.Status(), ReadHeaderTimeout: 10 * time.Second}
		defer status.Close()
		go func() { _ = status.Serve(listener) }()
	case c.IsSet("status"):
		return fmt.Errorf("--status: %w", err)
	default:
		slog.Warn("no health check or metrics; choose another port with --status", "err", err)
	}
	server.Run(c.Context)
	return nil
}

func healthCommand() *cli.Command {
	return &cli.Command{
		Name:  "health",
		Usage: "exit with 0 if the relay on this machine is healthy",
		Flags: []cli.Flag{statusFlag()},
		Action: func(c *cli.Context) error {
			if err := checkHealth(c); err != nil {
				return fmt.Errorf("%w: %w", errUnavailable, err)
			}
			return show(c, map[string]bool{"healthy": true}, "ok")
		},
	}
}

func checkHealth(c *cli.Context) error {
	request, err := http.NewRequestWithContext(c.Context, http.MethodGet, "http://"+c.String("status")+"/healthz", nil)
	if err != nil {
		return err
	}
	// Its own transport, so that a proxy in the environment is not asked.
	response, err := (&http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return errors.New(strings.TrimSpace(string(reason)))
	}
	return nil
}
