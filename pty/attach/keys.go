package attach

import "bytes"

// Key is one thing a person did, whichever way the terminal encodes it.
type Key struct {
	// Code is the character, Enter ('\r'), Escape, Backspace, Paste or Other.
	// A control character is its letter or sign with Ctrl.
	Code             rune
	Shift, Alt, Ctrl bool
}

// Key codes that are not printable characters.
const (
	Escape    rune = 0x1b
	Backspace rune = 0x7f // also Delete
	Paste     rune = -1   // some or all of a bracketed paste
	Other     rune = -2   // arrows, function keys, clicks
)

// DetachKey is Ctrl-].
var DetachKey = Key{Code: ']', Ctrl: true}

const (
	pasteEnd = "\x1b[201~"
	maxKey   = 64
)

// KeyScanner finds the keystrokes in a terminal's input, in the legacy,
// modifyOtherKeys and kitty encodings. It passes over what a terminal sends by
// itself or in passing: focus, key releases, mouse motion, the wheel, reports.
type KeyScanner struct {
	pasting bool
	matched int    // bytes of pasteEnd seen
	inCSI   bool   // a control sequence is open
	params  []byte // its bytes so far
	skip    int    // bytes left of a legacy mouse report
}

// Scan calls found with each keystroke that ends in p and where in p it starts.
// An ESC that ends p is the Escape key.
func (s *KeyScanner) Scan(p []byte, found func(key Key, at int)) {
	start := 0
	for i := 0; i < len(p); i++ {
		c := p[i]
		switch {
		case s.pasting:
			found(Key{Code: Paste}, i)
			i += s.skipPaste(p[i:]) - 1
		case s.skip > 0:
			if s.skip--; s.skip == 2 && isClick(int(c)-32) {
				found(Key{Code: Other}, start)
			}
		case s.inCSI && c >= 0x20 && c < 0x40 && len(s.params) < maxKey:
			s.params = append(s.params, c)
		case s.inCSI && c >= 0x40:
			s.inCSI = false
			if key, ok := s.sequence(c); ok {
				found(key, start)
			}
		case c == 0x1b && i+1 < len(p) && p[i+1] == '[':
			s.inCSI, s.params, start = true, s.params[:0], i
			i++
		case c == 0x1b && i+2 < len(p) && p[i+1] == 'O':
			found(Key{Code: Other}, i)
			i += 2
		case c == 0x1b && i+1 < len(p) && p[i+1] != 0x1b:
			key := plainKey(p[i+1])
			key.Alt = true
			found(key, i)
			i++
		default:
			s.inCSI = false
			found(plainKey(c), i)
		}
	}
}

// skipPaste returns how much of p belongs to the open paste.
func (s *KeyScanner) skipPaste(p []byte) int {
	for i, c := range p {
		switch c {
		case pasteEnd[s.matched]:
			s.matched++
		case 0x1b:
			s.matched = 1
		default:
			s.matched = 0
		}
		if s.matched == len(pasteEnd) {
			s.pasting, s.matched = false, 0
			return i + 1
		}
	}
	return len(p)
}

func plainKey(c byte) Key {
	switch {
	case c == '\r' || c == '\t' || c == 0x1b || c >= 0x20:
		return Key{Code: rune(c)}
	case c >= 1 && c <= 26:
		return Key{Code: rune(c) + 0x60, Ctrl: true}
	}
	return Key{Code: rune(c) + 0x40, Ctrl: true}
}

// sequence reads the control sequence that final closes.
func (s *KeyScanner) sequence(final byte) (Key, bool) {
	other := Key{Code: Other}
	if params, ok := bytes.CutPrefix(s.params, []byte("<")); ok {
		return other, final == 'M' && isClick(param(params, 0, 0))
	}
	const release = 3
	if bytes.HasPrefix(s.params, []byte("?")) || param(s.params, 1, 1) == release {
		return other, false
	}
	code := param(s.params, 0, 0)
	switch {
	case final == 'M' && len(s.params) == 0:
		s.skip = 3
		return other, false
	case final == 'I', final == 'O', final == 't':
		return other, false
	case final == 'u':
		return encodedKey(code, param(s.params, 1, 0))
	case final == '~' && code == 27:
		return encodedKey(param(s.params, 2, 0), param(s.params, 1, 0))
	case final == '~' && code == 3:
		return Key{Code: Backspace}, true
	case final == '~' && code == 200:
		s.pasting = true
		return Key{Code: Paste}, true
	}
	return other, true
}

// The private-use codes of the kitty keyboard protocol.
const (
	kittyFirst, kittyLast                 = 57344, 63743
	kittyKeypadEnter                      = 57414
	kittyFirstModifier, kittyLastModifier = 57441, 57454
)

func encodedKey(code, modifiers int) (Key, bool) {
	bits := max(modifiers-1, 0)
	key := Key{Code: rune(code), Shift: bits&1 != 0, Alt: bits&2 != 0, Ctrl: bits&4 != 0}
	if code == kittyKeypadEnter {
		key.Code = '\r'
	} else if code >= kittyFirst && code <= kittyLast {
		key.Code = Other
	}
	return key, code < kittyFirstModifier || code > kittyLastModifier
}

func isClick(button int) bool {
	const motionOrWheel, released = 32 | 64, 3
	return button&motionOrWheel == 0 && button&3 != released
}

// param returns part sub of parameter n, or 0.
func param(params []byte, n, sub int) int {
	value, atN, atSub := 0, 0, 0
	for _, c := range params {
		switch {
		case c == ';':
			atN, atSub = atN+1, 0
		case c == ':':
			atSub++
		case atN == n && atSub == sub && c >= '0' && c <= '9':
			value = min(value*10+int(c-'0'), 1<<21)
		}
	}
	return value
}
