package vt

import "slices"

// Modes are the settings that decide how input is encoded and output is shown.
type Modes struct {
	AltScreen      bool
	AppCursor      bool // arrow keys send SS3 (mode 1)
	BracketedPaste bool // mode 2004
	Focus          bool // mode 1004
	Synchronized   bool // the program is in the middle of a frame (mode 2026)
	Graphemes      bool // mode 2027
	// Mouse is the tracking mode: 0, 9, 1000, 1002 or 1003.
	Mouse int
	// MouseEncoding is 0, 1005, 1006 or 1015.
	MouseEncoding int
	// KittyKeyboard is the flags in force on the screen shown.
	KittyKeyboard int
	// ModifyOtherKeys is xterm's level: 0, 1 or 2.
	ModifyOtherKeys int
}

// Modes returns the current modes.
func (t *Terminal) Modes() Modes {
	return Modes{
		AltScreen:       t.scr == &t.alt,
		AppCursor:       t.on(modeAppCursor),
		BracketedPaste:  t.on(modePaste),
		Focus:           t.on(modeFocus),
		Synchronized:    t.on(modeSynchronized),
		Graphemes:       t.on(modeGraphemes),
		Mouse:           t.mouse,
		MouseEncoding:   t.mouseEncoding,
		KittyKeyboard:   t.scr.keyboard.flags(),
		ModifyOtherKeys: t.otherKeys,
	}
}

type modeSet uint16

const (
	modeInsert modeSet = 1 << iota
	modeNewline
	modeAppCursor
	modeAppKeypad
	modeReverseVideo
	modeAutowrap
	modeCursorVisible
	modeFocus
	modeAltScroll
	modePaste
	modeSynchronized
	modeGraphemes
	modeColorScheme

	// Grapheme mode starts on, because agent CLIs measure text by grapheme
	// without asking for it.
	defaultModes = modeAutowrap | modeCursorVisible | modeAltScroll | modeGraphemes
)

// flagModes are the modes that are a plain switch. A mode's id is its number,
// with the private prefix if it has one.
var flagModes = [...]struct {
	id   int
	flag modeSet
}{
	{private | 2026, modeSynchronized},
	{private | 25, modeCursorVisible},
	{private | 1, modeAppCursor},
	{private | 5, modeReverseVideo},
	{private | 7, modeAutowrap},
	{private | 66, modeAppKeypad},
	{private | 1004, modeFocus},
	{private | 1007, modeAltScroll},
	{private | 2004, modePaste},
	{private | 2027, modeGraphemes},
	{private | 2031, modeColorScheme},
	{4, modeInsert},
	{20, modeNewline},
}

var (
	mouseModes     = [...]int{9, 1000, 1002, 1003}
	mouseEncodings = [...]int{1005, 1006, 1015}
)

type modeKind uint8

const (
	unknownMode modeKind = iota
	flagMode
	mouseMode
	encodingMode
	originMode
	screenMode
)

func classifyMode(id int) (modeKind, modeSet) {
	for _, m := range &flagModes {
		if m.id == id {
			return flagMode, m.flag
		}
	}
	switch n := id - private; {
	case slices.Contains(mouseModes[:], n):
		return mouseMode, 0
	case slices.Contains(mouseEncodings[:], n):
		return encodingMode, 0
	case n == 6:
		return originMode, 0
	case n == 47 || n >= 1047 && n <= 1049:
		return screenMode, 0
	}
	return unknownMode, 0
}

// modeID returns the id of the mode that parameter i names.
func (s *sequence) modeID(i int) int { return int(s.prefix)<<16 | int(s.params[i]) }

// settings are what a viewer must be told besides the cells and the cursor.
type settings struct {
	modes                modeSet
	mouse, mouseEncoding int
	otherKeys            int
	shape                int
	cursorColor          Color
	title                string
}

func (s *settings) on(flag modeSet) bool { return s.modes&flag != 0 }

func (s *settings) setFlag(flag modeSet, on bool) {
	if s.modes &^= flag; on {
		s.modes |= flag
	}
}

func (t *Terminal) setMode(id int, on bool) {
	switch kind, flag := classifyMode(id); kind {
	case flagMode:
		t.setFlag(flag, on)
	case mouseMode:
		if t.mouse = 0; on {
			t.mouse = id - private
		}
	case encodingMode:
		if on {
			t.mouseEncoding = id - private
		} else if t.mouseEncoding == id-private {
			t.mouseEncoding = 0
		}
	case originMode:
		t.cur.origin = on
		t.moveTo(0, 0)
	case screenMode:
		withCursor := id-private >= 1048
		if withCursor && on {
			t.saveCursor()
		}
		if id-private == 1049 && on && t.scr == &t.alt {
			t.eraseDisplay(2)
		} else if id-private != 1048 {
			t.useAlt(on)
		}
		if withCursor && !on {
			t.restoreCursor()
		}
	case unknownMode:
	}
}

// modeState answers DECRQM: 0 unknown, 1 set, 2 reset.
func (t *Terminal) modeState(id int) int {
	var on bool
	switch kind, flag := classifyMode(id); kind {
	case unknownMode:
		return 0
	case flagMode:
		on = t.on(flag)
	case mouseMode, encodingMode:
		on = t.mouse == id-private || t.mouseEncoding == id-private
	case originMode:
		on = t.cur.origin
	case screenMode:
		on = t.scr == &t.alt
	}
	if on {
		return 1
	}
	return 2
}

// configure applies the control sequences that do not draw or move.
func (t *Terminal) configure(s *sequence) {
	n := s.param(0, 0)
	switch s.command() {
	case 'h', 'l', private | 'h', private | 'l':
		for i := range s.count {
			t.setMode(s.modeID(i), s.final == 'h')
		}
	case 'g':
		switch n {
		case 0:
			t.tabs[t.cur.x] = false
		case 3:
			clear(t.tabs)
		}
	case private | 'W':
		if n == 5 {
			t.tabs = extendTabs(t.tabs[:0], t.cols)
		}
	case bang | 'p':
		t.softReset()
	case space | 'q':
		if n <= 6 {
			t.shape = n
		}
	case greater | 'm':
		if n == 4 || n == 0 && s.count == 1 {
			t.otherKeys = min(s.param(1, 0), 2)
		}
	case greater | 'n':
		if n == 4 {
			t.otherKeys = 0
		}
	case greater | 'u':
		t.scr.keyboard.push(n)
	case less | 'u':
		t.scr.keyboard.pop(s.param(0, 1))
	case equals | 'u':
		t.scr.keyboard.set(n, s.param(1, 1))
	case 't':
		t.windowOperation(n, s.param(1, 0))
	default:
		t.answer(s)
	}
}

// keyboard is the kitty keyboard protocol's stack of flags.
type keyboard struct {
	stack [8]uint8
	top   int
}

const keyboardFlags = 31

func (k *keyboard) flags() int { return int(k.stack[k.top]) }

func (k *keyboard) push(flags int) {
	if k.top == len(k.stack)-1 {
		copy(k.stack[:], k.stack[1:])
	} else {
		k.top++
	}
	k.set(flags, 1)
}

func (k *keyboard) pop(n int) {
	k.top -= n
	clear(k.stack[max(k.top+1, 0):])
	k.top = max(k.top, 0)
}

func (k *keyboard) set(flags, how int) {
	switch f := uint8(flags & keyboardFlags); how {
	case 1:
		k.stack[k.top] = f
	case 2:
		k.stack[k.top] |= f
	case 3:
		k.stack[k.top] &^= f
	}
}
