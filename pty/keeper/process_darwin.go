package keeper

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Setctty: true}
}

func lookUp(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return describe(info), true
}

func processes() []process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, len(infos))
	for i := range infos {
		all[i] = describe(&infos[i])
	}
	return all
}

func describe(info *unix.KinfoProc) process {
	const zombie = 5 // SZOMB
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return process{
		pid: pid, parent: int(info.Eproc.Ppid), session: session,
		name:    unix.ByteSliceToString(info.Proc.P_comm[:]),
		started: uint64(info.Proc.P_starttime.Nano()),
		zombie:  info.Proc.P_stat == zombie,
	}
}

// gone has no shortcut here, where one call lists every process.
func (*family) gone() bool { return false }
