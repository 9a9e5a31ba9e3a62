package nodetest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Isolated reports whether machines get network namespaces of their own.
func Isolated() bool { return isolated() }

var isolated = sync.OnceValue(func() bool {
	ns, err := newNamespace()
	if err == nil {
		ns.close()
	}
	return err == nil
})

// namespace is a network namespace with no name. An open file keeps it alive,
// so it cannot outlast this process and the lab's.
type namespace struct{ file *os.File }

const threadNamespace = "/proc/thread-self/ns/net"

func newNamespace() (*namespace, error) {
	ns := &namespace{}
	err := visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		ns.file, err = os.Open(threadNamespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	if err := ns.script("link set lo up", "ip", "-batch", "-"); err != nil {
		ns.close()
		return nil, err
	}
	return ns, nil
}

func (ns *namespace) close() { _ = ns.file.Close() }

func (ns *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd()) }

// do calls f on a thread inside the namespace. Sockets that f opens stay there.
func (ns *namespace) do(f func() error) error {
	return visit(func() error { return unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET) }, f)
}

func visit(enter, f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			result <- err
			return
		}
		defer home.Close()
		if err = enter(); err == nil {
			err = f()
		}
		// A thread that cannot get home stays locked, and so ends here.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}

// command returns a command that keeps its process id inside the namespace.
func (ns *namespace) command(program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + ns.path(), "--", program}, args...)...)
}

// openTap makes a tap device that lives until the returned file is closed.
func (ns *namespace) openTap(name string) (tap *os.File, err error) {
	err = ns.do(func() error {
		request, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
			_ = unix.Close(fd)
			return err
		}
		tap = os.NewFile(uintptr(fd), name)
		return nil
	})
	return tap, err
}

// sleepUntil is exact to some tens of microseconds. Go's timers can be a
// millisecond late, which is as much as the benchmarks set out to measure.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		pause := unix.NsecToTimespec(left.Nanoseconds())
		_ = unix.Nanosleep(&pause, nil)
	}
}

// processesOf lists the live processes whose HOME is in dir or that run in ns,
// which may be nil.
func processesOf(dir string, ns *namespace) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var inside os.FileInfo
	if ns != nil {
		if inside, err = ns.file.Stat(); err != nil {
			return nil, err
		}
	}
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && pid != os.Getpid() && belongs("/proc/"+entry.Name(), dir, inside) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

func belongs(process, dir string, ns os.FileInfo) bool {
	if ns != nil {
		if its, err := os.Stat(process + "/ns/net"); err == nil && os.SameFile(its, ns) {
			return true
		}
	}
	environ, _ := os.ReadFile(process + "/environ") // unreadable: ended, or not ours
	for variable := range bytes.SplitSeq(environ, []byte{0}) {
		if isHomeIn(string(variable), dir) {
			return true
		}
	}
	return false
}
