package vt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestScreen(t *testing.T) {
	cases := []struct {
		name, output, text string
		x, y               int
	}{
		{"a full row does not wrap yet", "0123456789\r\nx", "0123456789\nx", 1, 1},
		{"no autowrap", "\x1b[?7l0123456789abc漢", "012345678c", 9, 0},
		{"a wide character wraps whole", "012345678漢", "012345678\n漢", 2, 1},
		{"half a wide character is overwritten", "漢字\x1b[2Gx", " x字", 2, 0},
		{"joined emoji", "👩‍💻👍🏽🇩🇪🇫|", "👩‍💻👍🏽🇩🇪🇫|", 9, 0},
		{"emoji presentation widens", "❤\ufe0f|", "❤\ufe0f|", 3, 0},
		{"and wraps from the last column", "012345678❤\ufe0f|", "012345678\n❤\ufe0f|", 3, 1},
		{"by code point when mode 2027 is off", "\x1b[?2027l👩‍💻❤\ufe0f|", "👩‍💻❤\ufe0f|", 6, 0},
		{"only an emoji is widened", "a\ufe0f🏽1\ufe0f\u20e3", "a\ufe0f🏽1\ufe0f\u20e3", 5, 0},
		{"a spacing mark widens", "कि|", "कि|", 3, 0},
		{"a nearby cluster joins nothing", "e\u0301\u0600\u0600\u0600", "e\u0301\u0600\u0600\u0600", 4, 0},
		{"decomposed Hangul", "\u1112\u1161\u11ab|", "\u1112\u1161\u11ab|", 3, 0},
		{"broken UTF-8", "a\xe2\x9cb\xff\xc2\x9bc", "a\ufffdb\ufffdc", 5, 0},
		{"0x9C inside a title", "\x1b]0;✳ Claude\aok", "ok", 2, 0},
		{"line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x", 6, 0},
		{"origin mode", "\x1b[2;3r\x1b[?6h\x1b[9;2Hx", "\n\n x", 2, 2},
		{"the main screen comes back", "ab\x1b[?1049h\x1b[3;3Halt\x1b[?1049lc", "abc", 3, 0},
		{"a control inside a sequence", "ab\x1b[\n2Cx", "ab\n    x", 5, 1},
		{"a cancelled sequence", "\x1b[3\x18x\x1b]0;t\x1ay", "xy", 2, 0},
		{"repeats are bounded", "x\x1b[999999999999b", strings.Repeat("xxxxxxxxxx\n", 3) + "x", 1, 3},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			term := New(10, 4, Options{})
			for _, b := range []byte(c.output) {
				feed(term, []byte{b})
			}
			if got := term.Cursor(); term.Text() != c.text || got.X != c.x || got.Y != c.y {
				t.Errorf("got %q at %d,%d, want %q at %d,%d", term.Text(), got.X, got.Y, c.text, c.x, c.y)
			}
		})
	}
}

func TestCellCarriesStyleAndLink(t *testing.T) {
	term := feed(New(10, 2, Options{}), "\x1b]8;id=1;https://example.com/a;b\a\x1b[1;3;4:3;38:2::1:2:3;48;2;4;5;6;58:2:7:8:9m漢\x1b[m\x1b]8;;\ax")
	want := Cell{
		Text: "漢", Width: 2, Foreground: RGB(1, 2, 3), Background: RGB(4, 5, 6), UnderlineColor: RGB(7, 8, 9),
		Attrs: Bold | Italic, Underline: 3, Link: "https://example.com/a;b",
	}
	if got := term.Cell(0, 0); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := term.Cell(2, 0); got != (Cell{Text: "x", Width: 1}) {
		t.Errorf("after the reset: %+v", got)
	}
}

