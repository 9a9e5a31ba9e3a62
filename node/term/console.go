package term

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"hesper/pty/attach"
)

var errOwnerGone = errors.New("the terminal's owner is gone")

// ServeConsole holds the terminal that `hesperctl attach` lends on conn, for as
// long as its agent is on another machine or has no process.
func (s *Service) ServeConsole(ctx context.Context, conn *net.UnixConn) {
	greeted := context.AfterFunc(ctx, func() { conn.Close() })
	_ = conn.SetReadDeadline(time.Now().Add(greetingPatience))
	frames, kind, greeting, passed, err := attach.Accept(conn)
	if greeted(); err != nil {
		return
	}
	if passed != nil {
		defer passed.Close()
	}
	_ = conn.SetReadDeadline(time.Time{})
	var hello attach.Hello
	if kind != attach.FrameHello || attach.ParseJSON(greeting, &hello) != nil {
		return
	}
	tty, err := attach.HoldTTY(passed, hello)
	if err != nil {
		sendEnd(conn, err)
		return
	}
	held, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	v, err := s.open(held, hello.Agent, hello.Options)
	if err != nil {
		sendEnd(conn, err)
		return
	}
	v.direct = true

	detached := &attach.End{Reason: attach.Detached}
	go func() { finish(show(v, tty)) }()
	go func() {
		// Past the limit on held input, the notice already says that the link is down.
		_ = tty.ReadKeys(func(p []byte) { _ = v.Input(p) })
		finish(detached)
	}()
	go func() { finish(obey(v, frames)) }()

	<-held.Done()
	switch cause := context.Cause(held); {
	case ctx.Err() != nil: // hesperctl turns to the next daemon
	case errors.Is(cause, errOwnerGone):
		tty.Restore()
	default:
		tty.Close()
		sendEnd(conn, cause)
	}
}

// show draws on tty until there is nothing more to follow.
func show(v *viewer, tty io.Writer) error {
	for {
		update, err := v.Next()
		if err != nil {
			return err
		}
		if update.Link == attach.Ended {
			return &attach.End{Reason: attach.Exited, Text: update.Text}
		}
		if update.Kind == attach.Notice && update.Link != attach.Connected {
			update.Data = attach.AppendNotice(nil, update.Text+" (Ctrl-] detaches)")
		}
		if _, err := tty.Write(update.Data); err != nil {
			return &attach.End{Reason: attach.Detached} // it hung up
		}
	}
}

// obey follows what the terminal's owner sends.
func obey(v *viewer, frames *attach.Reader) error {
	for {
		kind, payload, err := frames.Next()
		var size attach.Options
		switch {
		case err != nil:
			return errOwnerGone
		case kind == attach.FrameEnd:
			return &attach.End{Reason: attach.Detached}
		case kind == attach.FrameResize && attach.ParseJSON(payload, &size) == nil:
			if err := v.Resize(size.Cols, size.Rows); err != nil {
				return err
			}
		}
	}
}
