package vt

import (
	"bytes"
	"strings"
)

// Cell returns the cell at column x of row y, or the zero Cell off the screen.
func (t *Terminal) Cell(x, y int) Cell {
	if x < 0 || y < 0 || x >= t.cols || y >= t.rows {
		return Cell{}
	}
	c := t.scr.rows[y].at(x)
	_, link, _ := strings.Cut(t.links.get(c.link()), ";")
	return Cell{
		Text: string(t.appendText(nil, c)), Width: c.width(),
		Foreground: c.fg(), Background: c.bg(), UnderlineColor: c.underlineColor(),
		Attrs: c.attrs(), Underline: c.underline(), Link: link,
	}
}

// Text returns the screen as plain text, a line for each row, without the
// spaces that end a row or the empty rows and newline that end the screen.
func (t *Terminal) Text() string {
	var text []byte
	for _, r := range t.scr.rows {
		text = append(bytes.TrimRight(t.appendRowText(text, r), " "), '\n')
	}
	return string(bytes.TrimRight(text, "\n"))
}

// Scrollback returns the last n rows above the screen as plain text, oldest
// first. Rows that wrapped are joined into one line.
func (t *Terminal) Scrollback(n int) []string {
	var lines []string
	var text []byte
	endLine := func() {
		lines, text = append(lines, string(bytes.TrimRight(text, " "))), text[:0]
	}
	t.history.each(n, func(r *row, tb *tables) {
		if text = tb.appendRowText(text, r); !r.wrapped {
			endLine()
		}
	})
	if len(text) > 0 {
		endLine()
	}
	return lines
}

func (tb *tables) appendRowText(dst []byte, r *row) []byte {
	for _, c := range r.content() {
		dst = tb.appendText(dst, c)
	}
	return dst
}
