package vt

import "slices"

// maxPulledRows bounds how much of one long line a resize takes back out of
// the scrollback, so that its cost follows the screen's size.
const maxPulledRows = 2 * MaxRows

// Resize changes the size, clamped as in New. The main screen's lines are
// wrapped anew. The alternate screen is cropped, as its program will repaint.
func (t *Terminal) Resize(cols, rows int) {
	cols, rows = clampSize(cols, rows)
	if cols == t.cols && rows == t.rows {
		return
	}
	t.sweepTables()
	t.cols, t.rows = cols, rows
	t.top, t.bottom = 0, rows-1
	t.tabs = extendTabs(t.tabs, cols)
	if t.scr == &t.alt {
		t.reflow(&t.main.saved)
		t.cropAlt()
	} else {
		t.reflow(&t.cur)
	}
	t.confine(&t.scr.saved)
}

func (t *Terminal) confine(c *cursor) {
	c.wrapNext = c.wrapNext && c.x == t.cols-1
	c.x, c.y = min(c.x, t.cols-1), min(c.y, t.rows-1)
}

func (t *Terminal) cropAlt() {
	above := max(0, t.cur.y+1-t.rows)
	t.alt.rows = fitRows(t.alt.rows[above:], t.rows)
	for _, r := range t.alt.rows {
		r.split(t.cols)
		*r = row{cells: r.cells[:min(len(r.cells), t.cols)]}
	}
	t.cur.y -= above
	t.confine(&t.cur)
}

// fitRows returns exactly n rows: the first of rows, and then blank ones.
func fitRows(rows []*row, n int) []*row {
	fitted := slices.Concat(rows[:min(len(rows), n)], newRows(max(0, n-len(rows))))
	fitted[n-1].wrapped = false
	return fitted
}

// reflow fits the main screen to the new size, keeping c on its character. A
// screen that was full stays full, with lines from the scrollback.
func (t *Terminal) reflow(c *cursor) {
	rows := t.main.rows
	for len(rows) > c.y+1 && len(rows[len(rows)-1].content()) == 0 {
		rows = rows[:len(rows)-1]
	}
	wasFull := len(rows) == len(t.main.rows)
	start := t.pullWrapped(nil)
	c.y += len(start)
	rows = rewrap(append(start, rows...), t.cols, c)
	for wasFull && len(rows) < t.rows && t.history.lines > 0 {
		line := rewrap(t.pullWrapped([]*row{t.history.pop(&t.tables)}), t.cols, &cursor{y: -1})
		c.y += len(line)
		rows = append(line, rows...)
	}
	above := clamp(len(rows)-t.rows, 0, c.y)
	for _, r := range rows[:above] {
		t.history.push(r, &t.tables)
	}
	c.y -= above
	t.main.rows = fitRows(rows[above:], t.rows)
}

// pullWrapped takes from the scrollback the rows that run on into line.
func (t *Terminal) pullWrapped(line []*row) []*row {
	for t.history.continues() && len(line) < maxPulledRows {
		line = append(line, t.history.pop(&t.tables))
	}
	slices.Reverse(line)
	return line
}

// rewrap lays the lines in rows out at cols, and moves c along with them.
func rewrap(rows []*row, cols int, c *cursor) []*row {
	var out []*row
	var line []cell
	cursorRow, offset := c.y, -1
	for y, r := range rows {
		if y == cursorRow {
			if offset = len(line) + c.x; c.wrapNext {
				offset++
			}
		}
		if line = append(line, r.content()...); r.wrapped && y < len(rows)-1 {
			continue
		}
		out = wrapLine(out, line, cols, offset, c)
		line, offset = line[:0], -1
	}
	return out
}

// wrapLine appends the rows of one line. Unless offset is negative, it puts c
// at that place in the line.
func wrapLine(out []*row, line []cell, cols, offset int, c *cursor) []*row {
	textEnd := len(line)
	for textEnd > 0 && line[textEnd-1].glyph&contentMask == 0 {
		textEnd--
	}
	for start := 0; ; {
		end := min(start+cols, len(line))
		r := &row{cells: slices.Clone(line[start:end])}
		if end < len(line) && line[end].shape() == wideTail {
			r.cells[cols-1] = cell{glyph: widePad}
			if end--; cols == 1 { // it fits nowhere
				end += 2
			}
		}
		r.wrapped = end < textEnd
		if x := offset - start; x >= 0 && (offset < end || !r.wrapped) {
			c.x, c.y, c.wrapNext = min(x, cols-1), len(out), x == cols && offset == textEnd
		}
		if out = append(out, r); !r.wrapped {
			return out
		}
		start = end
	}
}
