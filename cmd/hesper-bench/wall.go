package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"hesper/app/wall/walltest"
)

// inChromium runs one part of app/wall/page/bench/wall.ts, and reads its figures.
func (b *bench) inChromium(figures any, env ...string) {
	b.check(json.Unmarshal([]byte(walltest.NewStage(b).Run("bench/wall.ts", env...)), figures))
}

var _ = register("wall-frames", `
	Sixteen 76×20 terminals fill a 1920×1080 page in headless Chromium without a GPU, and all change in every
	frame: half scroll a coloured log, half repaint a TUI. xterm.js (DOM renderer) gets the same bytes.
	The figure is the main thread's CPU time, which includes parsing, layout and software painting of canvases:
	the median of five rounds taken in turns.`,
	func(b *bench) {
		var f struct{ Ours, Xterm float64 }
		b.inChromium(&f, "PART=frames", "STREAMS="+walltest.Compile(b, "bench/streams.ts", esbuild.PlatformBrowser))
		b.report(row{what: "Main thread a frame, 16 busy tiles", unit: "ms", ours: f.Ours, peer: "xterm.js", theirs: f.Xterm, target: atMostTimes(0.25)})
		b.report(row{what: "The same, against a 120 Hz frame", unit: "ms", ours: f.Ours, target: atMost(8.3)})
	})

var _ = register("wall", `
	The real wall at 1920×1080 on a real daemon. A busy agent prints 30 coloured lines a second.
	Opening runs from navigation in a new browser profile, whose window has had a second to start, until 16 tiles
	have drawn text. Echo runs from the key event's time stamp, through daemon, keeper and PTY, until the canvas
	has it, for 100 keys 37 ms apart. A state change runs from its arrival in the page until the tile is laid out.
	Costs are the main thread's CPU time.`,
	func(b *bench) {
		type load struct{ PerSecond, Visible float64 }
		var f struct {
			Open, Idle, State float64
			Echo              [2]float64
			Few, Many         load
		}
		b.inChromium(&f, "PART=live")
		b.report(row{what: "Open to 16 live tiles, p50", unit: "ms", ours: f.Open, target: atMost(500)})
		b.report(row{what: "Key to painted echo beside 15 busy tiles, p50", unit: "ms", ours: f.Echo[0], target: atMost(3)})
		b.report(row{what: "The same, p90", unit: "ms", ours: f.Echo[1]})
		b.report(row{what: "State change to tile, p50", unit: "ms", ours: f.State, target: atMost(2)})
		b.report(row{what: "16 idle tiles", unit: "ms/s", ours: f.Idle, target: atMost(1)})
		b.report(row{
			what: fmt.Sprintf("64 busy agents, for each of %.0f visible tiles", f.Many.Visible), unit: "ms/s", ours: f.Many.PerSecond / f.Many.Visible,
			peer: "16 busy agents", theirs: f.Few.PerSecond / f.Few.Visible, target: atMostTimes(1),
		})
	})

var _ = register("wall-flood", `
	Four agents print as fast as they can, one of them into a tile that takes input. The figure is the renderer's
	median resident memory in the last third of the run, against the middle third. WALL_FLOOD_SECONDS sets the length.`,
	func(b *bench) {
		var f struct{ Memory [2]float64 }
		seconds := cmp.Or(os.Getenv("WALL_FLOOD_SECONDS"), strconv.Itoa(b.count(90, 20)))
		b.inChromium(&f, "PART=flood", "SECONDS="+seconds)
		b.report(row{
			what: "Memory late in a flood of " + seconds + " s", unit: "MB", ours: f.Memory[1],
			peer: "earlier", theirs: f.Memory[0], target: atMostTimes(1.1),
		})
	})
