package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// percentile returns the sample that p percent of them do not exceed.
func percentile[T time.Duration | float64](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[min(len(samples)*p/100, len(samples)-1)]
}

func median[T time.Duration | float64](samples []T) T { return percentile(samples, 50) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// cpuTime returns what the living threads of these processes have used. It needs Linux.
func (b *bench) cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		if len(threads) == 0 {
			b.Skipf("the CPU time of process %d is not in /proc", pid)
		}
		for _, path := range threads {
			var used time.Duration
			stat, _ := os.ReadFile(path) // a thread may have ended
			_, _ = fmt.Sscan(string(stat), &used)
			total += used
		}
	}
	return total
}

// memory returns a process's proportional set size in MB. It needs Linux.
func (b *bench) memory(pid int) float64 {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		b.Skipf("the memory of process %d is not in /proc", pid)
	}
	var kiB float64
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	_, err = fmt.Sscan(rest, &kiB)
	b.check(err)
	return kiB * 1024 / 1e6
}
