package vt

// row is one line of a screen.
type row struct {
	// cells stops where the rest is blank, so clearing a row costs nothing.
	cells []cell
	// stamp names this content for a View. Every change sets it to 0.
	stamp uint64
	// wrapped says the text goes on in the next row.
	wrapped bool
}

func newRows(n int) []*row {
	backing, rows := make([]row, n), make([]*row, n)
	for i := range rows {
		rows[i] = &backing[i]
	}
	return rows
}

func (r *row) at(x int) cell {
	if x < len(r.cells) {
		return r.cells[x]
	}
	return cell{}
}

// span returns the cells from..to, all of which the caller must overwrite.
func (r *row) span(from, to, cols int) []cell {
	r.stamp = 0
	n := len(r.cells)
	if from < n {
		r.split(from)
		if to <= n {
			r.split(to)
			return r.cells[from:to]
		}
	}
	if to > cap(r.cells) {
		r.cells = append(make([]cell, 0, cols), r.cells...)
	}
	r.cells = r.cells[:to]
	if n < from {
		clear(r.cells[n:from])
	}
	return r.cells[from:]
}

// split blanks a wide character that lies across the left edge of column x.
func (r *row) split(x int) {
	if x < len(r.cells) && r.cells[x].glyph&shapeMask == wideTail {
		r.cells[x-1], r.cells[x] = cell{}, cell{}
	}
}

// erase fills from..to with blank. Reaching the right edge ends the line.
func (r *row) erase(from, to, cols int, blank cell) {
	if to == cols {
		r.wrapped = false
	}
	if blank == (cell{}) && to >= len(r.cells) {
		if from < len(r.cells) {
			r.split(from)
			r.cells, r.stamp = r.cells[:from], 0
		}
		return
	}
	cells := r.span(from, to, cols)
	for i := range cells {
		cells[i] = blank
	}
}

// widen makes cells hold every column.
func (r *row) widen(cols int) {
	clear(r.span(len(r.cells), cols, cols))
}

// insert opens n blanks at x, pushing cells off the right edge.
func (r *row) insert(x, n, cols int, blank cell) {
	n = min(n, cols-x)
	r.widen(cols)
	r.split(x)
	r.split(cols - n)
	copy(r.cells[x+n:], r.cells[x:])
	for i := range n {
		r.cells[x+i] = blank
	}
}

// remove closes up n cells at x, and ends the line.
func (r *row) remove(x, n, cols int, blank cell) {
	n = min(n, cols-x)
	r.widen(cols)
	r.split(x)
	r.split(x + n)
	copy(r.cells[x:], r.cells[x+n:])
	clear(r.cells[cols-n:])
	r.erase(cols-n, cols, cols, blank)
}

// content returns the cells that belong to the line's text: without the pad of
// a wrapped row, or the blanks that end any other.
func (r *row) content() []cell {
	n := len(r.cells)
	if r.wrapped {
		if n > 0 && r.cells[n-1].shape() == widePad {
			n--
		}
		return r.cells[:n]
	}
	for n > 0 && r.cells[n-1] == (cell{}) {
		n--
	}
	return r.cells[:n]
}
