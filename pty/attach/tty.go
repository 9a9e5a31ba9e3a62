package attach

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hesper/pty/rawio"
	"hesper/pty/vt"
)

// TTYState lets the holder of a terminal restore it if its owner dies.
type TTYState struct {
	Saved, Raw unix.Termios
}

// TTY is a person's terminal, as held by the process it was handed to.
type TTY struct {
	*rawio.Conn
	file  *os.File
	state TTYState
}

// Accept reads the first frame on a local socket, and the descriptor that came
// with it, if any, which the caller must close or give to HoldTTY.
func Accept(conn *net.UnixConn) (*Reader, FrameKind, []byte, *os.File, error) {
	src := &rightsReader{conn: conn}
	frames := NewReader(src)
	kind, payload, err := frames.Next()
	if err != nil {
		if src.file != nil {
			src.file.Close()
		}
		return nil, 0, nil, nil, err
	}
	frames.SetSource(conn)
	return frames, kind, payload, src.file, nil
}

type rightsReader struct {
	conn *net.UnixConn
	file *os.File
}

func (r *rightsReader) Read(p []byte) (int, error) {
	oob := make([]byte, unix.CmsgSpace(4))
	n, oobn, _, _, err := r.conn.ReadMsgUnix(p, oob)
	if err != nil {
		return 0, err
	}
	messages, _ := unix.ParseSocketControlMessage(oob[:oobn])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			if r.file == nil && unix.SetNonblock(fd, true) == nil {
				r.file = os.NewFile(uintptr(fd), "terminal")
			} else {
				unix.Close(fd)
			}
		}
	}
	return n, nil
}

// HoldTTY takes over the descriptor that came with a Hello.
func HoldTTY(file *os.File, hello Hello) (*TTY, error) {
	if file == nil || hello.TTY == nil {
		return nil, errors.New("no terminal came with the request")
	}
	conn, err := rawio.New(file)
	if err != nil {
		return nil, err
	}
	return &TTY{Conn: conn, file: file, state: *hello.TTY}, nil
}

// ReadKeys passes on what the person types until they press Ctrl-], which is
// the only case in which it returns nil.
func (t *TTY) ReadKeys(typed func([]byte)) error {
	var keys KeyScanner
	var detach int
	find := func(key Key, at int) {
		if key == DetachKey && detach < 0 {
			detach = at
		}
	}
	buf := make([]byte, 4<<10)
	for {
		n, err := t.Read(buf)
		if err != nil {
			return err
		}
		detach = -1
		keys.Scan(buf[:n], find)
		if detach >= 0 {
			n = detach
		}
		if n > 0 {
			typed(buf[:n])
		}
		if detach >= 0 {
			return nil
		}
	}
}

// Close gives the terminal back to its owner. No read or write follows it.
func (t *TTY) Close() error { return t.file.Close() }

// Restore does what the terminal's owner would have done had it not died, and closes it.
func (t *TTY) Restore() {
	defer t.file.Close()
	_ = t.file.SetDeadline(time.Now()) // ends a blocked read or write
	_ = t.Control(func(fd uintptr) {
		// A shell that is quicker than this has set the modes it wants.
		if now, err := unix.IoctlGetTermios(int(fd), getTermios); err == nil && *now == t.state.Raw {
			_ = unix.IoctlSetTermios(int(fd), setTermios, &t.state.Saved)
		}
	})
	_ = t.file.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = t.Write([]byte(vt.Leave))
}
