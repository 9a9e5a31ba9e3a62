package keeper_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
	"hesper/pty/attach"
	"hesper/pty/keeper"
	"hesper/pty/record"
)

func TestARunIsReadableAfterItsKeeperHasGone(t *testing.T) {
	t.Parallel()
	r := start(t, `printf '\033]7501;state=working\033\\\033]133;D;0\a'; seq 100; printf 'last words'; exit 3`)
	if exit := r.event(keeper.EventExit, 0).Exit; *exit != (keeper.Exit{Code: 3}) {
		t.Fatalf("exit %+v", exit)
	}
	events, err := keeper.Events(r.dir, 0)
	r.must(err)
	if len(events) < 4 || events[0].PID != r.pid || events[1].Text != "state=working" || events[2].Text != "D;0" {
		t.Fatalf("journal %+v", events)
	}
	if _, err := keeper.Dial(r.dir); !errors.Is(err, keeper.ErrGone) {
		t.Fatal(err)
	}
	if screen := r.screen(); !screen.Final || !strings.Contains(screen.Text(), "last words") || screen.Scrollback(1000)[0] != "1" {
		t.Fatalf("final screen:\n%s", screen.Text())
	}
	var recorded []byte
	for chunk, err := range record.Read(filepath.Join(r.work, "recording")) {
		r.must(err)
		recorded = append(recorded, chunk.Data...)
	}
	if !strings.HasSuffix(string(recorded), "99\r\n100\r\nlast words") {
		t.Fatalf("recorded %q", recorded)
	}
	if _, err := keeper.Start("unused", r.dir, keeper.Spec{Argv: []string{"true"}}); !errors.Is(err, keeper.ErrUsed) {
		t.Fatal(err)
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	program, dir := nodetest.Program(t, "hesper-keeper"), t.TempDir()
	for _, c := range []struct {
		spec keeper.Spec
		want error
		text string
	}{
		{keeper.Spec{Argv: []string{"no-such-cli"}, Env: []string{"PATH=/bin"}}, exec.ErrNotFound, "no-such-cli"},
		{keeper.Spec{Argv: []string{"/no/such/cli"}}, fs.ErrNotExist, "/no/such/cli"},
		{keeper.Spec{Argv: []string{"/dev/null"}}, fs.ErrPermission, "/dev/null"},
		{keeper.Spec{Argv: []string{"/bin/sh"}, Dir: "/no/folder"}, fs.ErrNotExist, "/no/folder"},
	} {
		if _, err := keeper.Start(program, dir, c.spec); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%v: %v", c.spec, err)
		}
	}
}

func TestAVanishedKeeperIsALostExit(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		r := startRaw(t, "exec cat")
		r.must(syscall.Kill(keeper.ParentOf(r.pid), sig))
		if exit := r.event(keeper.EventExit, 0).Exit; !exit.Lost || exit.Stopped {
			t.Errorf("%v: %+v", sig, exit)
		}
	}
}

func TestStopEndsTheWholeFamilyAndKeepsTheScreen(t *testing.T) {
	t.Parallel()
	// The first is deaf to both gentle signals, in a session of its own.
	nodetest.Tool(t, "perl")
	r := start(t, `perl -MPOSIX -e '$|=1; setsid; $SIG{HUP}=$SIG{TERM}="IGNORE"; print "\e[?1049hpid $$.\n"; sleep 999' &
		trap 'printf "\033[?1049l"; exit 0' HUP; wait`)
	r.shows(".")
	pid, err := strconv.Atoi(strings.Trim(strings.Fields(r.screen().Text())[1], "."))
	r.must(err)
	r.must(r.Stop(r.ctx, 200*time.Millisecond))
	state, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	if len(state) > 0 && state[0] != 'Z' {
		t.Errorf("process %d lives on: %s", pid, state)
	}
	if exit := r.event(keeper.EventExit, 0).Exit; !exit.Stopped || !strings.Contains(r.screen().Text(), "pid") {
		t.Errorf("%+v, showing %q", exit, r.screen().Text())
	}
}

func TestAShellsCommandsAreForegroundEvents(t *testing.T) {
	t.Parallel()
	r := start(t, "exec sh -i")
	r.event(keeper.EventSettled, 0)
	r.force("cat\r")
	running := r.event(keeper.EventForeground, 0)
	r.must(r.Signal(r.ctx, syscall.SIGINT))
	if back := r.event(keeper.EventForeground, running.Seq); running.PID == r.pid || back.PID != r.pid {
		t.Fatalf("%+v, then %+v", running, back)
	}
}

func TestGuardedWrite(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec cat >typed")
	viewer := r.view(attach.Options{})
	before := r.screen()

	r.must(viewer.Input([]byte("\x1b[I\x1b[<35;1;1M")))
	r.awaitFile("typed", "\x1b[I\x1b[<35;1;1M")
	write := keeper.Write{Key: "one", After: before.Seq, Output: before.Output, Data: []byte("1")}
	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if seq, err := r.Write(r.ctx, write); err == nil && seq == before.Seq+1 {
				wins.Add(1)
			}
		})
	}
	if racers.Wait(); wins.Load() != 8 {
		t.Fatalf("%d of 8 repeats got the first one's number", wins.Load())
	}

	r.must(viewer.Input([]byte("secret\r")))
	r.awaitFile("typed", "\x1b[I\x1b[<35;1;1M1secret\r")
	if _, err := r.Write(r.ctx, keeper.Write{Key: "two", After: before.Seq + 1, Data: []byte("2")}); !errors.Is(err, keeper.ErrStale) {
		t.Fatalf("a write after a keystroke: %v", err)
	}
	keys := r.event(keeper.EventKeys, 0)
	if !slices.Equal(keys.Keys.Classes, []keeper.KeyClass{keeper.KeyText, keeper.KeyEnter}) {
		t.Fatalf("%+v", keys.Keys)
	}
	if _, err := r.Write(r.ctx, keeper.Write{After: keys.Seq, Output: before.Output - 1}); !errors.Is(err, keeper.ErrStale) {
		t.Fatalf("a write after output: %v", err)
	}
	_, err := r.Write(r.ctx, keeper.Write{Key: "two", After: keys.Seq, Data: []byte("2")})
	r.must(err)
	r.awaitFile("typed", "\x1b[I\x1b[<35;1;1M1secret\r2")
}

