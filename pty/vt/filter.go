package vt

import (
	"bytes"
	"strconv"
)

// Filter passes on the part of a program's output that viewers may see: text,
// and the sequences that a Terminal applies itself. So no query, known or not,
// reaches a viewer, and nothing changes a viewer that a redraw would not
// restore or [Leave] undo. The zero value is ready.
type Filter struct {
	carry carry
	seq   sequence
	out   []byte
	// tail is the cut-off end of the last piece, inside carry's buffer, which
	// can be reused only once the caller is done with that piece.
	tail []byte
}

// Sync makes f continue from where t is, after output that only t was given.
func (f *Filter) Sync(t *Terminal) {
	f.tail = nil
	f.carry.hold(t.carry.held)
}

// Pass returns what viewers get of p. It ends between sequences and between
// characters, may share memory with p, and is valid until the next call.
func (f *Filter) Pass(p []byte) []byte {
	if f.tail != nil {
		f.carry.hold(f.tail)
		f.tail = nil
	}
	joined := len(f.carry.held) > 0
	data := f.carry.join(p)
	if len(data) == 0 {
		return nil
	}
	if cap(f.out) > maxIdleBuffer {
		f.out = nil
	}
	visible, end := f.sift(data)
	if joined {
		f.tail = data[end:]
	} else {
		f.carry.hold(data[end:])
	}
	return blankControls(visible, &f.out)
}

// sift returns what is visible of p[:end], where the rest is cut short.
func (f *Filter) sift(p []byte) (visible []byte, end int) {
	out, copied := f.out[:0], 0
	for {
		if end = nextEscape(p, end); end == len(p) {
			end -= cutRune(p)
			break
		}
		if n := harmless(p[end:]); n > 0 {
			end += n
			continue
		}
		n := f.seq.scan(p[end:])
		if n == 0 {
			break
		}
		if f.seq.controls || !f.seq.visible() {
			out = f.seq.appendSubstitute(appendWhole(out, p[copied:end]), p[end:end+n])
			copied = end + n
		}
		end += n
	}
	if copied == 0 && cutRune(p[:end]) == 0 {
		return p[:end], end
	}
	f.out = appendWhole(out, p[copied:end])
	return f.out, end
}

// appendWhole appends text, and a NUL if it ends in a broken character, which
// could otherwise join with what comes after a hidden sequence.
func appendWhole(dst, text []byte) []byte {
	if dst = append(dst, text...); cutRune(text) > 0 {
		return append(dst, 0)
	}
	return dst
}

func nextEscape(p []byte, from int) int {
	// In dense output the next one is nearer than a call is worth.
	for near := min(from+4, len(p)); from < near; from++ {
		if p[from] == esc {
			return from
		}
	}
	if i := bytes.IndexByte(p[from:], esc); i >= 0 {
		return from + i
	}
	return len(p)
}

// harmless returns the length of the sequence that starts p if it is a plain
// colour, move or erase, which is nearly all of them, and otherwise 0.
func harmless(p []byte) int {
	if len(p) < 3 || p[1] != '[' {
		return 0
	}
	for i, b := range p[2:min(len(p), maxParams)] {
		if b-'0' <= 9 || b == ';' {
			continue
		}
		if b == 'm' || b-'A' <= 'H'-'A' || b == 'K' {
			return i + 3
		}
		break
	}
	return 0
}

// blankControls turns ENQ, which asks for an answerback, and the C1 controls,
// with which some terminals start a query, into NULs. It copies p to buf first.
func blankControls(p []byte, buf *[]byte) []byte {
	copied := false
	blank := func(i, n int) {
		if !copied {
			*buf = append((*buf)[:0], p...)
			p, copied = *buf, true
		}
		clear(p[i : i+n])
	}
	for _, first := range [...]byte{enq, 0xc2} {
		for i := 0; ; i++ {
			n := bytes.IndexByte(p[i:], first)
			if n < 0 {
				break
			}
			if i += n; first == enq {
				blank(i, 1)
			} else if i+1 < len(p) && p[i+1]-0x80 < 0x20 {
				blank(i, 2)
			}
		}
	}
	return p
}

