package vt

import "unicode/utf8"

const (
	enq = 0x05
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f

	maxParams = 64
	maxParam  = 65535
	// maxCount bounds repeat counts, so that a few bytes cannot ask for much work.
	maxCount = MaxCols
)

type sequenceKind uint8

const (
	kindIgnored sequenceKind = iota // malformed, cancelled, too long, or of no use to us
	kindEscape
	kindCSI
	kindOSC
	kindDCS
)

// sequence is one escape sequence. Only 7-bit introducers and terminators
// count: in UTF-8 output, bytes such as 0x9C are parts of characters.
type sequence struct {
	kind                        sequenceKind
	prefix, intermediate, final byte
	// controls says C0 controls stand inside the sequence. They take effect first.
	controls bool
	count    int
	colons   uint64 // bit i: a colon follows parameter i
	params   [maxParams]uint16
	payload  []byte // of an OSC or DCS
}

// param returns parameter i, or fallback if it is missing or 0.
func (s *sequence) param(i, fallback int) int {
	if i >= s.count || s.params[i] == 0 {
		return fallback
	}
	return int(s.params[i])
}

// command identifies a control function: prefix<<16 | intermediate<<8 | final.
func (s *sequence) command() int { return int(s.prefix)<<16 | int(s.intermediate)<<8 | int(s.final) }

// The parts of a command besides its final byte.
const (
	private = '?' << 16
	greater = '>' << 16
	less    = '<' << 16
	equals  = '=' << 16
	space   = ' ' << 8
	bang    = '!' << 8
	hash    = '#' << 8
	dollar  = '$' << 8
	setG0   = '(' << 8
	setG1   = ')' << 8
)

// scan reads the sequence that starts p with ESC, and returns its length, or 0
// if p ends first.
func (s *sequence) scan(p []byte) int {
	if len(p) < 2 {
		return 0
	}
	s.prefix, s.intermediate, s.controls = 0, 0, false
	var n int
	switch {
	case p[1] == '[':
		n = s.scanCSI(p)
	case startsString(p[1]):
		n = s.scanString(p)
	default:
		n = s.scanEscape(p)
	}
	if n > MaxSequence {
		s.kind, s.controls = kindIgnored, false
	}
	return n
}

func startsString(b byte) bool { return b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X' }

// interrupts reports whether b ends a sequence without being part of it.
func interrupts(b byte) bool { return b == esc || b == can || b == sub || b > del }

func (s *sequence) scanCSI(p []byte) int {
	s.kind, s.colons = kindCSI, 0
	count, value := 0, 0
	for i := 2; i < len(p); i++ {
		b := p[i]
		if b-'0' <= 9 {
			value = min(value*10+int(b-'0'), maxParam)
			continue
		}
		switch {
		case b == ';' || b == ':':
			if count == maxParams-1 {
				s.kind = kindIgnored
				continue
			}
			if b == ':' {
				s.colons |= 1 << count
			}
			s.params[count], value = uint16(value), 0
			count++
		case b >= '@' && b < del:
			s.params[count], s.count, s.final = uint16(value), count+1, b
			if s.colons != 0 && b != 'm' || s.intermediate != 0 && p[i-1] != s.intermediate {
				s.kind = kindIgnored
			}
			return i + 1
		case b >= '<' && b <= '?':
			if s.prefix = b; i != 2 {
				s.kind = kindIgnored
			}
		case interrupts(b):
			s.kind = kindIgnored
			return i
		default:
			s.inner(b)
		}
	}
	return 0
}

func (s *sequence) scanEscape(p []byte) int {
	s.kind = kindEscape
	for i := 1; i < len(p); i++ {
		switch b := p[i]; {
		case b >= '0' && b < del:
			s.final = b
			return i + 1
		case interrupts(b):
			s.kind = kindIgnored
			return i
		default:
			s.inner(b)
		}
	}
	return 0
}

// inner takes a control or an intermediate byte inside a sequence.
func (s *sequence) inner(b byte) {
	switch {
	case b < ' ' || b == del:
		s.controls = true
	case s.intermediate != 0:
		s.kind = kindIgnored
	default:
		s.intermediate = b
	}
}

func endsString(introducer, b byte) bool {
	return b == esc || b == can || b == sub || b == bel && introducer == ']'
}

func (s *sequence) scanString(p []byte) int {
	s.kind = kindIgnored
	i := 2
	for i < len(p) && (p[i] >= ' ' || !endsString(p[1], p[i])) {
		i++
	}
	if i == len(p) || p[i] == esc && i+1 == len(p) {
		return 0
	}
	s.payload, s.final = p[2:i], p[i]
	switch {
	case p[i] == bel:
		i++
	case p[i] == esc && p[i+1] == '\\':
		i += 2
	default:
		return i
	}
	switch p[1] {
	case ']':
		s.kind = kindOSC
	case 'P':
		s.kind = kindDCS
	}
	return i
}

// carry holds a sequence or character that a piece of output cut short.
type carry struct{ held []byte }

// join returns the held bytes followed by p, or nothing while p only lengthens
// a held sequence. That keeps a long one from being scanned again and again.
func (c *carry) join(p []byte) []byte {
	if len(c.held) == 0 {
		return p
	}
	open := c.staysOpen(p)
	c.held = append(c.held, p...)
	if !open {
		return c.held
	}
	if len(c.held) > MaxSequence {
		// Keep only a malformed beginning, which ends where the real one would.
		introducer := c.held[1]
		if introducer != '[' && !startsString(introducer) {
			introducer = '!'
		}
		c.held = []byte{esc, introducer, '!', '!'}
	}
	return nil
}

func (c *carry) staysOpen(p []byte) bool {
	if len(c.held) < 2 || c.held[0] != esc || c.held[len(c.held)-1] == esc {
		return false
	}
	introducer, firstFinal := c.held[1], byte('0')
	if introducer == '[' {
		firstFinal = '@'
	}
	inString := startsString(introducer)
	for _, b := range p {
		if inString && endsString(introducer, b) || !inString && (interrupts(b) || b >= firstFinal && b != del) {
			return false
		}
	}
	return true
}

// hold replaces the held bytes with tail, which may be part of them.
func (c *carry) hold(tail []byte) {
	if cap(c.held) > maxIdleBuffer {
		c.held = nil
	}
	c.held = append(c.held[:0], tail...)
}

// maxIdleBuffer is the largest working buffer kept between writes.
const maxIdleBuffer = 256 << 10

// cutRune returns how many bytes at the end of p begin a character.
func cutRune(p []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(p) && p[len(p)-n] >= utf8.RuneSelf; n++ {
		if !utf8.FullRune(p[len(p)-n:]) {
			return n
		}
	}
	return 0
}
