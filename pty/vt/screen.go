package vt

import "slices"

// screen is what the main and the alternate screen each have to themselves.
type screen struct {
	rows     []*row
	saved    cursor
	keyboard keyboard
}

// cursor is all that DECSC saves.
type cursor struct {
	x, y int
	pen  cell
	// wrapNext says a character was just put in the last column. As in xterm,
	// the cursor stays on it and only the next character wraps.
	wrapNext bool
	origin   bool
	graphics [2]bool // whether G0 and G1 are the DEC line-drawing set
	shift    uint8   // which of them is in use
}

func (t *Terminal) row() *row { return t.scr.rows[t.cur.y] }

// moveTo puts the cursor at a place counted from the screen's corner.
func (t *Terminal) moveTo(x, y int) {
	top, bottom := 0, t.rows-1
	if t.cur.origin {
		top, bottom = t.top, t.bottom
	}
	t.cur.x, t.cur.y, t.cur.wrapNext = clamp(x, 0, t.cols-1), clamp(y, top, bottom), false
}

// originRow is the row that the program calls the first.
func (t *Terminal) originRow() int {
	if t.cur.origin {
		return t.top
	}
	return 0
}

// moveRows moves down or up by n, stopping at a margin in the way.
func (t *Terminal) moveRows(x, n int) {
	y := t.cur.y + n
	if t.cur.y >= t.top {
		y = max(y, t.top)
	}
	if t.cur.y <= t.bottom {
		y = min(y, t.bottom)
	}
	t.moveTo(x, y)
}

func (t *Terminal) index() {
	t.cur.wrapNext = false
	if t.cur.y == t.bottom {
		t.scrollUp(1)
	} else if t.cur.y < t.rows-1 {
		t.cur.y++
	}
}

func (t *Terminal) reverseIndex() {
	if t.cur.y == t.top {
		t.insertRows(t.top, t.bottom, 1)
	}
	t.moveRows(t.cur.x, -1)
}

// scrollUp scrolls the region. As in tmux, rows that leave any region of the
// main screen are kept: inline TUIs print their history that way.
func (t *Terminal) scrollUp(n int) {
	n = min(n, t.bottom-t.top+1)
	if t.scr == &t.main {
		for _, r := range t.main.rows[t.top : t.top+n] {
			t.history.push(r, &t.tables)
		}
	}
	t.removeRows(t.top, t.bottom, n)
}

// removeRows closes up n rows at top and adds blank ones at bottom.
func (t *Terminal) removeRows(top, bottom, n int) {
	rows := t.scr.rows[top : bottom+1]
	n = min(n, len(rows))
	rotate(rows, n)
	t.eraseRows(rows[len(rows)-n:])
	t.endLine(top - 1)
}

// insertRows opens n blank rows at top, pushing rows out at bottom.
func (t *Terminal) insertRows(top, bottom, n int) {
	rows := t.scr.rows[top : bottom+1]
	n = min(n, len(rows))
	rotate(rows, len(rows)-n)
	t.eraseRows(rows[:n])
	t.endLine(top - 1)
	t.endLine(bottom)
}

// endLine notes that the row below y no longer continues it.
func (t *Terminal) endLine(y int) {
	if y >= 0 {
		t.scr.rows[y].wrapped = false
	}
}

// rotate moves the first n rows to the end.
func rotate(rows []*row, n int) {
	if n == 1 {
		first := rows[0]
		copy(rows, rows[1:])
		rows[len(rows)-1] = first
		return
	}
	slices.Reverse(rows[:n])
	slices.Reverse(rows[n:])
	slices.Reverse(rows)
}

func (t *Terminal) eraseRows(rows []*row) {
	for _, r := range rows {
		r.erase(0, t.cols, t.cols, t.cur.pen.blank())
	}
}

func (t *Terminal) eraseCells(from, to int) {
	t.row().erase(from, min(to, t.cols), t.cols, t.cur.pen.blank())
	t.cur.wrapNext = false
}

func (t *Terminal) eraseLine(part int) {
	switch part {
	case 0:
		t.eraseCells(t.cur.x, t.cols)
	case 1:
		t.eraseCells(0, t.cur.x+1)
	case 2:
		t.eraseCells(0, t.cols)
	}
}

func (t *Terminal) eraseDisplay(part int) {
	t.eraseLine(part)
	if part == 0 || part == 2 {
		t.eraseRows(t.scr.rows[t.cur.y+1:])
	}
	if part == 1 || part == 2 {
		t.eraseRows(t.scr.rows[:t.cur.y])
	}
	if part == 3 {
		t.history = history{limit: t.history.limit}
	} else if t.scr == &t.main && len(t.main.rows[0].cells) == 0 {
		t.history.endLine()
	}
}

func (t *Terminal) setMargins(top, bottom int) {
	bottom = min(bottom, t.rows-1)
	if top < bottom {
		t.top, t.bottom = top, bottom
		t.moveTo(0, 0)
	}
}

// alignmentTest is DECALN.
func (t *Terminal) alignmentTest() {
	t.top, t.bottom = 0, t.rows-1
	for _, r := range t.scr.rows {
		r.erase(0, t.cols, t.cols, cell{glyph: 'E'})
	}
	t.moveTo(0, 0)
}

func (t *Terminal) saveCursor() {
	t.scr.saved = t.cur
	t.scr.saved.pen.setLink(0)
}

func (t *Terminal) restoreCursor() {
	saved := t.scr.saved
	saved.pen.setLink(t.cur.pen.link())
	t.cur = saved
	t.moveTo(saved.x, saved.y)
	t.cur.wrapNext = saved.wrapNext
}

// useAlt switches screens. As in tmux, the alternate one always starts blank.
func (t *Terminal) useAlt(on bool) {
	switch {
	case !on:
		t.scr, t.alt.rows = &t.main, nil
	case t.scr != &t.alt:
		t.scr, t.alt.rows, t.alt.saved = &t.alt, newRows(t.rows), cursor{}
	}
}

// extendTabs cuts tabs to cols, or adds the usual stops up to it.
func extendTabs(tabs []bool, cols int) []bool {
	for x := len(tabs); x < cols; x++ {
		tabs = append(tabs, x > 0 && x%8 == 0)
	}
	return tabs[:cols]
}

// tab moves n stops in the direction step, which is 1 or -1.
func (t *Terminal) tab(n, step int) {
	x := t.cur.x
	for n > 0 && x+step >= 0 && x+step < t.cols {
		if x += step; t.tabs[x] {
			n--
		}
	}
	if x != t.cur.x {
		t.moveTo(x, t.cur.y)
	}
}
