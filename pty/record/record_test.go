package record

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hesper/pty/vt"
)

// session records count numbered lines, a second apart, and returns the screen.
func session(t *testing.T, dir string, limit int64, count int) *vt.Terminal {
	screen := vt.New(40, 10, vt.Options{})
	w := NewWriter(dir, limit, screen)
	for i := range count {
		now, line := time.Unix(int64(i), 0), fmt.Appendf(nil, "\x1b[3;1Hline %d", i)
		if i == 0 {
			line = []byte("heading")
		}
		err := w.Write(now, line)
		if _, _ = screen.Write(line); i == count/2 && err == nil {
			screen.Resize(50, 12)
			err = w.Resized(now)
		}
		if i%10 == 9 && err == nil {
			err = w.Flush()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return screen
}

func size(dir string) (total int64) {
	list, _ := segments(dir)
	for _, s := range list {
		total += s.size
	}
	return total
}

func TestWhatIsLeftUnderTheLimitReplaysToTheSameScreen(t *testing.T) {
	dir := t.TempDir()
	want := session(t, dir, 24_000, 3000)
	if got := size(dir); got > 24_000 || got < 16_000 {
		t.Errorf("%d bytes are kept", got)
	}
	replay := vt.New(1, 1, vt.Options{})
	var last time.Time
	for chunk, err := range Read(dir) {
		if err != nil || chunk.Time.Before(last) {
			t.Fatal(chunk.Time, err)
		}
		last = chunk.Time
		replay.Resize(chunk.Cols, chunk.Rows)
		_, _ = replay.Write(chunk.Data)
	}
	if cols, _ := replay.Size(); cols != 50 || replay.Text() != want.Text() || last.Unix() != 2999 {
		t.Fatalf("at %v:\n%s", last, replay.Text())
	}
}

func TestPruneTakesTheOldestFirst(t *testing.T) {
	root := t.TempDir()
	older, newer := filepath.Join(root, "z"), filepath.Join(root, "a")
	session(t, older, AgentLimit, 100)
	session(t, newer, AgentLimit, 100)
	list, _ := segments(older)
	if err := os.Chtimes(list[0].path, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if err := Prune(root, size(newer)); err != nil || size(older) != 0 || size(newer) == 0 {
		t.Fatal(size(older), size(newer), err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	if _, err := readSegment(bufio.NewReader(strings.NewReader(magic+"2\n")), nil); err == nil {
		t.Fatal("it was read")
	}
}

func FuzzSegment(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x01\x00\x50\x00\x18\x00\x00\x00\x02hi\x00\x00"))
	f.Fuzz(func(t *testing.T, body []byte) {
		left := len(body)
		_, err := readSegment(bufio.NewReader(bytes.NewReader(append([]byte(magic+"1\n"), body...))), func(c Chunk, _ error) bool {
			if left -= headerSize + len(c.Data); left < 0 || c.Cols < 1 || c.Rows > vt.MaxRows {
				t.Fatalf("made up %+v", c)
			}
			return true
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
