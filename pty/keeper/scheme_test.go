package keeper_test

import (
	"testing"

	"hesper/pty/attach"
)

func TestWhoseColoursTheAgentIsTold(t *testing.T) {
	t.Parallel()
	const dark, light = "\x1b[?997;1n", "\x1b[?997;2n"
	r := startRaw(t, `head -c 1 >/dev/null; printf '\033]11;?\a\033[?2031hasked'; exec cat >typed`)
	tile := r.view(attach.Options{Mode: attach.Tile, Light: true})
	r.force("g")
	r.shows("asked")
	typed := ""
	expect := func(more string) {
		t.Helper()
		typed += more
		r.awaitFile("typed", typed)
	}
	expect("\x1b]11;rgb:ffff/ffff/ffff\a")

	r.view(attach.Options{ReadOnly: true})
	r.must(tile.Input([]byte("1")))
	expect("1")
	live := r.view(attach.Options{})
	expect(dark)
	r.must(tile.SetOptions(attach.Options{Mode: attach.Tile, Light: true}))
	r.must(tile.Input([]byte("2")))
	expect("2")
	r.must(live.Close())
	expect(light)
	r.must(tile.SetOptions(attach.Options{Mode: attach.Tile}))
	expect(dark)
}
