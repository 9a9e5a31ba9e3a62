package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hesper/pty/vt"
)

// Console is the terminal that a person ran attach in. It lends the terminal
// to one keeper or daemon after another, and puts it back as it was.
type Console struct {
	in, out *os.File
	lent    int // the descriptor to hand over
	state   TTYState
	saved   *term.State
	relayed chan struct{} // closed when a relay has copied its last output
	entered bool
}

// OpenConsole makes in raw, if it is a terminal. The caller must Close the console.
func OpenConsole(in, out *os.File) (*Console, error) {
	c := &Console{in: in, out: out}
	var err error
	if c.lent, err = reopen(descriptor(in), descriptor(out)); err != nil {
		if err := c.relay(); err != nil {
			return nil, err
		}
	}
	fd := descriptor(in)
	if saved, err := unix.IoctlGetTermios(fd, getTermios); err == nil {
		if c.saved, err = term.MakeRaw(fd); err != nil {
			return nil, errors.Join(fmt.Errorf("make the terminal raw: %w", err), c.Close())
		}
		if raw, err := unix.IoctlGetTermios(fd, getTermios); err == nil {
			c.state = TTYState{Saved: *saved, Raw: *raw}
		}
	}
	return c, nil
}

// descriptor is File.Fd without its change of the blocking mode.
func descriptor(f *os.File) int {
	number := -1
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = int(fd) })
	}
	return number
}

// reopen opens the terminal a second time. The holder needs it non-blocking,
// and that flag would otherwise be shared with the person's shell.
func reopen(in, out int) (int, error) {
	var a, b unix.Stat_t
	if !term.IsTerminal(in) || unix.Fstat(in, &a) != nil || unix.Fstat(out, &b) != nil || a.Rdev != b.Rdev {
		return 0, errors.New("input and output are not one terminal")
	}
	path, err := ttyPath(in)
	if err != nil {
		return 0, err
	}
	return unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// relay lends one end of a socket pair in place of the terminal: for pipes,
// and for a terminal that belongs to another user, as after su.
func (c *Console) relay() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return fmt.Errorf("relay the terminal: %w", err)
	}
	c.lent, c.relayed = pair[0], make(chan struct{})
	near := os.NewFile(uintptr(pair[1]), "relay")
	go io.Copy(near, c.in) //nolint:errcheck // the output goes on when the input ends
	go func() {
		defer close(c.relayed)
		_, _ = io.Copy(c.out, near)
	}()
	return nil
}

func (c *Console) size() (cols, rows int) {
	cols, rows, err := term.GetSize(descriptor(c.out))
	if err != nil || cols == 0 || rows == 0 {
		return 0, 0
	}
	return min(cols, vt.MaxCols), min(rows, vt.MaxRows)
}

// Lend hands the terminal to the other end of conn and waits for its End. If
// ctx ends first, that counts as Detached. It closes conn.
func (c *Console) Lend(ctx context.Context, conn *net.UnixConn, hello Hello) (*End, error) {
	defer conn.Close()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)

	hello.TTY, hello.Fixed = &c.state, true
	hello.Cols, hello.Rows = c.size()
	// The newlines move what the person had on screen into their scrollback.
	if c.entered {
		hello.Scrollback = 0 // it is in the terminal's own by now
	} else if _, err := c.out.WriteString(vt.Enter + strings.Repeat("\n", hello.Rows)); err != nil {
		return nil, err
	}
	c.entered = true
	if _, _, err := conn.WriteMsgUnix(AppendJSON(nil, FrameHello, hello), unix.UnixRights(c.lent), nil); err != nil {
		return nil, err
	}
	end, ended := new(End), make(chan error, 1)
	go func() { ended <- NewReader(conn).Expect(FrameEnd, end) }()
	for cancelled := ctx.Done(); ; {
		select {
		case err := <-ended:
			if ctx.Err() != nil {
				return &End{Reason: Detached}, nil
			}
			return end, err
		case <-resized:
			cols, rows := c.size()
			_, _ = conn.Write(AppendJSON(nil, FrameResize, Options{Cols: cols, Rows: rows}))
		case <-cancelled:
			// Wait for the holder to let go, so that nothing is drawn after Close.
			cancelled = nil
			_, _ = conn.Write(AppendJSON(nil, FrameEnd, End{Reason: Detached}))
			_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
		}
	}
}

// Notice shows a line of text until the next redraw.
func (c *Console) Notice(text string) { _, _ = c.out.Write(AppendNotice(nil, text)) }

// Close restores the terminal.
func (c *Console) Close() error {
	err := unix.Close(c.lent)
	if c.relayed != nil {
		select {
		case <-c.relayed:
		case <-time.After(2 * time.Second):
		}
	}
	if c.entered {
		_, _ = c.out.WriteString(vt.Leave + "\x1b[J") // fails if the terminal has hung up
	}
	if c.saved != nil {
		_ = term.Restore(descriptor(c.in), c.saved)
	}
	return err
}

// AppendNotice appends sequences that show text on a terminal's bottom row.
// They leave it in a state that only a redraw mends.
func AppendNotice(dst []byte, text string) []byte {
	dst = append(dst, "\x18\x1b[?2026l\x1b[?25l\x1b[r\x1b[?7l\x1b(B\x1b[9999;1H\x1b[0m\x1b[2K\x1b[7m "...)
	for _, r := range text {
		if r >= ' ' && (r < 0x7f || r > 0x9f) {
			dst = append(dst, string(r)...)
		}
	}
	return append(dst, " \x1b[0m\x1b[?7h"...)
}
