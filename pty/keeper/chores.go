package keeper

import (
	"runtime/debug"
	"time"
)

const (
	choreEvery = 50 * time.Millisecond
	titleEvery = 500 * time.Millisecond
	flushEvery = time.Second
	// The first output has settled after this pause, or at the latest after settleLimit.
	settlePause = 250 * time.Millisecond
	settleLimit = 3 * time.Second
	// restAfter of quiet, the keeper sets no more timers.
	restAfter = 3 * time.Second
	// gcPercent keeps the heap near its live size; Go's own floor is 4 MB.
	gcPercent = 50
)

// chores is the work kept off the path of a keystroke. One timer does it, soon
// after any activity and then ever more rarely, so an idle keeper never wakes.
type chores struct {
	timer  *time.Timer
	busy   bool // the timer is set to choreEvery
	rested bool
	active time.Time

	firstOutput, lastOutput time.Time
	settled                 bool
	title                   string
	titled, flushed, warned time.Time
	foreground              int
}

func (c *chores) sawOutput(now time.Time) {
	if c.lastOutput = now; c.firstOutput.IsZero() {
		c.firstOutput = now
	}
}

// touch notes activity.
func (s *session) touch(now time.Time) {
	c := &s.chores
	if c.active = now; c.busy {
		return
	}
	if c.busy = true; c.timer == nil {
		c.timer = time.AfterFunc(choreEvery, s.doChores)
	} else {
		c.timer.Reset(choreEvery)
	}
}

func (s *session) doChores() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	c, now := &s.chores, time.Now()
	if c.rested {
		c.rested = false
		debug.SetGCPercent(gcPercent)
	}
	s.noteKeys()
	s.noteForeground()
	if now.Sub(c.titled) >= titleEvery {
		s.noteTitle(now)
	}
	settling := !c.settled && !c.firstOutput.IsZero()
	if settling && (now.Sub(c.lastOutput) >= settlePause || now.Sub(c.firstOutput) >= settleLimit) {
		c.settled = true
		s.note(Event{Kind: EventSettled})
	}
	if s.recorder != nil && now.Sub(c.flushed) >= flushEvery {
		c.flushed = now
		s.warn(s.recorder.Flush())
	}
	unwritten := s.journal.flush() != nil

	quiet := now.Sub(c.active)
	c.busy = quiet < choreEvery || settling
	switch {
	case c.busy:
		c.timer.Reset(choreEvery)
	case quiet < restAfter || unwritten:
		c.timer.Reset(min(quiet, restAfter))
	default:
		// With the collector on, Go would wake every two minutes to run it.
		c.rested = true
		s.audience.rest()
		debug.FreeOSMemory()
		debug.SetGCPercent(-1)
	}
}

func (s *session) noteTitle(now time.Time) {
	if title := s.screen.Title(); title != s.chores.title {
		s.chores.title, s.chores.titled = title, now
		s.note(Event{Kind: EventTitle, Text: title})
	}
}

func (s *session) noteForeground() {
	if group := s.child.foreground(); group > 0 && group != s.chores.foreground {
		s.chores.foreground = group
		leader, _ := lookUp(group)
		s.note(Event{Kind: EventForeground, PID: group, Text: leader.name})
	}
}
