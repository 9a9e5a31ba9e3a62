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
	// payloadPatience is how long an agent may take to write a payload.
	payloadPatience = 30 * time.Second
	// inlineSize fits, with the header, in an empty socket on any system.
	inlineSize   = 4 << 10
	maxAncestors = 24
)

// RunHook is "hesper-keeper hook [--wait] [ARG...]". It gives its standard input
// to the keeper named by EnvDir and returns once that has its place in the
// journal. With --wait it returns only after a reply, which it prints.
//
// A slow keeper or a late payload holds it up for a quarter of a second at most,
// and loses nothing: the one message never blocks, as all that does not fit
// follows in a descriptor. It starts no goroutine, timer or poller, because it
// runs at every tool call.
func RunHook(args []string) error {
	hook := Hook{Args: args}
	deadline := time.Now().Add(hookPatience)
	if len(args) > 0 && args[0] == "--wait" {
		hook.Args, hook.Waiting, deadline = args[1:], true, time.Time{}
	}
	// Read first in any case, or its writer would see a broken pipe.
	payload := make([]byte, inlineSize)
	n, readErr := io.ReadFull(timedFile{0, deadline}, payload)
	socket, err := connectHook()
	if err != nil {
		if readErr == nil {
			_, _ = io.Copy(io.Discard, timedFile{0, deadline})
		}
		return err
	}
	var rest []byte
	if readErr == nil {
		file, err := spoolInput()
		if err != nil {
			return err
		}
		defer file.Close()
		rest = unix.UnixRights(int(file.Fd()))
	} else if errors.Is(readErr, os.ErrDeadlineExceeded) {
		if _, notTerminal := unix.IoctlGetTermios(0, getTermios); notTerminal != nil {
			rest = unix.UnixRights(0)
		}
	}
	hook.Ancestors = ancestors(os.Getppid())
	message := attach.AppendFrame(attach.AppendFrame(nil, frameHook, hookHeader(hook)), framePayload, payload[:n])
	conn := timedFile{socket, deadline}
	if n, err = unix.SendmsgN(socket, message, rest, nil, 0); err == nil {
		err = conn.writeAll(message[n:])
	}
	if err != nil {
		return err
	}
	if !hook.Waiting {
		return conn.await(unix.POLLIN)
	}
	frames := attach.NewReader(conn)
	frames.Limit = MaxWrite
	_, reply, err := frames.Next()
	if err != nil {
		return err
	}
	return timedFile{fd: 1}.writeAll(reply)
}

// spoolInput copies what is left of the standard input to a file without a name.
func spoolInput() (*os.File, error) {
	file, err := os.CreateTemp(".", "payload")
	if err != nil {
		return nil, err
	}
	in := timedFile{0, time.Now().Add(payloadPatience)}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.Copy(file, io.LimitReader(in, MaxHookPayload))
	}
	_, _ = io.Copy(io.Discard, in) // the keeper can tell that there was too much
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return file, err
}

// finishPayload adds the part that came as a descriptor.
func (h *Hook) finishPayload(rest *os.File) {
	_ = rest.SetReadDeadline(time.Now().Add(payloadPatience)) // a file needs none
	more, _ := io.ReadAll(io.LimitReader(rest, MaxHookPayload+1))
	if h.Payload = append(h.Payload, more...); len(h.Payload) > MaxHookPayload {
		h.Payload, h.TooLarge = nil, true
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
			timeout = max(int(time.Until(f.deadline).Milliseconds()), 0)
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(f.fd), Events: event}}, timeout)
		switch {
		case errors.Is(err, unix.EINTR):
		case n == 0:
			return os.ErrDeadlineExceeded
		default:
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
