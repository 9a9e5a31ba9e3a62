package vt

import "fmt"

// View remembers what one viewer of one Terminal was last sent as row updates.
// The zero value is a viewer that has seen nothing.
type View struct {
	// Cols and Rows, unless 0, are the viewer's own size. A smaller viewer gets
	// the left columns, and the first rows that include the cursor.
	Cols, Rows int

	stamps   []uint64
	cols     int
	alt      bool
	x, y     int
	keyboard int
	settings settings
}

// AppendUpdate appends the bytes that bring v up to date: the rows that changed,
// the cursor, the title and the input modes. It appends nothing if nothing
// changed. Such a viewer needs [Terminal.AppendRedraw] before it can follow the
// program's own output.
func (t *Terminal) AppendUpdate(dst []byte, v *View) []byte {
	cols, rows := crop(t.cols, v.Cols), crop(t.rows, v.Rows)
	top, alt := max(0, t.cur.y+1-rows), t.scr == &t.alt
	p := painter{out: append(dst, beginFrame...), tables: &t.tables, cols: cols}
	empty, known := len(p.out), &v.settings
	if len(v.stamps) != rows || v.cols != cols || v.alt != alt {
		if p.write(toMainScreen); alt {
			p.write("\x1b[?1049h")
		}
		p.write(paintingModes + "\x1b[H\x1b[J")
		*v = View{Cols: v.Cols, Rows: v.Rows, stamps: make([]uint64, rows), cols: cols, alt: alt}
		known = nil
	}
	for y, r := range t.scr.rows[top : top+rows] {
		if r.stamp == 0 {
			t.clock++
			r.stamp = t.clock
		}
		if v.stamps[y] != r.stamp {
			v.stamps[y] = r.stamp
			p.croppedRow(r, y)
		}
	}
	p.setPen(cell{})
	if flags := t.scr.keyboard.flags(); flags != v.keyboard {
		p.out, v.keyboard = fmt.Appendf(p.out, "\x1b[=%d;1u", flags), flags
	}
	shown := t.settings
	shown.modes = shown.modes&^(modeInsert|modeGraphemes) | modeAutowrap
	p.settings(shown, known)
	v.settings = shown
	x, y := min(t.cur.x, cols-1), t.cur.y-top
	if len(p.out) == empty && x == v.x && y == v.y {
		return dst
	}
	v.x, v.y = x, y
	p.moveTo(x, y)
	return append(p.out, endFrame...)
}

func crop(size, limit int) int {
	if limit > 0 {
		return min(size, limit)
	}
	return size
}

func (p *painter) croppedRow(r *row, y int) {
	cells := r.content()
	if len(cells) > p.cols {
		cells = cells[:p.cols-1+min(r.cells[p.cols].width(), 1)] // without half a wide character
	}
	p.moveTo(0, y)
	p.cells(cells)
	p.eraseRest()
}
