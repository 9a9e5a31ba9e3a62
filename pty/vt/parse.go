package vt

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// Write takes the program's output. It accepts any bytes, cut anywhere, and
// never fails.
func (t *Terminal) Write(p []byte) (int, error) {
	if data := t.carry.join(p); len(data) > 0 {
		t.carry.hold(t.parse(data))
	}
	return len(p), nil
}

// parse applies p, and returns the end of it that is cut short.
func (t *Terminal) parse(p []byte) []byte {
	for len(p) > 0 {
		n := 1
		switch b := p[0]; {
		case b-' ' < del-' ':
			n = printableRun(p)
			t.printASCII(p[:n])
		case b == esc:
			if n = t.seq.scan(p); n == 0 {
				return p
			}
			t.dispatch(p[:n])
		case b < utf8.RuneSelf:
			t.control(b)
		default:
			var r rune
			if r, n = utf8.DecodeRune(p); n == 1 {
				if !utf8.FullRune(p) {
					return p
				}
				// One U+FFFD stands for the whole of a broken character.
				for n < len(p) && !utf8.FullRune(p[:n+1]) {
					n++
				}
			}
			if r >= 0xa0 {
				t.print(r)
			}
		}
		p = p[n:]
	}
	return nil
}

// printableRun returns the length of the printable ASCII that starts p.
func printableRun(p []byte) int {
	const ones = 0x0101010101010101
	n := 0
	for ; n+8 <= len(p); n += 8 {
		// A byte's top bit is set if it is below ' ', or DEL and above. Carries
		// only disturb the bytes after the first such one.
		w := binary.LittleEndian.Uint64(p[n:])
		if stop := (w | (w - ' '*ones) | (w + ones)) & (0x80 * ones); stop != 0 {
			return n + bits.TrailingZeros64(stop)/8
		}
	}
	for n < len(p) && p[n]-' ' < del-' ' {
		n++
	}
	return n
}

func (t *Terminal) dispatch(raw []byte) {
	s := &t.seq
	if s.controls {
		for _, b := range raw {
			t.control(b)
		}
	}
	switch s.kind {
	case kindCSI:
		if s.command() == 'm' {
			t.cur.pen.applySGR(s)
		} else {
			t.controlSequence(s)
		}
	case kindEscape:
		t.escape(s)
	case kindOSC:
		t.operatingSystemCommand(s)
	case kindDCS:
		t.answerDeviceControl(s.payload)
	case kindIgnored:
	}
}

func (t *Terminal) control(b byte) {
	switch b {
	case '\n', '\v', '\f':
		t.index()
		if t.on(modeNewline) {
			t.cur.x = 0
		}
	case '\r':
		t.cur.x, t.cur.wrapNext = 0, false
	case '\b':
		t.moveTo(t.cur.x-1, t.cur.y)
	case '\t':
		t.tab(1, 1)
	case 0x0e:
		t.cur.shift = 1
	case 0x0f:
		t.cur.shift = 0
	case bel:
		if t.opts.Bell != nil {
			t.opts.Bell()
		}
	}
}

func (t *Terminal) escape(s *sequence) {
	switch s.command() {
	case '7':
		t.saveCursor()
	case '8':
		t.restoreCursor()
	case 'D':
		t.index()
	case 'E':
		t.index()
		t.cur.x = 0
	case 'H':
		t.tabs[t.cur.x] = true
	case 'M':
		t.reverseIndex()
	case 'Z':
		t.reply(deviceAttributes)
	case 'c':
		t.reset()
	case '=', '>':
		t.setFlag(modeAppKeypad, s.final == '=')
	case hash | '8':
		t.alignmentTest()
	case setG0 | int(s.final):
		t.cur.graphics[0] = s.final == '0'
	case setG1 | int(s.final):
		t.cur.graphics[1] = s.final == '0'
	}
}

func (t *Terminal) controlSequence(s *sequence) {
	n, x, y := s.param(0, 1), t.cur.x, t.cur.y
	switch s.command() {
	case 'H', 'f':
		t.moveTo(s.param(1, 1)-1, t.originRow()+n-1)
	case 'A':
		t.moveRows(x, -n)
	case 'B', 'e':
		t.moveRows(x, n)
	case 'C', 'a':
		t.moveTo(x+n, y)
	case 'D':
		t.moveTo(x-n, y)
	case 'E':
		t.moveRows(0, n)
	case 'F':
		t.moveRows(0, -n)
	case 'G', '`':
		t.moveTo(n-1, y)
	case 'd':
		t.moveTo(x, t.originRow()+n-1)
	case 'I':
		t.tab(n, 1)
	case 'Z':
		t.tab(n, -1)
	case 'J', private | 'J':
		t.eraseDisplay(s.param(0, 0))
	case 'K', private | 'K':
		t.eraseLine(s.param(0, 0))
	case 'X':
		t.eraseCells(x, x+n)
	case '@':
		t.row().insert(x, n, t.cols, t.cur.pen.blank())
		t.cur.wrapNext = false
	case 'P':
		t.row().remove(x, n, t.cols, t.cur.pen.blank())
		t.cur.wrapNext = false
	case 'L', 'M':
		t.editRows(s.final == 'L', n)
	case 'S':
		t.scrollUp(n)
	case 'T':
		if s.count == 1 { // with more, it is xterm's highlight tracking
			t.insertRows(t.top, t.bottom, n)
		}
	case 'b':
		t.repeat(n)
	case 'r':
		t.setMargins(n-1, s.param(1, t.rows)-1)
	case 's':
		t.saveCursor()
	case 'u':
		t.restoreCursor()
	default:
		t.configure(s)
	}
}

// editRows is IL and DL, which work only inside the scroll region.
func (t *Terminal) editRows(insert bool, n int) {
	y := t.cur.y
	if y < t.top || y > t.bottom {
		return
	}
	if insert {
		t.insertRows(y, t.bottom, n)
	} else {
		t.removeRows(y, t.bottom, n)
	}
	t.moveTo(0, y)
}
