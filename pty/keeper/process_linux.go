package keeper

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TCGETS, unix.TCSETS

// childAttributes ends the agent with its keeper, so that a resume never meets a survivor.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGKILL}
}

func lookUp(pid int) (process, bool) {
	// Not os.ReadFile, which would start the poller in every hook.
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer unix.Close(fd)
	var buf [512]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return process{}, false
	}
	// "pid (name) state parent group session ...", where the name may hold anything.
	line := string(buf[:n])
	open, shut := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[shut+1:])
	if open < 0 || shut < open || len(fields) < 20 {
		return process{}, false
	}
	p := process{pid: pid, name: line[open+1 : shut], zombie: fields[0] == "Z"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.session, _ = strconv.Atoi(fields[3])
	p.started, _ = strconv.ParseUint(fields[19], 10, 64)
	return p, true
}

func pids() (all []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

// gone reports whether the session is empty and no known member is left. That
// takes a fraction of the time of reading every process.
func (f *family) gone() bool {
	for _, pid := range pids() {
		_, met := f.members[pid]
		if session, err := unix.Getsid(pid); met || session == f.session || err != nil && !errors.Is(err, unix.ESRCH) {
			return false
		}
	}
	return true
}

func processes() []process {
	var all []process
	for _, pid := range pids() {
		if p, ok := lookUp(pid); ok {
			all = append(all, p)
		}
	}
	return all
}
