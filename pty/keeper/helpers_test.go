package keeper_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hesper/node/nodetest"
	"hesper/pty/attach"
	"hesper/pty/keeper"
	"hesper/pty/vt"
)

// run is a shell script in a real keeper.
type run struct {
	*keeper.Client
	t         *testing.T
	ctx       context.Context
	dir, work string
	pid       int
}

func start(t *testing.T, script string) *run {
	t.Helper()
	program := nodetest.Program(t, "hesper-keeper")
	ctx, cancel := context.WithTimeout(context.Background(), nodetest.Patience)
	t.Cleanup(cancel)
	r := &run{t: t, ctx: ctx, work: t.TempDir()}
	r.dir = filepath.Join(r.work, strings.Repeat("longer than a socket's path ", 4))
	var err error
	r.pid, err = keeper.Start(program, r.dir, keeper.Spec{
		Argv: []string{"sh", "-c", script}, Env: []string{"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH")},
		Dir: r.work, Cols: 80, Rows: 24, Record: filepath.Join(r.work, "recording"),
	})
	r.must(err)
	if r.Client, err = keeper.Dial(r.dir); !errors.Is(err, keeper.ErrGone) {
		r.must(err)
		t.Cleanup(func() { r.must(r.Kill(context.Background())) })
	}
	return r
}

// startRaw runs script on a raw terminal, once that is set up.
func startRaw(t *testing.T, script string) *run {
	t.Helper()
	r := start(t, "stty raw -echo; printf ready; "+script)
	r.shows("ready")
	r.event(keeper.EventSettled, 0)
	return r
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// event waits for the first event of a kind after that number.
func (r *run) event(kind keeper.EventKind, after uint64) (found keeper.Event) {
	r.t.Helper()
	enough := errors.New("found")
	err := keeper.Follow(r.ctx, r.dir, after, func(e keeper.Event) error {
		if found = e; e.Kind == kind {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		r.t.Fatalf("no %s event after %d: %v", kind, after, err)
	}
	return found
}

func (r *run) screen() *keeper.Screen {
	r.t.Helper()
	screen, err := keeper.ReadScreen(r.ctx, r.dir, 0)
	r.must(err)
	return screen
}

func (r *run) shows(text string) {
	r.t.Helper()
	nodetest.Eventually(r.t, func() error {
		if got := r.screen().Text(); !strings.Contains(got, text) {
			return fmt.Errorf("no %q in:\n%s", text, got)
		}
		return nil
	})
}

func (r *run) force(text string) {
	r.t.Helper()
	_, err := r.Write(r.ctx, keeper.Write{Force: true, Data: []byte(text)})
	r.must(err)
}

func (r *run) awaitFile(name, want string) {
	r.t.Helper()
	nodetest.Eventually(r.t, func() error {
		if got, err := os.ReadFile(filepath.Join(r.work, name)); err != nil || string(got) != want {
			return fmt.Errorf("%s holds %d bytes, %.200q, not %.200q (%w)", name, len(got), got, want, err)
		}
		return nil
	})
}

func (r *run) awaitSize(cols, rows int) {
	r.t.Helper()
	nodetest.Await(r.t, fmt.Sprint("the size ", cols, rows), func() bool {
		c, n := r.screen().Size()
		return c == cols && n == rows
	})
}

func (r *run) open(hello attach.Hello) *attach.Stream {
	r.t.Helper()
	conn, err := keeper.Connect(r.dir)
	r.must(err)
	stream, err := attach.Open(conn, hello)
	r.must(err)
	r.t.Cleanup(func() { stream.Close() })
	return stream
}

// mirror is a viewer's own terminal. Like a real one, it answers queries.
type mirror struct {
	*attach.Stream
	mu     sync.Mutex
	screen *vt.Terminal
	bytes  int
	err    error
}

func (r *run) view(o attach.Options) *mirror { return watch(r.open(attach.Hello{Options: o})) }

func watch(stream *attach.Stream) *mirror {
	m := &mirror{Stream: stream, screen: vt.New(1, 1, vt.Options{})}
	go func() {
		for err := error(nil); err == nil; {
			var update attach.Update
			update, err = stream.Next()
			m.mu.Lock()
			if update.Kind == attach.Redraw {
				m.screen = vt.New(update.Cols, update.Rows, vt.Options{Reply: func(p []byte) { _ = stream.Input(p) }})
			}
			_, _ = m.screen.Write(update.Data)
			m.bytes, m.err = m.bytes+len(update.Data), err
			m.mu.Unlock()
		}
	}()
	return m
}

func (m *mirror) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !done() {
			return fmt.Errorf("waiting for %s (%w); the viewer shows:\n%s", what, m.err, m.screen.Text())
		}
		return nil
	})
}

func (m *mirror) matches(r *run) {
	r.t.Helper()
	m.await(r.t, "the agent's screen, which was:\n"+r.screen().Text(), func() bool {
		want := r.screen() // an echo may still have been on its way
		modes := m.screen.Modes()
		modes.Graphemes = want.Modes().Graphemes // painted rows have no use for it
		return m.screen.Text() == want.Text() && m.screen.Cursor() == want.Cursor() && modes == want.Modes()
	})
}
