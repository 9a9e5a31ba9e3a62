package keeper

import (
	"fmt"
	"log"
	"sync"
	"time"

	"hesper/pty/record"
	"hesper/pty/vt"
)

const (
	// maxBacklog is how much unread input a person's typing may queue before it waits.
	maxBacklog = 1 << 20
	// catchUpReads is more than the kernel holds between a program and its terminal.
	catchUpReads = 64
)

// session is one run: it joins the PTY to the screen, the journal and the viewers.
type session struct {
	run   string
	child *child
	over  chan struct{} // closed once the run is all on disk and the lock is free

	// mu guards all below, and is held from reading the PTY until the bytes are
	// parsed, so its holder sees every byte that has left the kernel. Nothing
	// waits for a viewer, a hook or the agent while holding it.
	mu       sync.Mutex
	moved    sync.Cond // input or output has drained, or a viewer has left
	screen   *vt.Terminal
	filter   vt.Filter
	buf      []byte
	input    outlet
	journal  *journal
	recorder *record.Writer // nil without a recording
	audience audience
	typing   typing
	chores   chores

	written  recent[uint64]     // journal numbers by idempotency key
	hooks    map[uint64]*outlet // those that wait, by journal number
	visits   map[*visit]struct{}
	received recent[uint64] // bytes of input by viewer name
	dialog   bool
	parting  *snapshot // the screen that a stop interrupted
	ended    bool
}

func newSession(spec Spec, j *journal, c *child) *session {
	s := &session{
		run: fmt.Sprintf("%x-%x", time.Now().UnixNano(), c.pid), child: c, journal: j, buf: make([]byte, 16<<10),
		over: make(chan struct{}), hooks: map[uint64]*outlet{}, visits: map[*visit]struct{}{},
	}
	s.moved.L = &s.mu
	s.input = outlet{mu: &s.mu, conn: c.pty, progress: s.moved.Broadcast}
	s.screen = vt.New(spec.Cols, spec.Rows, vt.Options{
		Reply: func(answer []byte) {
			if s.input.queued < maxBacklog { // a program that asks and never reads gets no more
				s.input.send(answer)
			}
		},
		Status: func(status vt.Status) {
			if status.ID == "" {
				s.dialog = status.State == "blocked"
			}
			s.note(Event{Kind: EventStatus, Text: status.Raw})
		},
		Prompt: func(mark byte, args string) {
			if args != "" {
				args = ";" + args
			}
			s.note(Event{Kind: EventMark, Text: string(rune(mark)) + args})
		},
	})
	s.audience = audience{mu: &s.mu, screen: s.screen}
	if spec.Record != "" {
		s.recorder = record.NewWriter(spec.Record, record.AgentLimit, s.screen)
	}
	s.chores.foreground = c.pid
	s.note(Event{Kind: EventStart, PID: c.pid})
	return s
}

// pump takes the agent's output until the PTY closes.
func (s *session) pump() {
	_ = s.child.pty.WhenReadable(func(fd uintptr) bool {
		for {
			s.mu.Lock()
			n, err := s.readOutput(fd)
			s.mu.Unlock()
			if n == 0 {
				return err != nil
			}
		}
	})
}

// catchUp takes the output that the agent has already written.
func (s *session) catchUp() {
	_ = s.child.pty.Control(func(fd uintptr) {
		for range catchUpReads {
			if n, _ := s.readOutput(fd); n == 0 {
				return
			}
		}
	})
}

func (s *session) readOutput(fd uintptr) (int, error) {
	if s.ended {
		return 0, ErrGone
	}
	n, err := s.child.pty.ReadNow(fd, s.buf)
	if n == 0 {
		return 0, err
	}
	shown := s.filter.Pass(s.buf[:n])
	s.audience.forward(shown)

	now := time.Now()
	if s.recorder != nil {
		s.warn(s.recorder.Write(now, shown))
	}
	_, _ = s.screen.Write(s.buf[:n])
	s.audience.changed(now, n)
	s.chores.sawOutput(now)
	s.touch(now)
	return n, nil
}

func (s *session) resize(cols, rows int) {
	if c, r := s.screen.Size(); s.ended || c == cols && r == rows {
		return
	}
	s.catchUp() // what was drawn for the old size
	s.screen.Resize(cols, rows)
	s.warn(s.child.resize(cols, rows))
	now := time.Now()
	if s.recorder != nil {
		s.warn(s.recorder.Resized(now))
	}
	s.audience.resized()
	s.touch(now)
}

// note journals e, after the keystrokes that came before it, and returns its number.
func (s *session) note(e Event) uint64 {
	s.noteKeys()
	s.warn(s.journal.add(e))
	return s.journal.seq
}

func (s *session) noteKeys() {
	if keys := s.typing.take(); keys != nil {
		s.warn(s.journal.add(Event{Kind: EventKeys, Keys: keys}))
	}
}

// bringUpToDate journals all that has happened so far.
func (s *session) bringUpToDate() {
	s.catchUp()
	s.noteKeys()
	s.noteTitle(time.Now())
	s.noteForeground()
}

// guarded journals e and then does act, if w's key is new and its guard holds.
// check may still refuse.
func (s *session) guarded(w Write, e Event, check func() error, act func()) (uint64, error) {
	if seq, done := s.written.values[w.Key]; done {
		return seq, nil
	}
	s.bringUpToDate()
	if err := check(); err != nil {
		return 0, err
	}
	if !w.Force && (w.After != s.journal.seq || w.Output != 0 && w.Output != s.audience.output) {
		return 0, ErrStale
	}
	e.Key = w.Key
	if err := s.journal.commit(e); err != nil {
		return 0, err
	}
	if w.Key != "" {
		s.written.put(w.Key, s.journal.seq)
	}
	act()
	return s.journal.seq, nil
}

func (s *session) write(w Write) (uint64, error) {
	return s.guarded(w, Event{Kind: EventWrite}, func() error {
		// Behind other input, it would arrive at a moment that the guard has not seen.
		if s.input.queued > 0 && !w.Force || s.input.queued > maxBacklog {
			return ErrBacklog
		}
		return nil
	}, func() { s.input.send(w.Data) })
}

func (s *session) snapshot(scrollback int) *snapshot {
	cols, rows := s.screen.Size()
	return &snapshot{
		Version: snapshotVersion, Cols: cols, Rows: rows, Redraw: s.screen.AppendRedraw(nil, scrollback),
		Seq: s.journal.seq, Output: s.audience.output, LastKey: s.typing.last, Raw: s.child.raw(),
	}
}

// warn logs a failure that the agent outlives, at most once a minute.
func (s *session) warn(err error) {
	if err != nil && time.Since(s.chores.warned) > time.Minute {
		s.chores.warned = time.Now()
		log.Print(err)
	}
}
