package keeper

import (
	"strings"
	"syscall"
)

// process is one row of the system's process table.
type process struct {
	pid, parent, session int
	name                 string
	started              uint64 // tells it from a later process with its pid
	zombie               bool
}

// family is an agent's session and all that descends from it. Agents start
// their tools in sessions of their own, which a signal to one group would miss.
type family struct {
	session int
	members map[int]uint64 // start times of those met so far, by pid
}

// signal sends sig to the living members, and returns how many there are.
func (f *family) signal(sig syscall.Signal) int {
	if f.gone() {
		return 0
	}
	children := map[int][]process{}
	var queue []process
	for _, p := range processes() {
		if started, met := f.members[p.pid]; met && started == p.started || p.session == f.session {
			queue = append(queue, p)
		} else if daemon := p.session == p.pid && strings.HasPrefix(p.name, "hesper"); !daemon {
			// A daemon that the agent's hesperctl started serves every agent.
			children[p.parent] = append(children[p.parent], p)
		}
	}
	alive := 0
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		queue = append(queue, children[p.pid]...)
		f.members[p.pid] = p.started
		if !p.zombie && syscall.Kill(p.pid, sig) == nil {
			alive++
		}
	}
	return alive
}

// ParentOf returns the parent of a process, or 0 if there is no such process.
func ParentOf(pid int) int {
	p, _ := lookUp(pid)
	return p.parent
}
