package wall_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hesper/app/wall/walltest"
	"hesper/pty/vt"
)

// moment is what each kind of viewer is sent for a piece of a recording, and
// the rows of the keeper's screen that are different afterwards.
type moment struct {
	Live, Tile, Redraw []byte
	Rows               map[int][]string
}

// TestTilesMatchTheKeeper plays the agent CLIs' recordings through the keeper's
// emulator, and has the page's engine arrive at the same cells by each path.
func TestTilesMatchTheKeeper(t *testing.T) {
	names, _ := filepath.Glob("../../pty/vt/testdata/*.raw.gz")
	if len(names) == 0 {
		t.Fatal("no recordings")
	}
	recordings := map[string][]moment{"emoji and styles": play([]byte(
		"👩‍💻 🇯🇵 中文 e\u0301 ❤️ \x1b[1;3;4:3;9;38;2;1;2;3;48;5;200m✳\x1b[7;2m│\x1b[m\x1b]8;;https://example.org\x1b\\link\x1b]8;;\x1b\\\x1b[44m\x1b[K"))}
	for _, name := range names {
		recordings[filepath.Base(name)] = play(unzip(t, name))
	}
	file := filepath.Join(t.TempDir(), "recordings.json")
	data, _ := json.Marshal(recordings)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	walltest.Unit(t, "tests/cells.ts", file)
}

func unzip(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func play(output []byte) (moments []moment) {
	var (
		term   = vt.New(120, 40, vt.Options{})
		first  = term.AppendRedraw(nil, 0)
		filter vt.Filter
		view   vt.View
		before [40][]string
	)
	for piece := range slices.Chunk(output, len(output)/25+1) {
		m := moment{Live: slices.Concat(first, filter.Pass(piece)), Rows: map[int][]string{}}
		_, _ = term.Write(piece)
		m.Tile, m.Redraw, first = term.AppendUpdate(nil, &view), term.AppendRedraw(nil, 100), nil
		for y := range before {
			row := make([]string, 120)
			for x := range row {
				row[x] = describe(term.Cell(x, y))
			}
			if !slices.Equal(row, before[y]) {
				m.Rows[y], before[y] = row, row
			}
		}
		moments = append(moments, m)
	}
	return moments
}

// describe gives the default and the first 16 colours the values that cells.ts does.
func describe(c vt.Cell) string {
	if c.Width == 0 {
		return ""
	}
	color := func(c vt.Color) string {
		if n, ok := c.Index(); ok && n < 16 {
			return fmt.Sprintf("%d,0,1", n)
		} else if c == 0 {
			return "0,0,2"
		}
		r, g, b := c.RGB()
		return fmt.Sprintf("%d,%d,%d", r, g, b)
	}
	style := c.Underline << 8
	for bit, attribute := range []vt.Attrs{vt.Bold, vt.Italic, vt.Faint, vt.Blink, vt.Inverse, vt.Invisible, vt.Strike, vt.Overline} {
		if c.Attrs&attribute != 0 {
			style |= 1 << bit
		}
	}
	return fmt.Sprintf("%s %s %s %d %s", c.Text, color(c.Foreground), color(c.Background), style, c.Link)
}
