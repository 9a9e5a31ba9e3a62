package vt

import (
	"fmt"
	"slices"
)

const (
	beginFrame = "\x1b[?2026h"
	endFrame   = "\x1b[?2026l"
	// plainPen undoes what restoring a cursor may bring, but for origin mode.
	plainPen    = "\x1b[m\x1b]8;;\x1b\\\x1b(B\x1b)B\x0f"
	popKeyboard = "\x1b[<8u"
	// toMainScreen works from either screen, and clears the keyboard flags of
	// both. Entering first gives leaving a cursor to restore.
	toMainScreen = "\x1b[?1049h" + popKeyboard + "\x1b[?6l\x1b[r\x1b[?1049l" + popKeyboard
	// paintingModes are those that a painter needs.
	paintingModes = "\x1b[?6l\x1b[4l\x1b[?7h\x1b[?2027l" + plainPen
)

// Enter is for a person's own terminal, before the first redraw. It saves the
// title, and the two modes whose default differs between terminals.
const Enter = "\x1b[22;0t\x1b[?1007s\x1b[?2027s"

// Leave undoes all that filtered output, redraws and updates can have done to a
// terminal, and restores what Enter saved. It needs no knowledge of their state,
// so it also serves when the connection broke in the middle of a sequence.
const Leave = "\x18" + toMainScreen + plainPen +
	"\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1005l\x1b[?1006l\x1b[?1015l" +
	"\x1b[?1l\x1b>\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[>4m" +
	"\x1b[4l\x1b[20l\x1b[?5l\x1b[?7h\x1b[?5W\x1b[?25h\x1b[0 q\x1b]112\x1b\\" +
	"\x1b[?2027l\x1b7\x1b[?1007r\x1b[?2027r\x1b8\x1b[23;0t" + endFrame

// AppendRedraw appends the bytes that bring a terminal of the same size, in any
// state, to this one's: both screens, the cursors, margins, tab stops, title and
// every mode. The last scrollback rows are added to the viewer's own scrollback.
func (t *Terminal) AppendRedraw(dst []byte, scrollback int) []byte {
	p := painter{out: dst, cols: t.cols}
	p.write(beginFrame + toMainScreen + paintingModes + "\x1b[H\x1b[J")
	p.history(&t.history, scrollback, t.rows)
	p.tables = &t.tables
	p.tabs(t.tabs)
	if t.scr == &t.main && t.alt.keyboard != (keyboard{}) {
		p.write("\x1b[?1049h")
		p.keyboard(t.alt.keyboard)
		p.write("\x1b[?1049l")
	}
	p.screen(&t.main)
	if t.scr == &t.alt {
		p.write("\x1b[?1049h")
		p.reset()
		p.write("\x1b[H\x1b[J")
		p.screen(&t.alt)
	}
	p.write("\x1b7")
	p.reset()
	if t.top != 0 || t.bottom != t.rows-1 {
		p.out = fmt.Appendf(p.out, "\x1b[%d;%dr", t.top+1, t.bottom+1)
	}
	p.cursor(t.scr, t.cur, t.originRow())
	p.settings(t.settings, nil)
	if !t.on(modeSynchronized) {
		p.write(endFrame)
	}
	return p.out
}

func (p *painter) reset() {
	p.write(paintingModes)
	p.pen = cell{}
}

// history prints the last n rows from the top, and scrolls them out of sight.
func (p *painter) history(h *history, n, rows int) {
	if n <= 0 || h.lines == 0 {
		return
	}
	endLine := func() {
		p.eraseRest()
		p.setPen(cell{})
		p.write("\r\n")
		p.x = 0
	}
	h.each(n, func(r *row, tb *tables) {
		p.tables = tb
		p.cells(r.cells)
		p.setPen(cell{}) // the next row numbers its links afresh
		if !r.wrapped {
			endLine()
		}
	})
	if h.continues() {
		endLine()
	}
	for range rows - 1 {
		p.write("\n")
	}
}

