package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"hesper/node/api"
	"hesper/pty/sock"
)

const (
	startWait = 60 * time.Second
	askEvery  = 500 * time.Millisecond
	pollEvery = 3 * time.Millisecond
)

// Start starts a detached daemon and waits until it, or one that started at
// the same moment, is serving.
func Start(ctx context.Context, paths api.Paths) error {
	if os.Getenv("HESPER_NO_AUTOSTART") == "1" {
		return api.Errorf(api.Unavailable, "no daemon serves %s", paths.State).
			WithHint("run `hesperd serve`, or unset HESPER_NO_AUTOSTART")
	}
	// A daemon under the service manager, and its agents, outlive this login.
	began := time.Now()
	if service := ServiceFor(paths, runtime.GOOS); service.Installed() && Run(ctx, service.Start) == nil {
		if err := awaitService(ctx, paths, service, began); err != nil {
			return api.Errorf(api.Unavailable, "the service did not start the daemon: %w", err).WithHint("its log is %s", paths.Log())
		}
		return nil
	}
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return api.Errorf(api.Unavailable, "start the daemon: %w", err)
	}
	// Only what the log cannot take goes here: a failure to start, or a crash.
	crashPath := filepath.Join(paths.State, "hesperd.stderr")
	crashes, err := os.OpenFile(crashPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return api.Errorf(api.Unavailable, "start the daemon: %w", err)
	}
	defer func() { _ = crashes.Close() }()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), paths.Program("hesperd"), "serve")
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append(os.Environ(), paths.Environ()...), crashes
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return api.Errorf(api.Unavailable, "start the daemon: %w", err).WithHint("hesperd belongs in the same folder as hesperctl")
	}
	failed := make(chan error, 1)
	go func() {
		if err := cmd.Wait(); err != nil && cmd.ProcessState.ExitCode() != api.Exists.ExitCode() {
			said, _ := os.ReadFile(crashPath)
			failed <- errors.New(api.Clip(strings.TrimSpace(string(said)), 2000))
		}
	}()
	if err := awaitSocket(ctx, paths, startWait, failed); err != nil {
		return api.Errorf(api.Unavailable, "the daemon did not start: %w", err).WithHint("its log is %s", paths.Log())
	}
	return nil
}

// awaitService asks again while it waits, because a service manager ignores a
// start that comes while the last daemon is still exiting.
func awaitService(ctx context.Context, paths api.Paths, service Service, began time.Time) error {
	for {
		err := awaitSocket(ctx, paths, askEvery, nil)
		if err == nil || ctx.Err() != nil || time.Since(began) > startWait {
			return err
		}
		if err := cmp.Or(loggedFailure(paths, began), Run(ctx, service.Start)); err != nil {
			return err
		}
	}
}

// StartFailed is the message with which a daemon logs why it could not start.
const StartFailed = "cannot start"

// loggedFailure returns the reason, if the log ends with a failure after since.
func loggedFailure(paths api.Paths, since time.Time) error {
	log, _ := os.ReadFile(paths.Log())
	log = bytes.TrimSpace(log)
	var last struct {
		Time     time.Time
		Msg, Err string
	}
	if json.Unmarshal(log[bytes.LastIndexByte(log, '\n')+1:], &last) != nil || last.Msg != StartFailed || last.Time.Before(since) {
		return nil
	}
	return errors.New(last.Err)
}

func awaitSocket(ctx context.Context, paths api.Paths, limit time.Duration, failed <-chan error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if conn, err := sock.Dial(paths.Socket()); err == nil {
			return conn.Close()
		}
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// Stop ends the daemon, if one runs, and waits until it has let go of its state.
func Stop(ctx context.Context, paths api.Paths) error {
	conn, err := sock.Dial(paths.Socket())
	if err != nil {
		return nil // none runs
	}
	client := api.NewClient(conn)
	defer func() { _ = client.Close() }()
	if _, err := api.NodeShutdown.Call(ctx, client, api.None{}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	lock := flock.New(paths.Lock())
	if _, err := lock.TryLockContext(ctx, pollEvery); err != nil {
		return api.Errorf(api.Timeout, "the daemon has not stopped: %w", err)
	}
	return lock.Unlock()
}
