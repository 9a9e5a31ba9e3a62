package vt

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// history is the scrollback: packed rows in a queue of blocks. Rows keep the
// width they had, and are wrapped anew only when they are shown again.
type history struct {
	blocks []block // oldest first, none empty
	spare  block   // the last one dropped, so that a flood makes no garbage
	lines  int
	bytes  int
	limit  int
	packed []byte
}

const blockSize = 16 << 10

type block struct {
	data   []byte
	starts []uint32 // where each row begins
	first  int      // the rows before this one are dropped
}

func (b *block) line(i int) []byte {
	if i+1 < len(b.starts) {
		return b.data[b.starts[i]:b.starts[i+1]]
	}
	return b.data[b.starts[i]:]
}

func (h *history) push(r *row, tb *tables) {
	if h.limit < 0 {
		return
	}
	h.packed = pack(h.packed[:0], r, tb)
	if n := len(h.blocks); n == 0 || len(h.blocks[n-1].data)+len(h.packed) > cap(h.blocks[n-1].data) {
		h.grow(len(h.packed))
	}
	b := &h.blocks[len(h.blocks)-1]
	b.starts = append(b.starts, uint32(len(b.data)))
	b.data = append(b.data, h.packed...)
	h.lines++
	h.bytes += len(h.packed)
	for h.lines > MaxScrollback || h.bytes > h.limit {
		h.dropOldest()
	}
}

func (h *history) grow(need int) {
	b := block{data: h.spare.data[:0], starts: h.spare.starts[:0]}
	if h.spare = (block{}); cap(b.data) < need {
		b.data = make([]byte, 0, max(need, blockSize))
	}
	h.blocks = append(h.blocks, b)
}

func (h *history) dropOldest() {
	b := &h.blocks[0]
	h.lines--
	h.bytes -= len(b.line(b.first))
	if b.first++; b.first == len(b.starts) {
		h.spare = *b
		h.blocks = slices.Delete(h.blocks, 0, 1)
	}
}

// newest returns the last row, of which there must be one.
func (h *history) newest() []byte {
	b := &h.blocks[len(h.blocks)-1]
	return b.line(len(b.starts) - 1)
}

// continues reports whether the last row runs on into what follows it.
func (h *history) continues() bool { return h.lines > 0 && h.newest()[0] == packedWrapped }

func (h *history) endLine() {
	if h.lines > 0 {
		h.newest()[0] = 0
	}
}

// pop takes the last row back.
func (h *history) pop(tb *tables) *row {
	line, r := h.newest(), new(row)
	unpack(r, line, tb)
	h.lines--
	h.bytes -= len(line)
	last := len(h.blocks) - 1
	b := &h.blocks[last]
	b.data, b.starts = b.data[:len(b.data)-len(line)], b.starts[:len(b.starts)-1]
	if b.first == len(b.starts) {
		h.blocks = slices.Delete(h.blocks, last, last+1)
	}
	return r
}

// each calls f with the last n rows, oldest first. The row and its tables are
// valid only during the call.
func (h *history) each(n int, f func(*row, *tables)) {
	var r row
	var tb tables
	skip := h.lines - clamp(n, 0, h.lines)
	for _, b := range h.blocks {
		skipped := min(skip, len(b.starts)-b.first)
		skip -= skipped
		for i := b.first + skipped; i < len(b.starts); i++ {
			tb = tables{}
			unpack(&r, b.line(i), &tb)
			f(&r, &tb)
		}
	}
}

// A packed row is a byte that is packedWrapped or 0, and then UTF-8 text, with
// NUL for a blank, among these marks.
const (
	markStyle          = 1 + iota // 8 bytes follow
	markUnderlineColor            // 4 bytes
	markLink                      // a length of 2 bytes, and the link
	markNarrowCluster             // a length byte, and the text
	markWideCluster

	packedWrapped = 1
)

func pack(dst []byte, r *row, tb *tables) []byte {
	if dst = append(dst, 0); r.wrapped {
		dst[len(dst)-1] = packedWrapped
	}
	var pen cell
	for cells := r.content(); len(cells) > 0; cells = cells[1:] {
		c := cells[0]
		if c.pen() != pen {
			dst, pen = packPen(dst, pen, c, tb), c.pen()
		}
		switch content := c.glyph & contentMask; {
		case content < utf8.RuneSelf:
			var n int
			dst, n = packASCII(dst, cells, pen)
			cells = cells[n-1:]
		case c.shape() == wideTail:
		case content&clusterFlag != 0:
			text := tb.clusters.get(int(content & runeMask))
			dst = append(append(dst, byte(markNarrowCluster+c.width()-1), byte(len(text))), text...)
		default:
			dst = utf8.AppendRune(dst, rune(content&runeMask))
		}
	}
	return dst
}

// packASCII packs the leading cells that are ASCII in pen, and counts them.
func packASCII(dst []byte, cells []cell, pen cell) ([]byte, int) {
	dst = slices.Grow(dst, len(cells))
	out, n := dst[len(dst):][:len(cells)], 0
	for ; n < len(cells); n++ {
		c := cells[n]
		if (c.style^pen.style)|(c.glyph^pen.glyph)>>7 != 0 {
			break
		}
		out[n] = byte(c.glyph)
	}
	return dst[:len(dst)+n], n
}

func packPen(dst []byte, from, to cell, tb *tables) []byte {
	if from.style != to.style {
		dst = binary.LittleEndian.AppendUint64(append(dst, markStyle), to.style)
	}
	if from.underlineColor() != to.underlineColor() {
		dst = binary.LittleEndian.AppendUint32(append(dst, markUnderlineColor), uint32(to.underlineColor()))
	}
	if from.link() != to.link() {
		link := tb.links.get(to.link())
		dst = append(binary.LittleEndian.AppendUint16(append(dst, markLink), uint16(len(link))), link...)
	}
	return dst
}

// unpack fills r, adding its links and clusters to tb.
func unpack(r *row, p []byte, tb *tables) {
	*r = row{cells: r.cells[:0], wrapped: p[0] == packedWrapped}
	var pen cell
	add := func(content uint64, wide bool) {
		if wide {
			r.cells = append(r.cells, pen.with(content|wideHead), pen.with(wideTail))
		} else {
			r.cells = append(r.cells, pen.with(content))
		}
	}
	for p = p[1:]; len(p) > 0; {
		var n int
		switch p[0] {
		case markStyle:
			pen.style, n = binary.LittleEndian.Uint64(p[1:]), 9
		case markUnderlineColor:
			pen.setUnderlineColor(Color(binary.LittleEndian.Uint32(p[1:])))
			n = 5
		case markLink:
			n = 3 + int(binary.LittleEndian.Uint16(p[1:]))
			if pen.setLink(0); n > 3 {
				pen.setLink(tb.links.add(p[3:n], maxLinks))
			}
		case markNarrowCluster, markWideCluster:
			n = 2 + int(p[1])
			content := uint64(0)
			if number := tb.clusters.add(p[2:n], runeMask); number != 0 {
				content = clusterFlag | uint64(number)
			}
			add(content, p[0] == markWideCluster)
		default:
			var c rune
			c, n = utf8.DecodeRune(p)
			add(uint64(c), runeWidth(c) == 2)
		}
		p = p[n:]
	}
}