// screen paints s on a blank screen, and takes the state of its saved cursor.
func (p *painter) screen(s *screen) {
	p.keyboard(s.keyboard)
	runsOn := false
	for y, r := range s.rows {
		cells := r.content()
		switch {
		case runsOn && len(cells) == 0:
			cells = []cell{{}} // only a character makes the viewer wrap
		case !runsOn && (len(cells) > 0 || r.wrapped):
			p.moveTo(0, y)
		}
		p.cells(cells)
		runsOn = r.wrapped && y+1 < len(s.rows)
		// A wide character wraps by itself from the last column, if it is
		// wide from its first code point on.
		for runsOn && (len(cells) == 0 || p.x < p.cols) {
			if next := s.rows[y+1].at(0); p.x == p.cols-1 && len(cells) > 0 && next.glyph&clusterFlag == 0 && next.width() == 2 {
				break
			}
			cells = []cell{{}}
			p.cells(cells)
		}
	}
	p.cursor(s, s.saved, 0)
}

// cursor gives the viewer the state c, where top is the row of its origin.
func (p *painter) cursor(s *screen, c cursor, top int) {
	if c.origin {
		p.write("\x1b[?6h")
	}
	if r := s.rows[c.y]; c.wrapNext {
		// Only printing in the last column leaves a wrap pending.
		x := c.x
		if r.at(x).shape() == wideTail {
			x--
		}
		p.moveTo(x, c.y-top)
		p.cells([]cell{r.at(x)})
	} else {
		p.moveTo(c.x, c.y-top)
	}
	p.setPen(c.pen)
	for g, designate := range [...]string{"\x1b(0", "\x1b)0"} {
		if c.graphics[g] {
			p.write(designate)
		}
	}
	if c.shift == 1 {
		p.write("\x0e")
	}
}

func (p *painter) tabs(tabs []bool) {
	if slices.Equal(tabs, extendTabs(nil, len(tabs))) {
		p.write("\x1b[?5W")
		return
	}
	p.write("\x1b[3g")
	for x, stop := range tabs {
		if stop {
			p.moveTo(x, 0)
			p.write("\x1bH")
		}
	}
}

// keyboard builds k on the viewer's empty stack.
func (p *painter) keyboard(k keyboard) {
	if k.stack[0] != 0 {
		p.out = fmt.Appendf(p.out, "\x1b[=%d;1u", k.stack[0])
	}
	for _, flags := range k.stack[1 : k.top+1] {
		p.out = fmt.Appendf(p.out, "\x1b[>%du", flags)
	}
}

// settings sends what differs from the viewer's, or all if those are unknown.
// Synchronized output is left to the caller.
func (p *painter) settings(s settings, viewer *settings) {
	all := viewer == nil
	if all {
		viewer = &s
	}
	for _, m := range &flagModes {
		switch on := s.on(m.flag); {
		case m.flag == modeSynchronized || !all && on == viewer.on(m.flag):
		case m.flag != modeAppKeypad:
			p.out = appendMode(p.out, m.id, on)
		case on: // more terminals know these two than mode 66
			p.write("\x1b=")
		default:
			p.write("\x1b>")
		}
	}
	if all || s.mouse != viewer.mouse {
		p.oneOf(mouseModes[:], s.mouse)
	}
	if all || s.mouseEncoding != viewer.mouseEncoding {
		p.oneOf(mouseEncodings[:], s.mouseEncoding)
	}
	if all || s.otherKeys != viewer.otherKeys {
		if p.write("\x1b[>4m"); s.otherKeys != 0 {
			p.out = fmt.Appendf(p.out, "\x1b[>4;%dm", s.otherKeys)
		}
	}
	if all || s.shape != viewer.shape {
		p.out = append(appendCSI(p.out, s.shape, ' '), 'q')
	}
	if all || s.cursorColor != viewer.cursorColor {
		if p.write("\x1b]112\x1b\\"); s.cursorColor != 0 {
			p.out = fmt.Appendf(p.out, "\x1b]12;#%06x\x1b\\", uint32(s.cursorColor&^colorKind))
		}
	}
	if all || s.title != viewer.title {
		p.out = appendTitle(p.out, s.title)
	}
}

// oneOf resets a group of private modes that exclude each other, and sets chosen.
func (p *painter) oneOf(group []int, chosen int) {
	for _, n := range group {
		p.out = appendMode(p.out, private|n, false)
	}
	if chosen != 0 {
		p.out = appendMode(p.out, private|chosen, true)
	}
}
