package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
)

var _ = register("reshape", `
	A file of the wall's source is saved, and timed until the daemon announces the rebuilt preview. The browser
	then loads it out of sight, which takes what opening the wall takes.`,
	func(b *bench) {
		m := nodetest.New(b).Node("a")
		m.Ctl("wall", "reset")
		client, last := b.localAPI(m), ""
		const file = ".config/hesper/wall/surfaces/index.ts"
		original := m.ReadFile(file)
		var times []time.Duration
		for i := range b.count(30, 8) {
			start := time.Now()
			m.WriteFile(file, fmt.Sprintf("%sconsole.debug(%d);\n", original, i))
			_ = api.WallWatch.Follow(context.Background(), client, api.None{}, func(edits api.WallEdits) error {
				if edits.Preview == last {
					return nil
				}
				last, times = edits.Preview, append(times, time.Since(start))
				return io.EOF
			})
		}
		b.report(row{what: "Saved file to rebuilt preview, p50", unit: "ms", ours: millis(median(times)), target: atMost(300)})
	})
