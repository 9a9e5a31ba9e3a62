package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"hesper/pty/attach"
	"hesper/pty/sock"
)

// maxAnswer holds the largest screen with all its scrollback.
const maxAnswer = 128 << 20

// Client calls one keeper. It holds no connection, so it needs no closing and
// is safe for concurrent use. Every call returns ErrGone once the agent has ended.
type Client struct {
	dir string
	pid int
}

// Dial returns a client of the keeper in dir, or ErrGone. A keeper is known by
// its lock and socket in that folder, never by a process id.
func Dial(dir string) (*Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	c := &Client{dir: dir}
	a, err := c.call(ctx, request{Op: opPing})
	if err != nil {
		return nil, err
	}
	c.pid = a.PID
	return c, nil
}

// PID returns the agent's process id.
func (c *Client) PID() int { return c.pid }

// Write types w.Data unless the guard fails, and returns the number of its
// EventWrite. After ErrStale from After, the journal holds a later event.
func (c *Client) Write(ctx context.Context, w Write) (uint64, error) {
	return c.guarded(ctx, request{Op: opWrite, Write: w})
}

// Reply gives w.Data to the waiting hook of that journal number as its output;
// no data just releases it. Replies and writes take turns under the same guard
// and keys. Only one reply wins; later ones get ErrHookGone.
func (c *Client) Reply(ctx context.Context, hook uint64, w Write) (uint64, error) {
	return c.guarded(ctx, request{Op: opReply, Hook: hook, Write: w})
}

func (c *Client) guarded(ctx context.Context, r request) (uint64, error) {
	if len(r.Write.Data) > MaxWrite {
		return 0, fmt.Errorf("%d bytes are over the limit of %d for one write", len(r.Write.Data), MaxWrite)
	}
	a, err := c.call(ctx, r)
	return a.Seq, err
}

// Signal sends sig to the terminal's foreground process group.
func (c *Client) Signal(ctx context.Context, sig syscall.Signal) error {
	_, err := c.call(ctx, request{Op: opSignal, Signal: int(sig)})
	return err
}

// Stop ends the agent and what it started: with SIGHUP, as a closed terminal
// would, then SIGTERM after half of grace, then SIGKILL. It returns nil once
// they are gone, also if they already were. The stop goes on if ctx ends.
func (c *Client) Stop(ctx context.Context, grace time.Duration) error {
	if _, err := c.call(ctx, request{Op: opStop, Grace: grace}); !errors.Is(err, ErrGone) {
		return err
	}
	return nil
}

// Kill is Stop with SIGKILL at once.
func (c *Client) Kill(ctx context.Context) error { return c.Stop(ctx, 0) }

func (c *Client) call(ctx context.Context, r request) (answer, error) {
	conn, err := Connect(c.dir)
	if err != nil {
		return answer{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var a answer
	frames := attach.NewReader(conn)
	frames.Limit = maxAnswer
	if _, err = conn.Write(attach.AppendJSON(attach.AppendFrame(nil, frameCall, nil), framePayload, r)); err == nil {
		err = frames.Expect(frameAnswer, &a)
	}
	if ctx.Err() != nil && err != nil {
		return a, fmt.Errorf("keeper %s: %w", r.Op, ctx.Err())
	}
	if err != nil {
		return a, explain(c.dir, err)
	}
	return a, a.err()
}

// Connect opens the socket of the keeper in dir for a viewer, or returns ErrGone.
func Connect(dir string) (*net.UnixConn, error) {
	conn, err := sock.Dial(filepath.Join(dir, socketFile))
	if err != nil {
		return nil, explain(dir, err)
	}
	return conn, nil
}

// explain turns a socket's failure into ErrGone if the lock agrees. A dying
// process lets go of the two a moment apart.
func explain(dir string, cause error) error {
	for pause := time.Millisecond; pause < 2*time.Second; pause *= 2 {
		locked, err := isLocked(dir)
		if err != nil {
			return fmt.Errorf("look for the keeper: %w", err)
		}
		if !locked {
			return ErrGone
		}
		time.Sleep(pause)
	}
	// Not wrapped: a missing socket must not read as a missing run.
	return fmt.Errorf("the keeper runs but does not answer: %v", cause) //nolint:errorlint // see above
}

func isLocked(dir string) (bool, error) {
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Close()
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}
