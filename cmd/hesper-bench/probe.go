package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// The measured terminal, and what its programs print. Each mark is one
// character, which a client that redraws cannot split, and is in no workload.
const (
	probeCols, probeRows = 200, 60
	readyMark            = "¤"
	doneMarks            = "¹²³¼½¾"
)

// The echo child is cat on a raw terminal, so the kernel echoes nothing itself.
var _ = registerChild("echo", func([]string) error {
	cat, err := exec.LookPath("cat")
	if err = errors.Join(err, becomeReady()); err != nil {
		return err
	}
	return syscall.Exec(cat, []string{"cat"}, nil)
})

// The flood child prints FILE so many TIMES at each key, then that round's mark.
var _ = registerChild("flood", func(args []string) error {
	data, err := os.ReadFile(args[0])
	times, badCount := strconv.Atoi(args[1])
	if err = errors.Join(err, badCount, becomeReady()); err != nil {
		return err
	}
	for _, mark := range doneMarks {
		_, err = os.Stdin.Read(make([]byte, 1))
		for i := 0; i < times && err == nil; i++ {
			_, err = os.Stdout.Write(data)
		}
		if err != nil {
			return err
		}
		os.Stdout.WriteString("\x1b[m\r\n" + string(mark) + "\r\n")
	}
	return nil
})

func becomeReady() error {
	_, err := term.MakeRaw(0)
	os.Stdout.WriteString(readyMark + "\r\n")
	return err
}

// probe is a person's terminal with a client in it. It reads with plain
// blocking calls, so Go's scheduler adds nothing to what it times.
type probe struct {
	*bench
	name  string
	close func()
	fd    int
	buf   []byte
	state int // 0 in text, else the ESC or the byte after it that opened a sequence
	text  []byte
}

func (b *bench) probe(cmd *exec.Cmd) *probe {
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "LANG=C.UTF-8")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: probeCols, Rows: probeRows})
	b.check(err)
	p := b.watch(cmd.String(), master)
	p.close = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		master.Close()
		_ = cmd.Wait()
	})
	b.Cleanup(p.close)
	return p
}

func (b *bench) watch(name string, master *os.File) *probe {
	p := &probe{bench: b, name: name, fd: int(master.Fd()), buf: make([]byte, 64<<10)}
	b.check(unix.SetNonblock(p.fd, false))
	return p
}

func (p *probe) press(keys string) {
	_, err := unix.Write(p.fd, []byte(keys))
	p.check(err)
}

// await reads until the client prints want outside an escape sequence.
func (p *probe) await(want string) {
	for deadline := time.Now().Add(time.Minute); !bytes.Contains(p.text, []byte(want)); {
		if !p.read(deadline) {
			p.Fatalf("%s never showed %q", p.name, want)
		}
	}
	p.text = p.text[:0]
}

// pause reads and forgets for so long.
func (p *probe) pause(d time.Duration) {
	for deadline := time.Now().Add(d); p.read(deadline); {
		p.text = p.text[:0]
	}
}

func (p *probe) read(deadline time.Time) bool {
	for ready := 0; ready <= 0; {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, int(left.Milliseconds())+1)
	}
	n, err := unix.Read(p.fd, p.buf)
	if n <= 0 {
		p.Fatalf("%s closed its terminal (%v) after %q", p.name, err, p.text)
	}
	p.text = append(p.text[:0], p.text[max(0, len(p.text)-1):]...) // half a mark, perhaps
	for _, c := range p.buf[:n] {
		switch inString := p.state == ']' || p.state == 'P'; {
		case c == 0x1b:
			p.state = 0x1b
		case p.state == 0:
			p.text = append(p.text, c)
		case p.state == 0x1b && (c == '[' || c == ']' || c == 'P'):
			p.state = int(c)
		case p.state == 0x1b && c >= '0', p.state == '[' && c >= '@', inString && c == '\a':
			p.state = 0
		}
	}
	return true
}

// echoes times n keystrokes, with gap of quiet before each. Each letter
// overwrites the one before, so that a redraw cannot pass for its echo.
func (p *probe) echoes(n int, gap time.Duration) []time.Duration {
	p.press("\r ")
	p.pause(5 * time.Millisecond)
	times := make([]time.Duration, n)
	for i := range times {
		if gap > 0 {
			p.pause(gap)
		}
		letter := string(rune('a' + i%26))
		start := time.Now()
		p.press("\r" + letter)
		p.await(letter)
		times[i] = time.Since(start)
	}
	return times
}
