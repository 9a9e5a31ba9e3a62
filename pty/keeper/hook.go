package keeper

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hesper/pty/attach"
)

// MaxHookPayload is the most that a hook passes on from its standard input.
const MaxHookPayload = 16 << 20

const (
	// hookPatience leaves room for starting and exiting within 250 ms.
	hookPatience = 220 * time.Millisecond
	maxAncestors = 24
)

// RunHook is "hesper-keeper hook [--wait] [ARG...]". It gives its standard input
// to the keeper named by EnvDir and returns once that is journalled, or after a
// quarter of a second. With --wait it returns only after a reply, which it prints.
//
// It runs at every tool call, so it starts no goroutine, timer or poller.
func RunHook(args []string) error {
	hook := Hook{Args: args}
	deadline := time.Now().Add(hookPatience)
	if len(args) > 0 && args[0] == "--wait" {
		hook.Args, hook.Waiting, deadline = args[1:], true, time.Time{}
	}
	// The payload is read first in any case, or its writer would see a broken pipe.
	payload, err := readPayload(timedFile{0, deadline})
	if err != nil {
		return err
	}
	hook.TooLarge = payload == nil
	hook.Ancestors = ancestors(os.Getppid())
	socket, err := connectHook()
	if err != nil {
		return err
	}
	conn := timedFile{socket, deadline}
	if err := conn.writeAll(attach.AppendFrame(attach.AppendFrame(nil, frameHook, hookHeader(hook)), framePayload, payload)); err != nil {
		return err
	}
	frames := attach.NewReader(conn)
	frames.Limit = MaxWrite
	_, reply, err := frames.Next()
	if err != nil {
		return err
	}
	return timedFile{fd: 1}.writeAll(reply)
}

// readPayload returns nil for a payload over the limit.
func readPayload(in timedFile) ([]byte, error) {
	payload, tooLarge := make([]byte, 0, 4<<10), false
	for {
		if len(payload) == cap(payload) {
			payload = append(make([]byte, 0, min(8*len(payload), MaxHookPayload+1)), payload...)
		}
		n, err := in.Read(payload[len(payload):cap(payload)])
		if payload = payload[:len(payload)+n]; len(payload) > MaxHookPayload {
			payload, tooLarge = payload[:0], true
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return nil, err
		case tooLarge:
			return nil, nil
		default:
			return payload, nil
		}
	}
}

func connectHook() (int, error) {
	// From inside the folder, the socket's path is short enough anywhere.
	if err := unix.Chdir(os.Getenv(EnvDir)); err != nil {
		return 0, ErrGone
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err == nil {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: socketFile})
	}
	return fd, err
}

// ancestors is read by the hook itself, as its parents may be gone by the time
// a busy keeper looks.
func ancestors(pid int) []Process {
	var list []Process
	for len(list) < maxAncestors && pid > 1 {
		p, ok := lookUp(pid)
		if !ok || p.name == "hesper-keeper" {
			break
		}
		list, pid = append(list, Process{PID: pid, Name: p.name}), p.parent
	}
	return list
}

// hookHeader encodes all of a hook but its payload, without the start-up cost
// of encoding/json. Fields end in NUL, and their first byte says what they are.
func hookHeader(h Hook) []byte {
	var b []byte
	if h.Waiting {
		b = append(b, "w\x00"...)
	}
	if h.TooLarge {
		b = append(b, "l\x00"...)
	}
	for _, arg := range h.Args {
		b = append(b, "a"+arg+"\x00"...)
	}
	for _, p := range h.Ancestors {
		b = append(b, "p"+strconv.Itoa(p.PID)+" "+p.Name+"\x00"...)
	}
	return b
}

// parseHookHeader keeps the ancestors up to the agent's process.
func parseHookHeader(b []byte, agent int) *Hook {
	h := new(Hook)
	for field := range strings.SplitSeq(string(b), "\x00") {
		switch {
		case field == "w":
			h.Waiting = true
		case field == "l":
			h.TooLarge = true
		case strings.HasPrefix(field, "a"):
			h.Args = append(h.Args, field[1:])
		case strings.HasPrefix(field, "p") && !h.Inside:
			number, name, _ := strings.Cut(field[1:], " ")
			pid, _ := strconv.Atoi(number)
			h.Ancestors, h.Inside = append(h.Ancestors, Process{PID: pid, Name: name}), pid == agent
		}
	}
	return h
}

// timedFile is a descriptor with a deadline, if that is not zero.
type timedFile struct {
	fd       int
	deadline time.Time
}

func (f timedFile) await(event int16) error {
	for {
		timeout := -1
		if !f.deadline.IsZero() {
			if timeout = int(time.Until(f.deadline).Milliseconds()); timeout < 0 {
				return os.ErrDeadlineExceeded
			}
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(f.fd), Events: event}}, timeout)
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (f timedFile) Read(p []byte) (int, error) {
	if err := f.await(unix.POLLIN); err != nil {
		return 0, err
	}
	n, err := unix.Read(f.fd, p)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, nil
	case n == 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (f timedFile) writeAll(p []byte) error {
	for len(p) > 0 {
		n, err := unix.Write(f.fd, p)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			n, err = 0, f.await(unix.POLLOUT)
		}
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}
