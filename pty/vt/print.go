package vt

import (
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/clipperhouse/uax29/v2/graphemes"
)

// maxCluster bounds one cell's text in bytes. The longest emoji takes 35.
const maxCluster = 64

// lineDrawing is the DEC special graphics set, from '_' to '~'.
var lineDrawing = [...]rune{
	' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼',
	'⎺', '⎻', '─', '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
}

// runeWidth returns the columns that a printable code point takes alone.
func runeWidth(r rune) int {
	switch {
	case r < 0x300, r >= 0x2500 && r < 0x25fd: // Latin; box drawing and blocks
		return 1
	case r >= 0x4e00 && r < 0xa000, r >= 0xac00 && r <= 0xd7a3, r >= 0x3041 && r <= 0x3096: // Han, Hangul, kana
		return 2
	case r >= 0x1160 && r < 0x1200, r >= 0xd7b0 && r < 0xd800: // the vowels and finals of decomposed Hangul
		return 0
	}
	width := displaywidth.Rune(r)
	if width == 0 && unicode.Is(unicode.Prepended_Concatenation_Mark, r) {
		return 1
	}
	return width
}

// printASCII prints a run of printable ASCII.
func (t *Terminal) printASCII(s []byte) {
	if t.cur.graphics[t.cur.shift&1] || t.on(modeInsert) {
		for _, b := range s {
			r := rune(b)
			if b >= '_' && t.cur.graphics[t.cur.shift&1] {
				r = lineDrawing[b-'_']
			}
			t.print(r)
		}
		return
	}
	t.last = rune(s[len(s)-1])
	for len(s) > 0 {
		if t.cur.wrapNext {
			t.wrap()
		}
		n := min(len(s), t.cols-t.cur.x)
		cells, pen := t.row().span(t.cur.x, t.cur.x+n, t.cols), t.cur.pen
		for i, b := range s[:len(cells)] {
			cells[i] = pen.with(uint64(b))
		}
		t.advance(n)
		s = s[n:]
	}
}

func (t *Terminal) print(r rune) {
	width := runeWidth(r)
	if (width == 0 || t.on(modeGraphemes) && t.mayJoin(r)) && t.join(r, width) {
		return
	}
	t.last = r
	t.put(t.cur.pen.with(uint64(r)), width)
}

// mayJoin rules out, cheaply, most characters that take columns of their own:
// only spacing marks, flag halves and skin tones extend a single code point, and
// only symbols and Indic letters follow a joiner.
func (t *Terminal) mayJoin(r rune) bool {
	switch {
	case r < 0xa9, r >= 0x2500 && r < 0x25a0, r >= 0x3300 && r < 0xa800, r >= 0xac00 && r < 0xff9e:
		return false
	case r < 0x900, r >= 0x2000 && r < 0x3300, r >= 0x1f400:
		x := t.previous()
		return x >= 0 && t.row().at(x).glyph&clusterFlag != 0
	}
	return true
}

// put writes c at the cursor, wrapping first if it does not fit.
func (t *Terminal) put(c cell, width int) {
	if t.cur.wrapNext {
		t.wrap()
	}
	if t.cur.x+width > t.cols {
		if !t.on(modeAutowrap) || width > t.cols {
			return
		}
		t.row().span(t.cur.x, t.cols, t.cols)[0] = cell{glyph: widePad}
		t.wrap()
	}
	if t.on(modeInsert) {
		t.row().insert(t.cur.x, width, t.cols, cell{})
	}
	cells := t.row().span(t.cur.x, t.cur.x+width, t.cols)
	if width == 2 {
		cells[0], cells[1] = c.with(wideHead), c.pen().with(wideTail)
	} else {
		cells[0] = c
	}
	t.advance(width)
}

func (t *Terminal) advance(n int) {
	if t.cur.x += n; t.cur.x >= t.cols {
		t.cur.x, t.cur.wrapNext = t.cols-1, true
	}
}

func (t *Terminal) wrap() {
	t.cur.wrapNext = false
	if !t.on(modeAutowrap) {
		return
	}
	// Below the scroll region, the last row is overwritten in place.
	t.row().wrapped = t.cur.y < t.rows-1 || t.cur.y == t.bottom
	t.cur.x = 0
	t.index()
}

// previous returns the column of the character before the cursor, or -1.
func (t *Terminal) previous() int {
	x := t.cur.x
	if !t.cur.wrapNext {
		x--
	}
	if x > 0 && t.row().at(x).shape() == wideTail {
		x--
	}
	return x
}

// join adds r to the character before the cursor if it belongs there, and
// reports whether r is dealt with. It reads only the screen, so a character may
// arrive in any number of writes.
func (t *Terminal) join(r rune, width int) bool {
	x, line := t.previous(), t.row()
	if x < 0 {
		return width == 0
	}
	base := line.at(x)
	text := utf8.AppendRune(t.appendText(t.scratch[:0], base), r)
	t.scratch = text
	if width > 0 && (!oneGrapheme(text) || isSkinTone(r) && !isEmoji(text)) {
		return false
	}
	// As in libghostty, a cluster is wide once a second part takes room, or
	// once it asks to be shown as an emoji.
	widens := base.width() == 1 && t.on(modeGraphemes) &&
		(width > 0 || r == emojiSelector && base.glyph&clusterFlag == 0 && isEmoji(text))
	if len(text) > maxCluster || widens && x+1 == t.cols && (!t.on(modeAutowrap) || t.cols == 1) {
		return true
	}
	t.sweepTables()
	n := t.clusters.add(text, runeMask)
	if n == 0 {
		return true
	}
	joined := base.pen().with(clusterFlag | uint64(n))
	switch {
	case base.width() == 2:
		line.cells[x], line.stamp = joined.with(wideHead), 0
	case widens:
		t.moveTo(x, t.cur.y)
		if t.on(modeInsert) {
			line.remove(x, 1, t.cols, cell{})
		}
		t.put(joined, 2)
	default:
		line.span(x, x+1, t.cols)[0] = joined
	}
	return true
}

const emojiSelector = 0xfe0f

func isSkinTone(r rune) bool { return r >= 0x1f3fb && r <= 0x1f3ff }

// isEmoji reports whether text starts with a keycap's base or a pictograph,
// which is what a joiner ties to another pictograph.
func isEmoji(text []byte) bool {
	r, n := utf8.DecodeRune(text)
	if r < utf8.RuneSelf {
		return r == '#' || r == '*' || r >= '0' && r <= '9'
	}
	var probe [16]byte
	return oneGrapheme(append(append(probe[:0], text[:n]...), "\u200d😀"...))
}

func oneGrapheme(text []byte) bool {
	g := graphemes.FromBytes(text)
	return g.Next() && g.End() == len(text)
}

// repeat is REP.
func (t *Terminal) repeat(n int) {
	if t.last == 0 {
		return
	}
	for range min(n, maxCount) {
		t.print(t.last)
	}
}