func TestQueriesAreAnsweredOnceAndHidden(t *testing.T) {
	for query, want := range map[string]string{
		"\x1b[c":                       "\x1b[?62;22;52c",
		"\x1bZ":                        "\x1b[?62;22;52c",
		"\x1b[>c":                      "\x1b[>1;10;0c",
		"\x1b[>0q":                     "\x1bP>|hesper\x1b\\",
		"\x1b[5n":                      "\x1b[0n",
		"\x1b[6n":                      "\x1b[3;4R",
		"\x1b[?996n":                   "\x1b[?997;2n",
		"\x1b[?u":                      "\x1b[?5u",
		"\x1b[?4m":                     "\x1b[>4;2m",
		"\x1b[8$p":                     "\x1b[8;0$y",
		"\x1b[?2004$p":                 "\x1b[?2004;1$y",
		"\x1b[?2026$p":                 "\x1b[?2026;2$y",
		"\x1b[?2027$p":                 "\x1b[?2027;1$y",
		"\x1b[?1016$p":                 "\x1b[?1016;0$y",
		"\x1b[14t":                     "\x1b[4;384;640t",
		"\x1b[16t":                     "\x1b[6;16;8t",
		"\x1b[18t":                     "\x1b[8;24;80t",
		"\x1b]4;196;?\a":               "\x1b]4;196;rgb:ffff/0000/0000\a",
		"\x1b]10;?\a":                  "\x1b]10;rgb:0101/0202/0303\a",
		"\x1b]11;?\x1b\\":              "\x1b]11;rgb:ffff/ffff/ffff\x1b\\",
		"\x1b]7501;?\a":                "\x1b]7501;?\a",
		"\x1bP$qm\x1b\\":               "\x1bP1$r0;1;4:3m\x1b\\",
		"\x1bP+q436f\x1b\\":            "\x1bP1+r436f=323536\x1b\\",
		"\x1bP+qrm -rf\x1b\\":          "\x1bP0+r\x1b\\",
		"\x1bP$qrm -rf\x1b\\":          "\x1bP0$r\x1b\\",
		"\x1b[21t":                     "", // the title
		"\x1b]52;c;?\a":                "", // the clipboard
		"\x05":                         "",
		"\u009b":                       "",
		"\x1b[?2048h":                  "",
		"\x1b_Gi=31,a=q;AAAA\x1b\\":    "",
		"\x1b]66;w=1; \x1b\\":          "",
		"\x1b]99;i=x:p=?;\x1b\\":       "",
		"\x1b]1337;Capabilities\a":     "",
		"\x1b]9;7;\"a command\"\x1b\\": "",
	} {
		var got, seen string
		var filter Filter
		term := New(80, 24, Options{Reply: func(p []byte) { got += string(p) }})
		term.SetColors(RGB(1, 2, 3), RGB(255, 255, 255))
		feed(term, "\x1b]2;title\a\x1b[3;4H\x1b[>5u\x1b[>4;2m\x1b[?2004h\x1b[1;4:3m")
		for _, b := range []byte(query) {
			seen += strings.Trim(string(filter.Pass([]byte{b})), "\x00")
			feed(term, []byte{b})
		}
		if got != want || seen != "" {
			t.Errorf("%q: answered %q, want %q; viewers saw %q", query, got, want, seen)
		}
	}
}

