//go:build long && linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hesper/node/nodetest"
	"hesper/pty/keeper"
)

const limitMiB = 1 << 20

var limitPeakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// limitUse returns a process's peak of resident memory in MiB, and its CPU time.
func limitUse(pid int) (peak int, cpu float64) {
	status := poolMust(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	times := poolMust((&process.Process{Pid: int32(pid)}).Times())
	return poolMust(strconv.Atoi(string(limitPeakLine.FindSubmatch(status)[1]))) >> 10, times.User + times.System
}

// limitCaps holds the most resident memory, in MiB, that each process may have.
type limitCaps map[int]int

func limitKeeper(a nodetest.Agent) int { return keeper.ParentOf(a.PID) }

// during runs job within the caps, and logs what it cost.
func (caps limitCaps) during(t *testing.T, what string, job func()) {
	t.Helper()
	var cpu float64
	for pid := range caps {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil { // resets the peak
			t.Fatal(err)
		}
		_, before := limitUse(pid)
		cpu -= before
	}
	began := time.Now()
	job()
	peaks := map[string]int{}
	for pid, most := range caps {
		peak, after := limitUse(pid)
		name := poolMust((&process.Process{Pid: int32(pid)}).Name())
		if cpu, peaks[name] = cpu+after, max(peaks[name], peak); peak > most {
			t.Errorf("%s: %s held %d MiB, over %d", what, name, peak, most)
		}
	}
	t.Logf("%s: %v, %.2f s of CPU, peaks in MiB %v", what, time.Since(began).Round(10*time.Millisecond), cpu, peaks)
}

// limitCtl runs hesperctl on some input, unable to get more than 256 MiB.
func limitCtl(t *testing.T, m *nodetest.Machine, input io.Reader, args ...string) nodetest.Result {
	cmd := m.Command("prlimit", append([]string{fmt.Sprint("--data=", 256*limitMiB), nodetest.Program(t, "hesperctl")}, args...)...)
	cmd.Stdin = input
	return m.Exec(cmd)
}

// limitNamed expects a refusal that names the limit.
func limitNamed(t *testing.T, result nodetest.Result, limit string) {
	t.Helper()
	if result.Code <= 0 || !strings.Contains(result.Stderr, limit) {
		t.Errorf("want a refusal that names %s, got %v", limit, result)
	}
}

// limitFill is so many bytes of a pattern, without holding them.
func limitFill(pattern string, size int) io.Reader {
	return io.LimitReader(&limitEndless{block: strings.Repeat(pattern, 4096)}, int64(size))
}

type limitEndless struct {
	block string
	at    int
}

func (e *limitEndless) Read(p []byte) (int, error) {
	n := copy(p, e.block[e.at:])
	e.at = (e.at + n) % len(e.block)
	return n, nil
}

// limitPuppet starts an agent of a kind whose program runs the shell commands
// that it is given. run returns when one has ended.
func limitPuppet(m *nodetest.Machine, kind string, flags ...string) (a nodetest.Agent, run func(command string)) {
	m.WriteFile("puppet", "#!/bin/sh\ncd; while read -r command <orders; do eval \"$command\"; echo >obeyed; done\n")
	m.WriteFile(m.ConfigDir+"/profiles.json", fmt.Sprintf(`{"puppet": {"kind": %q, "argv": [%q]}}`, kind, m.Path("puppet")))
	m.Run("mkfifo", "orders", "obeyed")
	a = m.NewAgent(append([]string{"--profile", "puppet"}, flags...)...)
	a = m.AwaitAgent(a.ID, "a process", func(a nodetest.Agent) bool { return a.PID != 0 })
	return a, func(command string) { m.Run("sh", "-c", `printf '%s\n' "$1" >orders; cat obeyed`, "sh", command) }
}
