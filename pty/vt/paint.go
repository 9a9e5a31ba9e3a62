package vt

import (
	"strconv"
	"unicode/utf8"
)

// painter writes cells for a viewer that has autowrap on; insert, origin and
// grapheme mode off; and the ASCII character set.
type painter struct {
	out    []byte
	tables *tables
	cols   int
	pen    cell // the viewer's
	x      int  // the viewer's column; cols when the next character wraps
}

func (p *painter) write(s string) { p.out = append(p.out, s...) }

func (p *painter) moveTo(x, y int) {
	p.out = appendCSI(p.out, y+1, ';')
	p.out = append(strconv.AppendInt(p.out, int64(x+1), 10), 'H')
	p.x = x
}

func (p *painter) setPen(pen cell) {
	p.out = appendSGR(p.out, p.pen, pen)
	if pen.link() != p.pen.link() {
		p.out = appendLink(p.out, p.tables.links.get(pen.link()))
	}
	p.pen = pen
}

func (p *painter) cells(cells []cell) {
	for _, c := range cells {
		width := c.width()
		if width == 0 || width > p.cols {
			continue
		}
		if c.pen() != p.pen {
			p.setPen(c.pen())
		}
		if p.x += width; p.x > p.cols {
			p.x = width
		}
		if content := c.glyph & contentMask; content < utf8.RuneSelf {
			p.out = append(p.out, max(byte(content), ' '))
		} else {
			p.character(c)
		}
	}
}

func (p *painter) character(c cell) {
	r := rune(c.glyph & runeMask)
	if c.glyph&clusterFlag != 0 {
		p.cluster(p.tables.clusters.get(int(r)), c.width())
	} else {
		p.out = p.tables.appendText(p.out, c)
		if emoji := r >= 0x1f000 || r < 0x2e80 && c.width() == 2; !emoji {
			return
		}
	}
	// Terminals disagree on these widths. Naming the next column keeps the
	// rest of the row in place.
	if p.x < p.cols {
		p.out = appendCSI(p.out, p.x+1, 'G')
	}
}

// cluster writes text, in grapheme mode if only that makes it one cell of width.
func (p *painter) cluster(text string, width int) {
	first, n := utf8.DecodeRuneInString(text)
	clustering := runeWidth(first) != width
	for _, r := range text[n:] {
		clustering = clustering || runeWidth(r) > 0
	}
	if !clustering {
		p.write(text)
		return
	}
	p.write(text[:n])
	p.write("\x1b[?2027h")
	p.write(text[n:])
	p.write("\x1b[?2027l")
}

// eraseRest blanks the row from the viewer's column on.
func (p *painter) eraseRest() {
	if p.x < p.cols {
		p.setPen(cell{})
		p.write("\x1b[K")
	}
}

func appendLink(dst []byte, link string) []byte {
	if link == "" {
		link = ";"
	}
	return append(append(append(dst, "\x1b]8;"...), link...), esc, '\\')
}

func appendTitle(dst []byte, title string) []byte {
	return append(append(append(dst, "\x1b]2;"...), title...), esc, '\\')
}

func appendMode(dst []byte, id int, on bool) []byte {
	if dst = append(dst, esc, '['); id >= private {
		dst, id = append(dst, '?'), id-private
	}
	if dst = strconv.AppendInt(dst, int64(id), 10); on {
		return append(dst, 'h')
	}
	return append(dst, 'l')
}
