package vt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// describe lists all that a redraw must carry.
func describe(t *Terminal) []string {
	cursorOf := func(c cursor) string {
		link := t.links.get(c.pen.link())
		c.pen.setLink(0)
		return fmt.Sprintf("%+v %q", c, link)
	}
	lines := []string{
		fmt.Sprintf("%+v %+v", t.settings, t.Modes()),
		fmt.Sprint("margins ", t.top, t.bottom, " tabs ", t.tabs, " keyboards ", t.main.keyboard, t.alt.keyboard),
		"cursor " + cursorOf(t.cur), "saved " + cursorOf(t.scr.saved), "main saved " + cursorOf(t.main.saved),
	}
	for y, r := range slices.Concat(t.main.rows, t.alt.rows) {
		lines = append(lines, fmt.Sprint("row ", y, r.wrapped, describeRow(t, r, t.cols)))
	}
	return lines
}

func describeRow(t *Terminal, r *row, cols int) string {
	var text []byte
	for x := range cols {
		c := r.at(x)
		text = append(t.appendText(append(text, '|'), c), '0'+byte(c.width()))
		if c.pen() != (cell{}) {
			text = fmt.Appendf(text, "{%x %x %s}", c.style, c.underlineColor(), t.links.get(c.link()))
		}
	}
	return string(text)
}

func requireSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s:\n got %q\nwant %q", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func requireSound(t *testing.T, term *Terminal) {
	t.Helper()
	for y, r := range slices.Concat(term.main.rows, term.alt.rows) {
		sound := len(r.cells) <= term.cols && r.at(0).shape() != wideTail
		for x, c := range r.cells {
			sound = sound && (c.shape() == wideHead) == (r.at(x+1).shape() == wideTail)
		}
		if !sound {
			t.Fatalf("row %d is broken: %s", y, describeRow(term, r, len(r.cells)))
		}
	}
	if c := term.cur; c.x < 0 || c.x >= term.cols || c.y < 0 || c.y >= term.rows || c.wrapNext && c.x != term.cols-1 {
		t.Fatalf("cursor %+v is off the screen", c)
	}
}

// checkProperties relays output in random pieces, as a keeper does, and
// compares every kind of viewer with the terminal.
func checkProperties(t *testing.T, seed uint64, output []byte) {
	random := rand.New(rand.NewPCG(seed, 1))
	cols, rows := 1+random.IntN(20), 1+random.IntN(8)
	newViewer := func() *Terminal {
		return New(cols, rows, Options{Reply: func(answer []byte) { t.Fatalf("a viewer answered %q", answer) }})
	}
	var replies, wholeReplies []string
	term := New(cols, rows, Options{Reply: func(p []byte) { replies = append(replies, string(p)) }})
	whole := New(cols, rows, Options{Reply: func(p []byte) { wholeReplies = append(wholeReplies, string(p)) }})
	live, late, tile := newViewer(), newViewer(), newViewer()
	var filter Filter
	var view View
	for piece := range slices.Chunk(output, 1+random.IntN(40)) {
		visible := filter.Pass(piece)
		feed(live, visible)
		feed(late, visible)
		feed(term, piece)
		requireSound(t, term)
		if len(live.carry.held) > 0 {
			t.Fatalf("the filter passed the unfinished %q", live.carry.held)
		}
		switch random.IntN(16) {
		case 0:
			feed(late, term.AppendRedraw(nil, 0))
			late.last, late.titles = term.last, slices.Clone(term.titles) // no sequence can set these
		case 1:
			feed(tile, term.AppendUpdate(nil, &view))
		case 2:
			filter = Filter{}
			filter.Sync(term)
		}
	}
	feed(whole, output)
	requireSame(t, "written whole", describe(whole), describe(term))
	requireSame(t, "replies", replies, wholeReplies)
	requireSame(t, "filtered", describe(live), describe(term))
	requireSame(t, "joined late", shown(late), shown(term))

	for range 3 {
		feed(tile, term.AppendUpdate(nil, &view))
		requireSame(t, "row updates", shown(tile), shown(term))
		if again := term.AppendUpdate(nil, &view); len(again) > 0 {
			t.Fatalf("an update without a change: %q", again)
		}
		for _, viewer := range []*Terminal{newViewer(), live} {
			feed(viewer, term.AppendRedraw(nil, MaxScrollback))
			requireSame(t, "redrawn", describe(viewer), describe(term))
		}
		cols, rows = 1+random.IntN(20), 1+random.IntN(8)
		for _, each := range []*Terminal{term, tile, live} {
			each.Resize(cols, rows)
		}
		requireSound(t, term)
	}
}

