package keeper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"hesper/pty/attach"
	"hesper/pty/rawio"
	"hesper/pty/sock"
	"hesper/pty/vt"
)

// greetingPatience is how long a connection may take to say what it is for.
const greetingPatience = time.Minute

// accept serves the socket until it is closed.
func (s *session) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		go s.serve(conn)
	}
}

func (s *session) serve(conn *net.UnixConn) {
	defer conn.Close()
	if _, err := sock.Peer(conn); err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Now().Add(greetingPatience))
	frames, kind, greeting, passed, err := attach.Accept(conn)
	if err != nil {
		return
	}
	if passed != nil {
		defer passed.Close()
	}
	_ = conn.SetReadDeadline(time.Time{})
	switch kind {
	case attach.FrameHello:
		s.serveViewer(conn, frames, greeting, passed)
	case frameFollow:
		s.serveFollower(conn)
	case frameHook:
		s.serveHook(conn, frames, parseHookHeader(greeting, s.child.pid), passed)
	case frameCall:
		var r request
		if frames.Limit = 2 * MaxWrite; frames.Expect(framePayload, &r) == nil {
			_, _ = conn.Write(attach.AppendJSON(nil, frameAnswer, s.answer(r)))
		}
	}
}

func (s *session) answer(r request) answer {
	if r.Op == opStop {
		s.stop(r.Grace, false)
		<-s.over
		return answer{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		s.mu.Unlock()
		<-s.over // by then the final screen is on disk
		s.mu.Lock()
		return answerOf(0, ErrGone)
	}
	s.touch(time.Now())
	switch r.Op {
	case opPing:
		return answer{PID: s.child.pid}
	case opScreen:
		s.bringUpToDate()
		return answer{Screen: s.snapshot(r.Scrollback)}
	case opWrite:
		return answerOf(s.write(r.Write))
	case opReply:
		return answerOf(s.reply(r.Hook, r.Write))
	case opSignal:
		return answerOf(0, s.child.signalForeground(syscall.Signal(r.Signal)))
	}
	return answerOf(0, fmt.Errorf("this agent's keeper is too old for %q; stop and resume the agent", r.Op))
}

// stop starts to end the agent.
func (s *session) stop(grace time.Duration, shutdown bool) {
	s.mu.Lock()
	// A full-screen program wipes its screen as it exits, and that screen is
	// what a person wants to see on the stopped agent's tile.
	if !s.ended && s.parting == nil && s.screen.Modes().AltScreen {
		s.parting = s.snapshot(vt.MaxScrollback)
	}
	s.mu.Unlock()
	s.child.stop(grace, shutdown)
}

func (s *session) serveFollower(conn *net.UnixConn) {
	raw, err := rawio.New(conn)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.journal.followers[raw] = struct{}{}
	s.touch(time.Now())
	s.mu.Unlock()
	if _, err := raw.Write([]byte{0}); err == nil {
		_, _ = raw.Read(make([]byte, 1)) // until it hangs up
	}
	s.mu.Lock()
	delete(s.journal.followers, raw)
	s.mu.Unlock()
}

func (s *session) serveHook(conn *net.UnixConn, frames *attach.Reader, hook *Hook, rest *os.File) {
	kind, payload, err := frames.Next()
	if err != nil || kind != framePayload {
		return
	}
	raw, err := rawio.New(conn)
	if err != nil {
		return
	}
	if hook.Payload = payload; rest != nil {
		hook.finishPayload(rest)
	}

	s.mu.Lock()
	if s.ended {
		s.mu.Unlock()
		return
	}
	s.catchUp() // statuses printed before the hook ran come before it
	if !hook.Waiting {
		// Nothing can overtake it from here on, so it need not wait for the disk.
		_, _ = raw.TryWrite(attach.AppendFrame(nil, frameAnswer, nil))
	}
	seq := s.note(Event{Kind: EventHook, Hook: hook})
	if hook.Waiting {
		s.hooks[seq] = &outlet{mu: &s.mu, conn: raw, progress: func() {}}
	}
	s.touch(time.Now())
	s.mu.Unlock()
	if !hook.Waiting {
		return
	}

	_, _ = raw.Read(make([]byte, 1)) // until it exits
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hooks[seq] != nil && !s.ended {
		delete(s.hooks, seq)
		s.note(Event{Kind: EventHookGone, Of: seq})
	}
}

func (s *session) reply(seq uint64, w Write) (uint64, error) {
	hook := s.hooks[seq]
	return s.guarded(w, Event{Kind: EventReplied, Of: seq}, func() error {
		if hook == nil {
			return ErrHookGone
		}
		return nil
	}, func() {
		delete(s.hooks, seq)
		hook.send(attach.AppendFrame(nil, frameAnswer, w.Data))
	})
}