func TestHooks(t *testing.T) {
	t.Parallel()
	r := startRaw(t, `echo plain | hesper-keeper hook one 'two words'; read key
		echo asks | hesper-keeper hook --wait >reply; echo $? >>reply
		sh -c 'hesper-keeper hook --wait nested </dev/null & read key; kill $!; wait'
		head -c 17000000 /dev/zero | hesper-keeper hook --wait; exec cat`)
	plain := r.event(keeper.EventHook, 0)
	if h := plain.Hook; string(h.Payload) != "plain\n" || !slices.Equal(h.Args, []string{"one", "two words"}) || h.Waiting ||
		!h.Inside || len(h.Ancestors) != 1 || h.Ancestors[0].PID != r.pid {
		t.Fatalf("%+v", h)
	}
	r.force("\n") // the first hook does not wait for a slow keeper, so the next could overtake it
	asks := r.event(keeper.EventHook, plain.Seq)
	if _, err := r.Reply(r.ctx, asks.Seq, keeper.Write{After: asks.Seq - 1}); !errors.Is(err, keeper.ErrStale) {
		t.Fatalf("a stale reply: %v", err)
	}
	_, err := r.Reply(r.ctx, asks.Seq, keeper.Write{Force: true, Data: []byte("allow ")})
	r.must(err)
	if _, err := r.Reply(r.ctx, asks.Seq, keeper.Write{Force: true, Data: []byte("deny ")}); !errors.Is(err, keeper.ErrHookGone) {
		t.Fatalf("a second reply: %v", err)
	}
	r.awaitFile("reply", "allow 0\n")

	nested := r.event(keeper.EventHook, asks.Seq)
	r.force("\n")
	if gone := r.event(keeper.EventHookGone, 0); gone.Of != nested.Seq || len(nested.Hook.Ancestors) != 2 {
		t.Fatalf("%+v ended %+v", gone, nested.Hook)
	}
	if h := r.event(keeper.EventHook, nested.Seq).Hook; !h.TooLarge || len(h.Payload) > 0 {
		t.Fatalf("kept %d bytes", len(h.Payload))
	}
}

func TestAHookNeverStallsFailsOrLosesItsPayload(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec cat")
	hook := func(dir string, stdin io.Reader) {
		cmd := exec.CommandContext(r.ctx, nodetest.Program(t, "hesper-keeper"), "hook")
		cmd.Env, cmd.Stdin = []string{keeper.EnvDir + "=" + dir}, stdin
		if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("%v: %s", err, out)
		}
	}
	hook("/no/keeper", nil)

	late, writer, err := os.Pipe()
	r.must(err)
	defer late.Close()
	hook(r.dir, late)
	_, err = writer.WriteString("written after the hook returned")
	r.must(errors.Join(err, writer.Close()))
	first := r.event(keeper.EventHook, 0)

	frozen, large := keeper.ParentOf(r.pid), strings.Repeat("0123456789", 200_000)
	r.must(syscall.Kill(frozen, syscall.SIGSTOP))
	hook(r.dir, strings.NewReader(large))
	r.must(syscall.Kill(frozen, syscall.SIGCONT))
	second := r.event(keeper.EventHook, first.Seq)
	if string(first.Hook.Payload) != "written after the hook returned" || string(second.Hook.Payload) != large {
		t.Fatalf("journalled %q and %d bytes", first.Hook.Payload, len(second.Hook.Payload))
	}
}

func TestGarbageOnTheSocketHarmsNothing(t *testing.T) {
	t.Parallel()
	r := startRaw(t, "exec cat")
	viewer := r.view(attach.Options{})
	hello := string(attach.AppendFrame(nil, attach.FrameHello, []byte("{}")))
	for _, garbage := range []string{
		"GET / HTTP/1.1\r\n\r\n", "H\xff\xff\xff\xff", "H\x00\x00\x00\x01{", "C\x00\x00\x00\x00P\x00\x00\x00\x02[]",
		string(attach.AppendJSON(nil, attach.FrameHello, attach.Options{Cols: 1001, Rows: 1})),
		string(attach.AppendJSON(nil, attach.FrameHello, attach.Hello{TTY: new(attach.TTYState)})),
		hello + "s\x00\x00\x00\x01x", hello + "z\x00\x00\x00\x0b{\"cols\":-1}",
	} {
		conn, err := keeper.Connect(r.dir)
		r.must(err)
		_, err = conn.Write([]byte(garbage))
		r.must(err)
		r.must(conn.SetDeadline(time.Now().Add(nodetest.Patience)))
		for err == nil {
			_, err = conn.Read(make([]byte, 4096))
		}
		if conn.Close(); os.IsTimeout(err) {
			t.Errorf("%q was not dropped", garbage)
		}
	}
	r.must(viewer.Input([]byte(" still here")))
	r.shows("ready still here")
	viewer.matches(r)
}