// shown lists what a person sees, and what decides the bytes of their keys.
func shown(t *Terminal) []string {
	modes := t.Modes()
	modes.Synchronized, modes.Graphemes = false, false
	lines := []string{fmt.Sprintf("%+v %+v %q", t.Cursor(), modes, t.Title())}
	for _, r := range t.scr.rows {
		lines = append(lines, describeRow(t, r, t.cols))
	}
	return lines
}

func feed[T string | []byte](t *Terminal, output T) *Terminal {
	_, _ = t.Write([]byte(output))
	return t
}

// fragments are pieces of output. Each # becomes a small number.
var fragments = strings.Split("a|hello |0123456789|  |lqk|é|e\u0301|\u0301|漢|漢字かな|😀|❤|\ufe0f|\u200d|👩‍💻|👍🏽|🇩|🇪|\u0600|कि|"+
	"\r|\n|\r\n|\b|\t|\x0e|\x0f|\a|\x05|\x18|\xc2|\x9b|\xe2\x9c|\u009b6n|\x1b|\x1b[|\x1b[1\n;2H|\x1b]|\x1b\\|\x1bP|"+
	"\x1b7|\x1b8|\x1bD|\x1bE|\x1bM|\x1bH|\x1b=|\x1b(0|\x1b(B|\x1b)0|\x1b(A|\x1b[#;#H|\x1b[#;#H|\x1b[#A|\x1b[#B|\x1b[#C|\x1b[#D|"+
	"\x1b[#E|\x1b[#F|\x1b[#G|\x1b[#d|\x1b[#I|\x1b[#Z|\x1b[#J|\x1b[#K|\x1b[K|\x1b[#X|\x1b[#@|\x1b[#P|\x1b[#L|\x1b[#M|\x1b[#S|\x1b[#T|"+
	"\x1b[#b|\x1b[2000b|\x1b[#;#r|\x1b[r|\x1b[#g|\x1b[# q|\x1b[!p|\x1b[m|\x1b[#m|\x1b[2#m|\x1b[3#;4#m|\x1b[9#;10#m|\x1b[38;5;#m|"+
	"\x1b[48;2;#;#;#m|\x1b[4:#;58:2::#:#:#m|\x1b[58;5;#m|\x1b[53m|\x1b[4h|\x1b[4l|\x1b[20h|\x1b[?#h|\x1b[?#l|\x1b[?7h|\x1b[?6l|"+
	"\x1b[?25l|\x1b[?47h|\x1b[?104#h|\x1b[?104#l|\x1b[?1049h|\x1b[?1049l|\x1b[?100#;2048h|\x1b[?100#l|\x1b[?2004h|\x1b[?2026h|\x1b[?2026l|"+
	"\x1b[?2027h|\x1b[?2027h|\x1b[?2027l|\x1b[>#u|\x1b[<#u|\x1b[=#;#u|\x1b[>4;#m|\x1b[22t|\x1b[23t|\x1b]0;✳ title #\a|\x1b]2;a\tb\xff\a|"+
	"\x1b]8;id=#;https://example.com/#\x1b\\|\x1b]8;;\a|\x1b]12;rgb:#/#/#\a|\x1b]112\a|"+
	"\x1b[c|\x1b[6n|\x1b[?u|\x1b[?2026$p|\x1b[1#t|\x1b]11;?\a|\x1b]7501;?\x1b\\|\x1bP$qm\x1b\\|\x1bP+q4d73\x1b\\|\x1b_Ga=q\x1b\\", "|")

func generate(random *rand.Rand, from []string, n int) []byte {
	var output []byte
	for range n {
		for _, b := range []byte(from[random.IntN(len(from))]) {
			if b == '#' {
				b = '0' + byte(random.IntN(10))
			}
			output = append(output, b)
		}
	}
	return output
}

func TestViewersAgreeOnGeneratedOutput(t *testing.T) {
	for seed := range uint64(1500 * scale) {
		random := rand.New(rand.NewPCG(seed, 0))
		output := generate(random, fragments, 1+random.IntN(120))
		if !t.Run("", func(t *testing.T) { checkProperties(t, seed, output) }) {
			t.Fatalf("seed %d: %q", seed, output)
		}
	}
}

func FuzzViewersAgree(f *testing.F) {
	for seed := range uint64(30) {
		f.Add(seed, generate(rand.New(rand.NewPCG(seed, 2)), fragments, 30))
	}
	f.Add(uint64(0), []byte("\x1b#8\x1bc\x1b]52;c;aGk=\a\x1b]4;1;?\a\x1b]7501;state=idle:msg=aGk\a\x1b]133;D;0\a\x1b]777;notify;a;b\a"))
	f.Fuzz(checkProperties)
}
