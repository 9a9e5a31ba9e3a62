package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hesper/node/nodetest"
	"hesper/pty/keeper"
)

var _ = register("hook", `
	"hesper-keeper hook" gives a 1 KB payload to a live keeper and waits until it is journalled.
	Its runs alternate with those of a Go program whose main is empty. Each is timed from start to exit.`,
	func(b *bench) {
		dir, program := nodetest.New(b).Dir, nodetest.Program(b, "hesper-keeper")
		empty, payload, run := filepath.Join(dir, "empty"), filepath.Join(dir, "payload"), filepath.Join(dir, "run")
		b.check(os.WriteFile(empty+".go", []byte("package main\nfunc main() {}\n"), 0o600))
		b.check(exec.Command(nodetest.Tool(b, "go"), "build", "-o", empty, empty+".go").Run())
		b.check(os.WriteFile(payload, []byte(strings.Repeat("x", 1000)), 0o600))
		_, err := keeper.Start(program, run, keeper.Spec{Argv: []string{"/bin/cat"}})
		b.check(err)
		client, err := keeper.Dial(run)
		b.check(err)
		b.Cleanup(func() { _ = client.Kill(context.Background()) })

		timed := func(argv ...string) time.Duration {
			stdin, err := os.Open(payload)
			b.check(err)
			defer stdin.Close()
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Stdin, cmd.Env = stdin, []string{keeper.EnvDir + "=" + run}
			start := time.Now()
			b.check(cmd.Run())
			return time.Since(start)
		}
		var ours, theirs []time.Duration
		for range b.count(1000, 200) {
			ours, theirs = append(ours, timed(program, "hook")), append(theirs, timed(empty))
		}
		events, err := keeper.Events(run, 1)
		b.check(err)
		if len(events) != len(ours) {
			b.Fatalf("%d of %d hooks were journalled", len(events), len(ours))
		}
		b.report(row{
			what: "Hook call, p50", unit: "µs", ours: micros(median(ours)),
			peer: "empty Go program", theirs: micros(median(theirs)), target: atMostTimes(1.2),
		})
	})
