// Package rawio reads and writes non-blocking descriptors with the least delay.
//
// An ordinary system call tells the Go scheduler that it may block, which
// wakes the runtime's monitor thread: a second wake-up for every keystroke. A
// call on a non-blocking descriptor cannot block, so this package skips that.
// Waiting still goes through the runtime's poller, so deadlines and Close work.
package rawio

import (
	"errors"
	"io"
	"syscall"
)

// busyAfter is how many reads in a row may find data before the scheduler is
// told. A goroutine that never waits needs the monitor thread to preempt it.
const busyAfter = 4

// Conn wraps a non-blocking file or socket, which its owner closes. One
// goroutine may read while others write.
type Conn struct {
	raw    syscall.RawConn
	streak int

	// The state of the current Read, kept here so that reading allocates nothing.
	attempt func(fd uintptr) bool
	buf     []byte
	n       int
	err     error
}

// New wraps c.
func New(c syscall.Conn) (*Conn, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	conn := &Conn{raw: raw}
	conn.attempt = func(fd uintptr) bool {
		conn.n, conn.err = conn.ReadNow(fd, conn.buf)
		return conn.n > 0 || conn.err != nil
	}
	return conn, nil
}

// Read implements io.Reader.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.buf = p
	if err := c.raw.Read(c.attempt); err != nil {
		return 0, err
	}
	return c.n, c.err
}

// WhenReadable calls f at once, and again each time the descriptor becomes
// readable, until f returns true. f must read until ReadNow finds nothing.
func (c *Conn) WhenReadable(f func(fd uintptr) (done bool)) error { return c.raw.Read(f) }

// Control calls f with the descriptor, which stays open meanwhile.
func (c *Conn) Control(f func(fd uintptr)) error { return c.raw.Control(f) }

// ReadNow reads from fd, as given by WhenReadable or Control, without waiting.
// It returns 0 and no error when there is nothing to read.
func (c *Conn) ReadNow(fd uintptr, p []byte) (int, error) {
	call := read
	if c.streak++; c.streak > busyAfter {
		call = syscall.Read
	}
	for {
		n, err := call(int(fd), p)
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.EAGAIN):
			c.streak = 0
			return 0, nil
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

// Write implements io.Writer.
func (c *Conn) Write(p []byte) (n int, err error) {
	waitErr := c.raw.Write(func(fd uintptr) bool {
		var m int
		m, err = writeNow(fd, p[n:])
		n += m
		return n == len(p) || err != nil
	})
	if waitErr != nil {
		return n, waitErr
	}
	return n, err
}

// TryWrite writes as much of p as fits without waiting.
func (c *Conn) TryWrite(p []byte) (n int, err error) {
	if closed := c.raw.Control(func(fd uintptr) { n, err = writeNow(fd, p) }); closed != nil {
		return 0, closed
	}
	return n, err
}

func writeNow(fd uintptr, p []byte) (int, error) {
	done := 0
	for done < len(p) {
		n, err := write(int(fd), p[done:])
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.EAGAIN):
			return done, nil
		case err != nil:
			return done, err
		default:
			done += n
		}
	}
	return done, nil
}