// visible reports whether viewers may have the sequence as it is.
func (s *sequence) visible() bool {
	switch s.kind {
	case kindCSI:
		return s.visibleCSI()
	case kindOSC:
		return visibleOSC(s.payload)
	case kindEscape:
		switch s.command() {
		case '7', '8', 'D', 'E', 'H', 'M', '=', '>', hash | '8', setG0 | '0', setG0 | 'B', setG1 | '0', setG1 | 'B':
			return true
		}
	case kindIgnored, kindDCS:
	}
	return false
}

func (s *sequence) counted() bool {
	switch s.command() {
	case '@', 'I', 'L', 'M', 'P', 'S', 'X', 'Z', 'b':
		return true
	}
	return s.command() == 'T' && s.count == 1
}

func (s *sequence) setsModes() bool {
	c := s.command()
	return c == 'h' || c == 'l' || c == private|'h' || c == private|'l'
}

func (s *sequence) visibleCSI() bool {
	n := s.param(0, 0)
	switch s.command() {
	case 'm', 'A', 'B', 'C', 'D', 'E', 'F', 'G', 'H', 'J', 'K', '`', 'a', 'd', 'e', 'f', 'g', 'r', 's', 'u',
		private | 'J', private | 'K', bang | 'p', space | 'q', greater | 'u', less | 'u', equals | 'u':
		return true
	case greater | 'm', greater | 'n':
		return n == 4 || n == 0 && s.count == 1 && s.final == 'm'
	case private | 'W':
		return n == 5
	case 't':
		return n == 22 || n == 23
	}
	if !s.setsModes() {
		return s.counted() && n >= 1 && n <= maxCount // terminals disagree on 0
	}
	for i := range s.count {
		if kind, _ := classifyMode(s.modeID(i)); kind == unknownMode {
			return false
		}
	}
	return true
}

func visibleOSC(payload []byte) bool {
	if !isPlain(payload) {
		return false
	}
	switch number, args := splitOSC(payload); number {
	case 0, 2:
		return len(args) <= maxTitle
	case 8:
		return opensLink(args) || string(args) == ";"
	case 12:
		return parseColor(string(args)) != 0
	case 112:
		return true
	case 52:
		return clipboardText(args) != nil
	case 9, 777:
		_, _, ok := notification(number, string(args))
		return ok
	}
	return false
}

// appendSubstitute appends what viewers get in place of raw: a safe form of it
// with the same effect on the screen, which is often nothing.
func (s *sequence) appendSubstitute(dst, raw []byte) []byte {
	if s.controls {
		dst = appendBytes(dst, raw[1:], func(b byte) bool { return b < ' ' })
		if s.visible() {
			return appendBytes(append(dst, esc), raw, func(b byte) bool { return b >= ' ' && b != del })
		}
	}
	switch {
	case s.kind == kindCSI && s.counted():
		dst = appendCSI(dst, min(s.param(0, 1), maxCount), s.final)
	case s.kind == kindCSI && s.setsModes():
		for i := range s.count {
			if kind, _ := classifyMode(s.modeID(i)); kind != unknownMode {
				dst = appendMode(dst, s.modeID(i), s.final == 'h')
			}
		}
	case s.kind == kindEscape && s.command() == 'c':
		dst = append(dst, "\x1bc\x1b[?2027h"...) // the viewer's default may be off
	case s.kind == kindEscape && (s.intermediate == '(' || s.intermediate == ')'):
		dst = append(dst, esc, s.intermediate, 'B')
	case s.kind == kindOSC:
		switch number, args := splitOSC(s.payload); number {
		case 0, 2:
			dst = appendTitle(dst, cleanTitle(args))
		case 8:
			dst = appendLink(dst, "")
		}
	}
	return dst
}

func appendBytes(dst, p []byte, keep func(byte) bool) []byte {
	for _, b := range p {
		if keep(b) {
			dst = append(dst, b)
		}
	}
	return dst
}

func appendCSI(dst []byte, n int, final byte) []byte {
	return append(strconv.AppendInt(append(dst, esc, '['), int64(n), 10), final)
}
