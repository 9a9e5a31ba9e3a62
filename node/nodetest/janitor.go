package nodetest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Daemons and keepers are built to outlive whoever started them, and a test
// that times out or is interrupted runs no clean-up. So each lab has a
// janitor: a copy of this program that sweeps when its standard input closes.
const janitorVariable = "HESPER_TEST_JANITOR"

func init() {
	dir := os.Getenv(janitorVariable)
	if dir == "" {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := errors.Join(killAll(dir, nil), removeAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func startJanitor(t T, dir string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	janitor := exec.Command(self)
	janitor.Env = append(os.Environ(), janitorVariable+"="+dir, "GORACE=atexit_sleep_ms=0")
	janitor.Stderr = os.Stderr
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := janitor.StdinPipe()
	must(t, err)
	must(t, janitor.Start())
	t.Cleanup(func() { must(t, errors.Join(alive.Close(), janitor.Wait())) })
}

// killAll kills the processes whose HOME is in dir or that run in ns, again
// and again until none is left to start another.
func killAll(dir string, ns *namespace) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(5 * time.Millisecond) {
		pids, err := processesOf(dir, ns)
		if err != nil || len(pids) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v of %s survive SIGKILL", pids, dir)
		}
		// All stop before any dies, so that none records another's end.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range pids {
				_ = syscall.Kill(pid, signal) // it may have ended by itself
			}
		}
	}
}

// removeAll also removes folders that a test made read-only.
func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what is left
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// isHomeIn reports whether variable, NAME=VALUE, sets HOME to dir or below it.
func isHomeIn(variable, dir string) bool { return strings.HasPrefix(variable+"/", "HOME="+dir+"/") }
