package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hesper/node/nodetest"
	"hesper/pty/keeper"
)

var _ = register("parse", `
	cat writes the same output to a 200×60 PTY, read once by a keeper and once by a tmux server, neither with
	a viewer or a recording. The figure is bytes over the reading process's whole CPU time, system calls included.
	ASCII is a scrolling log; dense colour has a true colour per cell; TUI repaints styled rows; CJK includes emoji
	and combining marks; the recordings are turns of Claude Code, Codex and OpenCode, queries included.`,
	func(b *bench) {
		const sample = 2 << 20
		machine := nodetest.New(b).Machine("parse")
		for _, w := range []struct {
			name   string
			output []byte
		}{
			{"ASCII", asciiOutput(sample)},
			{"dense colour", colourOutput(sample)},
			{"TUI", tuiOutput(sample)},
			{"CJK", cjkOutput(sample)},
			{"recordings", recordedOutput(b)},
		} {
			times := b.count(48<<20, 8<<20) / len(w.output)
			megabytes := float64(times*len(w.output)) / 1e6
			b.report(row{
				what: "Output parsed per CPU-second, " + w.name, unit: "MB",
				ours: megabytes / keeperParsing(b, newPlayback(b, w.output, times)).Seconds(),
				peer: "tmux", theirs: megabytes / tmuxParsing(b, machine, newPlayback(b, w.output, times)).Seconds(),
				target: atLeastTimes(2),
			})
		}
	})

// playback is a shell script that prints some output, and then stays.
type playback struct{ dir, script string }

const playbackEnd = "played to the end"

func newPlayback(b *bench, output []byte, times int) playback {
	dir := nodetest.New(b).Dir
	b.check(os.WriteFile(filepath.Join(dir, "output"), output, 0o600))
	// The first cat takes the answers to queries.
	return playback{dir, fmt.Sprintf(`stty raw -echo; cat </dev/tty >/dev/null & cat%s; printf '\033[H%s'; : >played; wait`,
		strings.Repeat(" output", times), playbackEnd)}
}

// await looks at the screen only once all is written, as looking costs CPU time.
func (p playback) await(b *bench, screen func() string) {
	nodetest.Await(b, "the output to be written", func() bool {
		_, err := os.Stat(filepath.Join(p.dir, "played"))
		return err == nil
	})
	nodetest.Await(b, "the output to be shown", func() bool { return strings.HasPrefix(screen(), playbackEnd) })
}

// inTmux plays p to its end, and returns the terminal and its server's process.
func (p playback) inTmux(b *bench, machine *nodetest.Machine) (*nodetest.Terminal, int) {
	terminal := machine.Terminal(workloadCols, workloadRows, p.dir, "/bin/sh", "-c", p.script)
	p.await(b, terminal.Screen)
	pid, err := strconv.Atoi(strings.TrimSpace(terminal.Tmux("display", "-p", "#{pid}")))
	b.check(err)
	return terminal, pid
}

func tmuxParsing(b *bench, machine *nodetest.Machine, p playback) time.Duration {
	_, pid := p.inTmux(b, machine)
	return b.cpuTime(pid)
}

func keeperParsing(b *bench, p playback) time.Duration {
	run := filepath.Join(p.dir, "run")
	pid, err := keeper.Start(nodetest.Program(b, "hesper-keeper"), run, keeper.Spec{
		Argv: []string{"/bin/sh", "-c", p.script}, Env: []string{"PATH=" + os.Getenv("PATH")},
		Dir: p.dir, Cols: workloadCols, Rows: workloadRows,
	})
	b.check(err)
	client, err := keeper.Dial(run)
	b.check(err)
	b.Cleanup(func() { _ = client.Kill(context.Background()) })
	p.await(b, func() string {
		screen, err := client.Screen(context.Background(), 0)
		b.check(err)
		return screen.Text()
	})
	return b.cpuTime(keeper.ParentOf(pid))
}
