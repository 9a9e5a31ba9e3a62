package keeper

import (
	"slices"
	"sync"
	"time"

	"hesper/pty/attach"
	"hesper/pty/vt"
)

const (
	livePace = 16 * time.Millisecond
	tilePace = 40 * time.Millisecond
	// syncPatience is how long a paint waits for a program to finish its frame.
	syncPatience = 200 * time.Millisecond

	// Output is a flood once it has run floodBurst ahead of floodRate bytes a
	// second. Until then every line reaches a viewer's own scrollback.
	floodRate  = 4 << 20
	floodBurst = 1 << 20
	// A painted viewer follows the output again once less than this arrives between two paints.
	calm = 4 << 10

	// How far a viewer may fall behind. A stream's window is the smaller, as
	// bytes in the network cannot be taken back, and delay the effect of Ctrl-C.
	ttyWindow    = 1 << 20
	streamWindow = 256 << 10
)

// viewer either follows the agent's output or, while view is set, is painted:
// sent the changed rows at a pace it can take.
type viewer struct {
	attach.Options
	out outlet
	tty bool // out is the terminal itself, not a stream of frames

	view      *vt.View
	sized     bool   // it knows the screen's size
	paintedAt uint64 // audience.output at its last paint
	nextPaint time.Time

	sent, seen uint64
	redrawn    uint64 // sent, after the last redraw
}

// follows reports whether a viewer can use the agent's output as it is.
func follows(o attach.Options, cols, rows int) bool {
	return o.Mode != attach.Tile && (!o.Fixed || o.Cols == 0 || o.Cols == cols && o.Rows == rows)
}

func newView(o attach.Options) *vt.View {
	if o.Fixed {
		return &vt.View{Cols: o.Cols, Rows: o.Rows}
	}
	return new(vt.View)
}

// unseen is how much of what was sent has not been taken yet.
func (v *viewer) unseen() uint64 {
	if v.tty {
		return uint64(v.out.queued)
	}
	return max(v.sent-v.seen, uint64(v.out.queued))
}

// behind leaves out the last redraw, or a large one would cause the next.
func (v *viewer) behind() bool {
	window := uint64(streamWindow)
	if v.tty {
		window = ttyWindow
	}
	return min(v.unseen(), v.sent-v.redrawn) > window
}

// ready reports whether a paint would be seen soon.
func (v *viewer) ready() bool { return v.out.queued == 0 && v.unseen() < 2*attach.SeenEvery }

// audience sends one screen to its viewers. Its methods are called with mu held.
type audience struct {
	mu      sync.Locker
	screen  *vt.Terminal
	viewers []*viewer

	output     uint64 // bytes so far
	debt       float64
	debtAt     time.Time
	flood      bool
	timer      *time.Timer
	due        time.Time // when timer fires; zero if it is not set
	syncedFrom time.Time
	frames     []byte
	data       []byte
}

// add sends a new viewer its first screen.
func (a *audience) add(v *viewer) {
	a.viewers = append(a.viewers, v)
	a.restart(v)
}

func (a *audience) remove(v *viewer) {
	a.viewers = slices.DeleteFunc(a.viewers, func(other *viewer) bool { return other == v })
}

// restart draws v afresh, after its options changed.
func (a *audience) restart(v *viewer) {
	v.view, v.sized, v.paintedAt = newView(v.Options), false, a.output
	if now := time.Now(); v.ready() {
		a.paint(v, now)
	} else {
		a.schedule(now)
	}
}

// resized has every viewer drawn afresh, at its pace.
func (a *audience) resized() {
	for _, v := range a.viewers {
		v.view, v.sized = newView(v.Options), false
	}
	a.wake()
}

// forward sends filtered output to those who follow it.
func (a *audience) forward(p []byte) {
	for _, v := range a.viewers {
		if v.view == nil && (a.flood || v.behind()) {
			v.view, v.paintedAt = newView(v.Options), 0
			if v.tty {
				v.out.drop()
			}
		}
		if v.view == nil {
			a.send(v, p)
		}
	}
}

// changed notes that the screen has taken n more bytes.
func (a *audience) changed(now time.Time, n int) {
	a.output += uint64(n)
	a.measure(now, n)
	a.wake()
}

func (a *audience) measure(now time.Time, n int) {
	paid := now.Sub(a.debtAt).Seconds() * floodRate
	a.debt, a.debtAt = min(max(a.debt-paid, 0)+float64(n), floodBurst+floodRate/50), now
	a.flood = a.debt > floodBurst
}

// wake sees to it that painted viewers are brought up to date.
func (a *audience) wake() {
	for _, v := range a.viewers {
		if v.view != nil && v.ready() {
			a.schedule(v.nextPaint)
		}
	}
}

func (a *audience) schedule(at time.Time) {
	if !a.due.IsZero() && !at.Before(a.due) {
		return
	}
	if a.due = at; at.IsZero() {
		a.due = time.Now()
	}
	if a.timer == nil {
		a.timer = time.AfterFunc(time.Until(a.due), a.tick)
	} else {
		a.timer.Reset(time.Until(a.due))
	}
}

func (a *audience) tick() {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.due = time.Time{}
	if !a.screen.Modes().Synchronized {
		a.syncedFrom = time.Time{}
	} else if a.syncedFrom.IsZero() {
		a.syncedFrom = now
	}
	if now.Sub(a.syncedFrom) < syncPatience {
		a.schedule(now.Add(livePace / 4))
		return
	}
	a.syncedFrom = time.Time{}
	a.measure(now, 0)
	for _, v := range a.viewers {
		switch {
		case v.view == nil || !v.ready():
		case now.Before(v.nextPaint):
			a.schedule(v.nextPaint)
		default:
			a.paint(v, now)
		}
	}
}

// finish gives every painted viewer the last screen.
func (a *audience) finish() {
	a.flood = false
	for _, v := range a.viewers {
		if v.view != nil {
			v.paintedAt = a.output
			a.paint(v, time.Now())
		}
	}
}

func (a *audience) paint(v *viewer, now time.Time) {
	cols, rows := a.screen.Size()
	live := follows(v.Options, cols, rows)
	if v.nextPaint = now.Add(livePace); v.Mode == attach.Tile {
		v.nextPaint = now.Add(tilePace)
	}
	if live && !a.flood && a.output-v.paintedAt < calm {
		a.data = a.screen.AppendRedraw(a.data[:0], v.Scrollback)
		v.view, v.sized = nil, false
	} else {
		a.data = a.screen.AppendUpdate(a.data[:0], v.view)
		if live {
			a.schedule(v.nextPaint)
		}
	}
	if v.sized || v.tty {
		a.send(v, a.data)
	} else {
		v.sent += uint64(len(a.data))
		a.frames = attach.AppendRedraw(a.frames[:0], cols, rows, a.data)
		v.out.send(a.frames)
	}
	v.sized, v.redrawn, v.paintedAt = true, v.sent, a.output
	if v.Fixed {
		v.Scrollback = 0 // a real terminal keeps what it was sent
	}
}

func (a *audience) send(v *viewer, p []byte) {
	v.sent += uint64(len(p))
	if !v.tty {
		a.frames = attach.AppendData(a.frames[:0], attach.FrameOutput, p)
		p = a.frames
	}
	v.out.send(p)
}

// rest lets go of buffers.
func (a *audience) rest() { a.frames, a.data = nil, nil }
