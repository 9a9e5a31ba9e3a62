// Package vt is a terminal emulator without a display. It parses a program's
// output into a screen, answers the program's queries, and turns the screen
// back into escape sequences for viewers.
//
// A relay passes each piece of output through a [Filter] to its viewers, and
// gives the same piece, unfiltered, to the [Terminal]:
//
//	send(filter.Pass(p))
//	term.Write(p)
//
// Both hold back a sequence or character that is cut short, at the same byte.
// So between any two pieces a new viewer can be sent [Terminal.AppendRedraw]
// and then follow the filtered stream.
//
// Nothing here is safe for concurrent use, and nothing starts a goroutine.
package vt

// Limits of one terminal.
const (
	MaxCols = 1000
	MaxRows = 500
	// MaxScrollback is the most lines kept above the screen.
	MaxScrollback = 10000
	// MaxSequence is the longest escape sequence. A longer one is dropped.
	MaxSequence = 1 << 20
	// DefaultScrollbackBytes holds MaxScrollback lines of 200 plain columns.
	DefaultScrollbackBytes = 2 << 20
)

// The colours that a program is told until SetColors says otherwise.
const (
	DefaultForeground = colorRGB | 0xe5e5e5
	DefaultBackground = colorRGB
)

// Options configure a Terminal. Every callback is optional, runs inside Write
// in stream order, and may read the Terminal but not change it.
type Options struct {
	// ScrollbackBytes caps the packed scrollback. Zero means
	// DefaultScrollbackBytes, and a negative number keeps none.
	ScrollbackBytes int
	// Reply gets the answer to a query, to be written to the program. The
	// slice is valid only during the call.
	Reply func(answer []byte)
	// Status gets each OSC 7501 report.
	Status func(Status)
	// Title gets the window title when it changes, without control characters.
	Title func(title string)
	// Bell is called for each BEL.
	Bell func()
	// Clipboard gets what the program copies with OSC 52, decoded.
	Clipboard func(text []byte)
	// Prompt gets each OSC 133 mark: 'A' prompt, 'B' input, 'C' command
	// started, 'D' command ended. args is what follows, such as "0" in "D;0".
	Prompt func(mark byte, args string)
	// Notify gets desktop notifications (OSC 9 and 777).
	Notify func(title, body string)
}

// Cursor is the cursor's place, counted from 0, and its look.
type Cursor struct {
	X, Y    int
	Visible bool
	// Shape is the DECSCUSR number: 0 default, 1-2 block, 3-4 underline,
	// 5-6 bar. Odd ones blink.
	Shape int
}

// Terminal is the state of one emulated terminal.
type Terminal struct {
	opts       Options
	cols, rows int

	main, alt screen
	scr       *screen // main or alt, whichever is shown
	history   history

	cur         cursor
	top, bottom int // scroll margins, inclusive
	tabs        []bool
	last        rune // what REP repeats
	settings
	titles []string // the XTWINOPS title stack
	fg, bg Color    // what colour queries are told

	tables

	carry   carry
	seq     sequence
	scratch []byte
	clock   uint64 // the last row stamp given out
}

// New returns a blank terminal. The size is clamped to 1×1 … MaxCols×MaxRows.
func New(cols, rows int, opts Options) *Terminal {
	t := &Terminal{opts: opts, fg: DefaultForeground, bg: DefaultBackground}
	t.cols, t.rows = clampSize(cols, rows)
	t.history.limit = opts.ScrollbackBytes
	if opts.ScrollbackBytes == 0 {
		t.history.limit = DefaultScrollbackBytes
	}
	t.reset()
	return t
}

func clampSize(cols, rows int) (int, int) {
	return clamp(cols, 1, MaxCols), clamp(rows, 1, MaxRows)
}

func clamp(v, lo, hi int) int { return max(lo, min(v, hi)) }

// Size returns the screen's columns and rows.
func (t *Terminal) Size() (cols, rows int) { return t.cols, t.rows }

// Cursor returns the cursor.
func (t *Terminal) Cursor() Cursor {
	return Cursor{X: t.cur.x, Y: t.cur.y, Visible: t.on(modeCursorVisible), Shape: t.shape}
}

// Title returns the window title, without control characters.
func (t *Terminal) Title() string { return t.title }

// SetColors sets the default colours that the program is told when it asks,
// which is how it picks a light or dark theme. They start as grey on black.
// A program that asked to hear of a change between the two (mode 2031) is told.
func (t *Terminal) SetColors(foreground, background Color) {
	before := t.colorScheme()
	if t.fg, t.bg = foreground, background; t.on(modeColorScheme) && t.colorScheme() != before {
		t.reportColorScheme()
	}
}

// reset is RIS. The title and the scrollback stay.
func (t *Terminal) reset() {
	t.main = screen{rows: newRows(t.rows)}
	t.alt = screen{}
	t.scr = &t.main
	t.cur, t.last = cursor{}, 0
	t.top, t.bottom = 0, t.rows-1
	t.settings = settings{modes: defaultModes, title: t.title}
	t.tabs = extendTabs(nil, t.cols)
}

// softReset is DECSTR.
func (t *Terminal) softReset() {
	t.modes &^= modeInsert | modeAppCursor | modeAppKeypad
	t.modes |= modeAutowrap | modeCursorVisible
	t.top, t.bottom = 0, t.rows-1
	t.cur = cursor{x: t.cur.x, y: t.cur.y, wrapNext: t.cur.wrapNext}
	t.scr.saved = cursor{}
}
