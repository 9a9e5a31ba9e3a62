package vt

import "unicode/utf8"

// maxTableBytes bounds the text in one table.
const maxTableBytes = 4 << 20

// table numbers strings from 1, so that cells need no pointers.
type table struct {
	values  []string
	numbers map[string]int
	free    []int
	bytes   int
	misses  int // new strings asked for since the last sweep
	kept    int // strings that survived it
}

// add returns the number of s, or 0 if that would pass limit or maxTableBytes.
func (tb *table) add(s []byte, limit int) int {
	if n, ok := tb.numbers[string(s)]; ok {
		return n
	}
	tb.misses++
	if len(tb.numbers) >= limit || tb.bytes+len(s) > maxTableBytes {
		return 0
	}
	if tb.numbers == nil {
		tb.numbers, tb.values = map[string]int{}, []string{""}
	}
	n := len(tb.values)
	if last := len(tb.free) - 1; last >= 0 {
		n, tb.free = tb.free[last], tb.free[:last]
	} else {
		tb.values = append(tb.values, "")
	}
	tb.values[n] = string(s)
	tb.numbers[tb.values[n]] = n
	tb.bytes += len(s)
	return n
}

func (tb *table) get(n int) string {
	if n == 0 {
		return ""
	}
	return tb.values[n]
}

func (tb *table) sweep(used []bool) {
	for s, n := range tb.numbers {
		if !used[n] {
			delete(tb.numbers, s)
			tb.values[n] = ""
			tb.free = append(tb.free, n)
			tb.bytes -= len(s)
		}
	}
	tb.misses, tb.kept = 0, len(tb.numbers)
}

// tables hold what does not fit in a cell.
type tables struct {
	clusters table // characters of more than one code point
	links    table // OSC 8 payloads: "params;target"
}

// appendText appends what c shows.
func (tb *tables) appendText(dst []byte, c cell) []byte {
	switch r := c.glyph & runeMask; {
	case c.glyph&clusterFlag != 0:
		return append(dst, tb.clusters.get(int(r))...)
	case r != 0:
		return utf8.AppendRune(dst, rune(r))
	case c.shape() == wideTail:
		return dst
	}
	return append(dst, ' ')
}

// sweepTables frees the entries that no cell uses, once enough were added to
// pay for a pass over both screens. Every live cell must be on a screen.
func (t *Terminal) sweepTables() {
	due := max(256, t.cols*t.rows/128)
	if t.clusters.misses < max(due, t.clusters.kept) && t.links.misses < max(due, t.links.kept/4) {
		return
	}
	clusters, links := make([]bool, len(t.clusters.values)+1), make([]bool, len(t.links.values)+1)
	links[t.cur.pen.link()] = true
	for _, rows := range [][]*row{t.main.rows, t.alt.rows} {
		for _, r := range rows {
			for _, c := range r.cells {
				links[c.link()] = true
				if c.glyph&clusterFlag != 0 {
					clusters[c.glyph&runeMask] = true
				}
			}
		}
	}
	t.clusters.sweep(clusters)
	t.links.sweep(links)
}
