package nodetest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// T is the part of testing.TB that the rig needs. Programs get one from [Run].
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// ErrSkipped is wrapped by the error of a [Run] that lacked something it needs.
var ErrSkipped = errors.New("skipped")

// Run calls body outside a test, cleans up after it, and returns its failure.
func Run(log io.Writer, body func(T)) error {
	r := &runner{log: log}
	for next := func() { body(r) }; next != nil; next = r.nextCleanup() {
		var done sync.WaitGroup
		done.Go(next) // Fatalf ends the goroutine that calls it
		done.Wait()
	}
	return r.err
}

type runner struct {
	log      io.Writer
	mu       sync.Mutex
	err      error
	cleanups []func()
}

func (r *runner) Helper() {}

func (r *runner) Logf(format string, args ...any) { _, _ = fmt.Fprintf(r.log, format+"\n", args...) }

func (r *runner) Fatalf(format string, args ...any) { r.stop(fmt.Errorf(format, args...)) }

func (r *runner) Skipf(format string, args ...any) {
	r.stop(fmt.Errorf("%w: %s", ErrSkipped, fmt.Sprintf(format, args...)))
}

func (r *runner) stop(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = errors.Join(r.err, err)
	runtime.Goexit()
}

func (r *runner) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err != nil && !errors.Is(r.err, ErrSkipped)
}

func (r *runner) Cleanup(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, f)
}

func (r *runner) nextCleanup() func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.cleanups) - 1
	if last < 0 {
		return nil
	}
	next := r.cleanups[last]
	r.cleanups = r.cleanups[:last]
	return next
}

// Skip skips for a missing prerequisite. CI installs them all, so there it fails.
func Skip(t T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must not skip: "+format, args...)
	}
	// go test shows a skip only with -v, so make test collects the reasons.
	if list, err := os.OpenFile(os.Getenv("HESPER_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintf(list, "skipped: "+format+"\n", args...)
		_ = list.Close()
	}
	t.Skipf(format, args...)
}

// Tool returns the path of the first of names that is installed, or skips.
func Tool(t T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Skip(t, "needs %s, which is not on PATH", names[0])
	return ""
}

// Chromium returns the path of Chromium or Chrome, or skips.
func Chromium(t T) string {
	t.Helper()
	return Tool(t, "chromium", "chromium-browser", "google-chrome",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
}

// NeedNamespaces skips unless machines get networks of their own.
func NeedNamespaces(t T) {
	t.Helper()
	if !Isolated() {
		Skip(t, "needs network namespaces: root on Linux, with ip and nsenter")
	}
}

// Patience bounds every wait. It is long because only a failing test uses it up.
const Patience = 2 * time.Minute

// Await waits until done reports true. what completes "timed out waiting for".
func Await(t T, what string, done func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if done() {
			return nil
		}
		return errors.New("waiting for " + what)
	})
}

// Eventually waits until check returns nil, and otherwise fails with its last error.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out: %v", err)
		}
		time.Sleep(pause)
	}
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
