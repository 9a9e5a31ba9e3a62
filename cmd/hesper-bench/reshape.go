package main

import "strconv"

var _ = register("reshape", `
	The wall is open in Chromium at 1920×1080 with four agents. A script of its source is saved, and timed until
	the window shows the preview that has the change and all four of its tiles have drawn text.`,
	func(b *bench) {
		var f struct{ Shown float64 }
		b.inChromium(&f, "PART=reshape", "COUNT="+strconv.Itoa(b.count(21, 7)))
		b.report(row{what: "Saved file to changed wall, p50", unit: "ms", ours: f.Shown, target: atMost(300)})
	})
