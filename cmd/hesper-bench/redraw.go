package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hesper/node/nodetest"
	"hesper/pty/vt"
)

var _ = register("redraw", `
	CPU time for one full redraw of a 200×60 screen with a different true colour in every cell.
	For tmux it is the server's time for refresh-client with one client on a PTY, less its time for a command
	that draws nothing. tmux cannot build a redraw without writing it, so ours is given both ways.`,
	func(b *bench) {
		const lastCell = "@"
		output, times := append(colourOutput(1), "\b"+lastCell...), b.count(200, 20)
		theirs := millis(tmuxRedrawing(b, output, lastCell, times))

		screen := vt.New(workloadCols, workloadRows, vt.Options{})
		_, err := screen.Write(output)
		b.check(err)
		redraw := screen.AppendRedraw(nil, 0)
		timed := func(w io.Writer) float64 {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			start := threadTime(b)
			for range times {
				redraw = screen.AppendRedraw(redraw[:0], 0)
				_, err := w.Write(redraw)
				b.check(err)
			}
			return millis(threadTime(b)-start) / float64(times)
		}
		b.report(row{what: "Full redraw, built", unit: "ms", ours: timed(io.Discard), peer: "tmux", theirs: theirs, target: atMostTimes(0.1)})
		b.report(row{what: "Full redraw, built and written to a PTY", unit: "ms", ours: timed(drainedTTY(b)), peer: "tmux", theirs: theirs, target: atMostTimes(0.1)})
	})

func threadTime(b *bench) time.Duration {
	var used unix.Timespec
	b.check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used))
	return time.Duration(used.Nano())
}

// drainedTTY returns a raw terminal whose output is thrown away.
func drainedTTY(b *bench) *os.File {
	master, tty, err := pty.Open()
	b.check(err)
	b.Cleanup(func() { _ = tty.Close() })
	_, err = term.MakeRaw(int(tty.Fd()))
	b.check(err)
	go func() {
		defer master.Close()
		_, _ = io.Copy(io.Discard, master) // until tty closes
	}()
	return tty
}

// tmuxRedrawing returns the server's time for a redraw, which ends with lastCell.
func tmuxRedrawing(b *bench, output []byte, lastCell string, times int) time.Duration {
	terminal, pid := newPlayback(b, output, 1).inTmux(b, nodetest.New(b).Machine("redraw"))
	socket := strings.TrimSpace(terminal.Tmux("display", "-p", "#{socket_path}"))
	client := exec.Command("tmux", "-S", socket, "-T", "RGB", "attach")
	client.Env = []string{"TERM=xterm-256color"}
	master, err := pty.StartWithSize(client, &pty.Winsize{Cols: workloadCols, Rows: workloadRows})
	b.check(err)
	b.Cleanup(func() { _, _, _ = client.Process.Kill(), client.Wait(), master.Close() })

	buf := make([]byte, 64<<10)
	awaitRedraw := func() {
		for n := 0; !bytes.Contains(buf[:n], []byte(lastCell)); {
			n, err = master.Read(buf)
			b.check(err)
		}
	}
	awaitRedraw()
	timed := func(step func()) time.Duration {
		start := b.cpuTime(pid)
		for range times {
			step()
		}
		return (b.cpuTime(pid) - start) / time.Duration(times)
	}
	redrawing := timed(func() {
		terminal.Tmux("refresh-client")
		awaitRedraw()
	})
	return redrawing - timed(func() { terminal.Tmux("has-session") })
}
