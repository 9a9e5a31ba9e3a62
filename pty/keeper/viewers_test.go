package keeper_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"hesper/pty/attach"
	"hesper/pty/keeper"
)

func TestAQueryIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	for _, count := range []int{0, 1, 3} {
		t.Run(fmt.Sprint(count, " viewers"), func(t *testing.T) {
			t.Parallel()
			r := startRaw(t, `head -c 1 >/dev/null; printf '\033[6n\033[21t\033]52;c;?\a asked'; exec cat >typed`)
			var viewers []*mirror
			for range count {
				viewers = append(viewers, r.view(attach.Options{}))
			}
			r.force("g")
			r.shows("asked")
			for _, v := range viewers {
				v.matches(r)
				r.must(v.Input([]byte("."))) // after any reply of its own
			}
			r.awaitFile("typed", "\x1b[1;6R"+strings.Repeat(".", count))
		})
	}
}

func TestWhoOwnsTheSize(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec cat")
	tile := r.view(attach.Options{Mode: attach.Tile, Cols: 20, Rows: 5})
	watcher := r.view(attach.Options{ReadOnly: true, Cols: 30, Rows: 6})
	r.must(watcher.SetOptions(attach.Options{Cols: 31, Rows: 7}))
	r.must(watcher.Input([]byte("ignored")))
	r.must(tile.Resize(21, 6))
	r.must(tile.Input([]byte("-tile")))
	r.shows("ready-tile")
	r.awaitSize(80, 24)

	first := r.view(attach.Options{Cols: 100, Rows: 30})
	r.awaitSize(100, 30)
	second := r.view(attach.Options{Cols: 90, Rows: 20})
	r.awaitSize(90, 20)
	r.must(first.Input([]byte("-first")))
	r.awaitSize(100, 30)
	r.must(second.Input([]byte("\x1b[I")))
	r.awaitSize(90, 20)
	r.must(tile.SetOptions(attach.Options{Mode: attach.Live, Cols: 60, Rows: 10}))
	r.awaitSize(60, 10)
	r.shows("ready-tile-first")
	for _, v := range []*mirror{tile, watcher, first, second} {
		v.matches(r)
		v.await(t, "the new size", func() bool { cols, rows := v.screen.Size(); return cols == 60 && rows == 10 })
	}
}

func TestAStalledViewerCostsOnlyARedraw(t *testing.T) {
	t.Parallel()
	r := start(t, `read key; printf '\033[?2004h\033[>5u\033[?1002h'; seq 1500000; echo finished; exec cat`)
	stalled := r.open(attach.Hello{Options: attach.Options{Scrollback: 100}})
	live, tile := r.view(attach.Options{}), r.view(attach.Options{Mode: attach.Tile})
	r.force("\r")
	r.shows("finished")
	late := watch(stalled)
	for _, v := range []*mirror{live, tile, late} {
		v.matches(r)
	}
	late.await(t, "the scrollback, without the flood", func() bool {
		return late.bytes < 1<<20 && len(late.screen.Scrollback(1000)) == 100
	})
}

func TestABurstReachesAViewersScrollbackWhole(t *testing.T) {
	t.Parallel()
	r := start(t, `read key; seq 5000; exit 0`)
	v := r.view(attach.Options{})
	r.force("\r")
	v.await(t, "the end", func() bool { return v.err != nil })
	if end, ok := errors.AsType[*attach.End](v.err); !ok || end.Reason != attach.Exited {
		t.Fatal(v.err)
	}
	if lines := strings.Fields(strings.Join(v.screen.Scrollback(10000), "\n") + "\n" + v.screen.Text()); len(lines) != 5000 {
		t.Fatalf("%d lines arrived", len(lines))
	}
}

func TestALongPasteWaitsForTheAgent(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec tee typed")
	paste := strings.Repeat("0123456789 abcdefghij\r\n", 130_000)
	r.must(r.view(attach.Options{}).Input([]byte(paste)))
	r.awaitFile("typed", paste)
}

func TestANewStreamLearnsWhatArrived(t *testing.T) {
	t.Parallel()
	r := startRaw(t, `printf '\033]7501;state=blocked\033\\'; exec cat >typed`)
	r.event(keeper.EventStatus, 0)
	old := r.open(attach.Hello{Viewer: "v"})
	r.must(old.Input([]byte("abc")))
	r.awaitFile("typed", "abc")
	next := r.open(attach.Hello{Viewer: "v", Again: true})
	if w := next.Welcome; w.Received != 3 || w.Run != old.Welcome.Run || !w.Dialog {
		t.Fatalf("%+v", w)
	}
	_ = old.Input([]byte("late"))
	r.must(next.Input([]byte("d")))
	r.awaitFile("typed", "abcd")
}

func TestIgnoredInputIsNotOwedToALaterStream(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec cat")
	watcher := watch(r.open(attach.Hello{Viewer: "v", Options: attach.Options{ReadOnly: true}}))
	r.must(watcher.Input(make([]byte, 5000)))
	watcher.await(t, "a receipt", func() bool { return watcher.Received() == 5000 })
	if w := r.open(attach.Hello{Viewer: "v"}).Welcome; w.Received != 5000 {
		t.Fatalf("%+v", w)
	}
}

func TestAScreenSaysWhetherTheTerminalIsRaw(t *testing.T) {
	t.Parallel()
	if cooked, raw := start(t, "exec cat").screen().Raw, startRaw(t, "exec cat").screen().Raw; cooked || !raw {
		t.Fatalf("cooked: %v, raw: %v", cooked, raw)
	}
}