func TestFilterRewrites(t *testing.T) {
	for output, want := range map[string]string{
		"a\x1b[?1006;2048;25hb":      "a\x1b[?1006h\x1b[?25hb",
		"x\x1b[65535b":               "x\x1b[1000b",
		"\x1b]0;a\u009cb\u009b6n\a":  "\x1b]2;ab6n\x1b\\",
		"\xc2\x1b[c\x9b6n":           "\xc2\x00\x9b6n",
		"\x1b]52;c;aGk=\a\x1b]9;x\a": "\x1b]52;c;aGk=\a\x1b]9;x\a",
	} {
		if got := string(new(Filter).Pass([]byte(output))); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestCallbacks(t *testing.T) {
	var got []string
	note := func(args ...any) { got = append(got, strings.TrimSpace(fmt.Sprintln(args...))) }
	feed(New(80, 24, Options{
		Status:    func(s Status) { note(s.State, s.App, s.Kind, s.ID, s.Title, s.Message) },
		Title:     func(title string) { note("title", title) },
		Bell:      func() { note("bell") },
		Clipboard: func(text []byte) { note("copy", string(text)) },
		Prompt:    func(mark byte, args string) { note(string(mark), args) },
		Notify:    func(title, body string) { note(title, body) },
	}), "\x1b]7501;state=blocked:app=a:kind=permission:id=7:new=1:title=dA==:msg=bRtz\x1b\\\a"+
		"\x1b]0;one\a\x1b]0;one\a\x1b[22t\x1b]2;two\a\x1b[23t\x1b]52;c;aGk=\a\x1b]52;c;?\a\x1b]133;D;1\a\x1b]777;notify;t;b\a\x1b]9;4;1\a")
	requireSame(t, "callbacks", got,
		[]string{"blocked a permission 7 t ms", "bell", "title one", "title two", "title one", "copy hi", "D 1", "t b"})
}

func TestLeaveUndoesEverything(t *testing.T) {
	const everything = "\x1b[>7u\x1b[?1;5;6;1003;1004;1006;2004;2026;2031h\x1b[?7;25l\x1b[4;20h\x1b=\x1b[>4;2m\x1b[3g\x1b[5 q" +
		"\x1b]12;#ffffff\a\x1b]2;agent\a\x1b[1;31m\x1b(0\x1b]8;;https://example.com\a\x1b[2;3r"
	for _, screens := range []string{"", "\x1b[?1049h\x1b[>1u", "\x1b[?1049h\x1b[>1u\x1b[?1049l"} {
		term := feed(New(20, 5, Options{}), "\x1b]2;shell\a"+Enter+everything+screens+"\x1b]0;cut"+Leave)
		want := settings{modes: defaultModes &^ modeGraphemes, title: "shell"}
		if term.settings != want || term.Modes() != (Modes{}) || term.alt.keyboard != (keyboard{}) || term.bottom != 4 {
			t.Errorf("after %q: %+v %+v", screens, term.settings, term.Modes())
		}
		if feed(term, "\x1b[H\tq").Cell(8, 0) != (Cell{Text: "q", Width: 1}) {
			t.Errorf("after %q the next character is %+v", screens, term.Cell(8, 0))
		}
	}
}

func TestOverlongSequencesAreDropped(t *testing.T) {
	filler := strings.Repeat("1", 3*MaxSequence)
	for _, output := range []string{"\x1b]2;" + filler + "\x1b\\ok", "\x1b[" + filler + "Cok", "\x1bP" + filler + "\x1b\\ok"} {
		for _, size := range []int{7, 4096, len(output)} {
			term, seen := New(10, 2, Options{}), ""
			var filter Filter
			for piece := range slices.Chunk([]byte(output), size) {
				seen += string(filter.Pass(piece))
				if held := len(feed(term, piece).carry.held); held > MaxSequence {
					t.Fatalf("%d bytes are held", held)
				}
			}
			if term.Text() != "ok" || term.Title() != "" || seen != "ok" {
				t.Errorf("%.4q by %d: screen %q, title %.9q, viewers saw %.9q", output, size, term.Text(), term.Title(), seen)
			}
		}
	}
}

func TestScrollbackIsCapped(t *testing.T) {
	for limit, want := range map[int]int{0: MaxScrollback, 1100: 100, -1: 0} {
		term := New(20, 3, Options{ScrollbackBytes: limit})
		for i := range 25002 {
			feed(term, fmt.Sprintf("line %05d\r\n", i))
		}
		lines := term.Scrollback(2 * MaxScrollback)
		if len(lines) != want || want > 0 && (lines[want-1] != "line 24999" || lines[0] != fmt.Sprintf("line %05d", 25000-want)) {
			t.Errorf("limit %d: %d lines, want the last %d", limit, len(lines), want)
		}
		if blocks := len(term.history.blocks); blocks > 2+11*want/blockSize {
			t.Errorf("limit %d: %d blocks are kept", limit, blocks)
		}
	}
}

func TestLinksAndClustersAreReclaimed(t *testing.T) {
	term := New(20, 3, Options{})
	for i := range 2 * maxLinks {
		feed(term, fmt.Sprintf("\r\n\x1b]8;;https://example.com/%d\a%c\u0301", i, 0x4e00+i%20000))
	}
	if got := term.Cell(0, 0); got.Link != fmt.Sprint("https://example.com/", 2*maxLinks-3) || len(got.Text) != 5 {
		t.Errorf("the first row holds %+v", got)
	}
	if n := len(term.links.values) + len(term.clusters.values); n > 1000 {
		t.Errorf("%d entries are kept for 3 cells", n)
	}
}

func TestResizingAndRedrawingLoseNothing(t *testing.T) {
	term := New(30, 6, Options{})
	for i := range 30 {
		feed(term, fmt.Sprintf("\x1b[4:3;58;5;%dm\x1b]8;;https://example.com/%[1]d\a%[1]d %s\x1b[m\x1b]8;;\a\r\n", i, strings.Repeat("a漢👩‍💻e\u0301", i%12)))
	}
	feed(term, "$ ")
	before := shown(term)
	tall := func(of *Terminal) []string {
		viewer := feed(New(of.cols, of.rows, Options{}), of.AppendRedraw(nil, MaxScrollback))
		viewer.Resize(100, 40)
		return shown(viewer)
	}
	feed(term, "\x1b[?1049h")
	for _, size := range [][2]int{{7, 3}, {2, 50}, {100, 2}, {31, 20}, {30, 6}} {
		term.Resize(size[0], size[1])
	}
	requireSame(t, "back at the first size", shown(feed(term, "\x1b[?1049l")), before)
	redrawn := tall(term)
	term.Resize(100, 40)
	requireSame(t, "a viewer's scrollback", redrawn, shown(term))
}

func TestUpdatesCarryOnlyChangedRows(t *testing.T) {
	term, tile, view := feed(New(10, 4, Options{}), "one\r\ntwo\r\nabcd漢\r\nfour"), New(5, 2, Options{}), View{Cols: 5, Rows: 2}
	if feed(tile, term.AppendUpdate(nil, &view)); tile.Text() != "abcd\nfour" {
		t.Errorf("the cropped view is %q", tile.Text())
	}
	update := string(feed(term, "!").AppendUpdate(nil, &view))
	if feed(tile, update); tile.Text() != "abcd\nfour!" || strings.Contains(update, "abcd") {
		t.Errorf("the update %q gives %q", update, tile.Text())
	}
}
