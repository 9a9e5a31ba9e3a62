package keeper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"hesper/pty/rawio"
)

// child is the agent's process and its PTY.
type child struct {
	pid int
	cmd *exec.Cmd
	pty *rawio.Conn
	// tty stays open, so that reads do not fail while a program has closed its own.
	tty *os.File

	mu       sync.Mutex
	stopping bool
	shutdown bool
	reaped   bool
	deadline time.Time
	family   family
}

func startChild(spec Spec, dir string) (*child, error) {
	if info, err := os.Stat(spec.Dir); err != nil {
		return nil, fmt.Errorf("the agent's folder: %w", err)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("the agent's folder %s: %w", spec.Dir, syscall.ENOTDIR)
	}
	env := append(spec.Env, "TERM=xterm-256color", "COLORTERM=truecolor", "PWD="+spec.Dir, EnvDir+"="+dir) //nolint:gocritic // spec is ours
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			os.Setenv("PATH", path) // where exec.Command looks
		}
	}
	c := &child{cmd: exec.Command(spec.Argv[0], spec.Argv[1:]...)}
	if err := c.openPTY(spec.Cols, spec.Rows); err != nil {
		return nil, fmt.Errorf("open a terminal: %v", err) //nolint:errorlint // must not read as the program missing
	}
	c.cmd.Env, c.cmd.Dir = env, spec.Dir
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = c.tty, c.tty, c.tty
	c.cmd.SysProcAttr = childAttributes()
	if err := c.cmd.Start(); err != nil {
		return nil, fmt.Errorf("run %s: %w", filepath.Base(spec.Argv[0]), err)
	}
	c.pid = c.cmd.Process.Pid
	c.family = family{session: c.pid, members: map[int]uint64{}}
	return c, nil
}

func (c *child) openPTY(cols, rows int) error {
	master, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer master.Close()
	c.tty = tty
	// So that Backspace in a cooked line erases a whole character.
	if modes, err := unix.IoctlGetTermios(int(tty.Fd()), getTermios); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(int(tty.Fd()), setTermios, modes)
	}
	// Only a descriptor that is non-blocking when it is wrapped joins Go's poller.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return err
	}
	if c.pty, err = rawio.New(os.NewFile(uintptr(fd), "pty")); err != nil {
		return err
	}
	return c.resize(cols, rows)
}

func (c *child) resize(cols, rows int) (err error) {
	size := &unix.Winsize{Col: uint16(cols), Row: uint16(rows)}
	closed := c.pty.Control(func(fd uintptr) { err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	return errors.Join(closed, err)
}

// foreground returns the terminal's foreground process group, or 0.
func (c *child) foreground() (group int) {
	_ = c.pty.Control(func(fd uintptr) { group, _ = unix.IoctlGetInt(int(fd), unix.TIOCGPGRP) })
	return group
}

// raw reports whether the program reads keys rather than lines.
func (c *child) raw() bool {
	modes, err := unix.IoctlGetTermios(int(c.tty.Fd()), getTermios)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

func (c *child) signalForeground(sig syscall.Signal) error {
	group := c.foreground()
	if group <= 1 {
		group = c.pid
	}
	return syscall.Kill(-group, sig)
}

// stop begins to end the agent and its family. A later call may shorten the grace.
func (c *child) stop(grace time.Duration, shutdown bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deadline := time.Now().Add(grace)
	if c.stopping && deadline.After(c.deadline) || c.reaped && !c.stopping {
		return
	}
	first := !c.stopping
	if c.stopping, c.deadline = true, deadline; first {
		c.shutdown = shutdown
	}
	if grace <= 0 {
		c.family.signal(syscall.SIGKILL)
		return
	}
	if first {
		c.family.signal(0) // meets them while their parents still live
		if group := c.foreground(); group > 1 && group != c.pid {
			_ = syscall.Kill(-group, syscall.SIGHUP)
		}
		_ = syscall.Kill(-c.pid, syscall.SIGHUP)
		_ = syscall.Kill(-c.pid, syscall.SIGCONT)
	}
	time.AfterFunc(grace/2, func() { c.signalFamily(syscall.SIGTERM) })
	time.AfterFunc(grace, func() { c.signalFamily(syscall.SIGKILL) })
}

func (c *child) signalFamily(sig syscall.Signal) (alive int, late time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.family.signal(sig), time.Since(c.deadline)
}

// wait returns when the agent has ended and, after a stop, its family too.
func (c *child) wait() Exit {
	_ = c.cmd.Wait()
	c.mu.Lock()
	c.reaped = true
	stopping := c.stopping
	exit := Exit{Code: c.cmd.ProcessState.ExitCode(), Stopped: stopping && !c.shutdown, Lost: c.shutdown}
	c.mu.Unlock()
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Signal = unix.SignalName(status.Signal())
	}
	if stopping {
		c.awaitFamily()
	}
	return exit
}

// awaitFamily polls, as there is no waiting for processes that are not one's children.
func (c *child) awaitFamily() {
	const unkillable = 5 * time.Second
	sig := syscall.SIGTERM
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		alive, late := c.signalFamily(sig)
		if alive == 0 || late > unkillable {
			return
		}
		if sig = 0; late > 0 {
			sig = syscall.SIGKILL
		}
		time.Sleep(pause)
	}
}
