package nodetest

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Result is how a command ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout: %s\nstderr: %s", r.Code, tail(r.Stdout), tail(r.Stderr))
}

func tail(text string) string { return text[max(0, len(text)-6000):] }

// Process is a running command whose output is collected.
type Process struct {
	t              T
	name           string
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr syncBuffer
	read           int // how much of stdout ReadLine has returned
	ended          chan struct{}
}

// Start starts a command with a pipe for its input. It is killed when the
// test ends, and its output is logged if the test failed.
func (m *Machine) Start(program string, args ...string) *Process {
	m.t.Helper()
	cmd := m.Command(program, args...)
	stdin, err := cmd.StdinPipe()
	must(m.t, err)
	p := m.start(cmd)
	p.name, p.stdin = fmt.Sprintf("%s: %s %s", m.Name, program, strings.Join(args, " ")), stdin
	m.t.Cleanup(func() {
		p.Kill()
		if m.t.Failed() {
			m.t.Logf("%s: %v", p.name, p.Wait())
		}
	})
	return p
}

// Exec runs a command from [Machine.Command] to its end, whatever its status.
func (m *Machine) Exec(cmd *exec.Cmd) Result {
	m.t.Helper()
	return m.start(cmd).Wait()
}

func (m *Machine) start(cmd *exec.Cmd) *Process {
	m.t.Helper()
	p := &Process{t: m.t, name: m.Name + ": " + cmd.String(), cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second // a child may hold the pipes for good
	must(m.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(p.ended)
	}()
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Input writes text to the standard input.
func (p *Process) Input(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, text)
	must(p.t, err)
}

// CloseInput ends the standard input.
func (p *Process) CloseInput() { _ = p.stdin.Close() }

// ReadLine waits for the next line of standard output.
func (p *Process) ReadLine() (line string) {
	p.t.Helper()
	p.Await("a line", func() (whole bool) {
		line, _, whole = strings.Cut(p.Stdout()[p.read:], "\n")
		return whole
	})
	p.read += len(line) + 1
	return line
}

// ReadJSON decodes the next line of standard output into v.
func (p *Process) ReadJSON(v any) {
	p.t.Helper()
	line := p.ReadLine()
	if err := json.Unmarshal([]byte(line), v); err != nil {
		p.t.Fatalf("%s printed %q: %v", p.name, line, err)
	}
}

// Await is like the function [Await], but fails as soon as the process ends.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	Await(p.t, what+" from "+p.name, func() bool {
		ended := p.Ended()
		if done() {
			return true
		}
		if ended {
			p.t.Fatalf("%s ended before %s: %v", p.name, what, p.Wait())
		}
		return false
	})
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Kill()
		p.t.Fatalf("%s did not end: %v", p.name, p.Wait())
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode()}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.ended
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
