package agent

import (
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hesper/node/api"
	"hesper/pty/keeper"
)

// Owner returns the agent in whose process tree pid is, or "".
func (h *Host) Owner(pid int) api.AgentID {
	// An agent can call before its start has been recorded.
	h.launching.Lock()
	h.launching.Unlock() //nolint:staticcheck // a barrier
	keepers := map[int]api.AgentID{}
	h.mu.Lock()
	for id, e := range h.agents {
		if pid := e.keeper.Load(); pid != 0 {
			keepers[int(pid)] = id
		}
	}
	h.mu.Unlock()
	for ; pid > 1 && len(keepers) > 0; pid = keeper.ParentOf(pid) {
		if id, ok := keepers[pid]; ok {
			return id
		}
	}
	return ""
}

// endOrphan kills an agent that outlived its keeper, so that a resume does not
// make two. The time of its start tells it from a process that reused its pid.
func endOrphan(r Record) {
	if r.PID <= 1 {
		return
	}
	created, err := (&process.Process{Pid: int32(r.PID)}).CreateTime()
	if err == nil && time.UnixMilli(created).Sub(r.Launched).Abs() < 3*time.Second {
		_ = syscall.Kill(-r.PID, syscall.SIGKILL)
	}
}
