package nodetest

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Isolated reports whether machines get network namespaces of their own.
func Isolated() bool { return false }

// namespace is never made on macOS.
type namespace struct{}

func newNamespace() (*namespace, error)                { return nil, errors.ErrUnsupported }
func (*namespace) close()                              {}
func (*namespace) path() string                        { return "" }
func (*namespace) do(func() error) error               { return errors.ErrUnsupported }
func (*namespace) command(string, ...string) *exec.Cmd { return &exec.Cmd{Err: errors.ErrUnsupported} }
func (*namespace) openTap(string) (*os.File, error)    { return nil, errors.ErrUnsupported }

func sleepUntil(due time.Time) { time.Sleep(time.Until(due)) }

// processesOf lists the live processes whose HOME is in dir.
func processesOf(dir string, _ *namespace) ([]int, error) {
	table, err := output(exec.Command("/bin/ps", "-xwwE", "-o", "pid=,command="))
	var pids []int
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if slices.ContainsFunc(words, func(word string) bool { return isHomeIn(word, dir) }) {
			if pid, err := strconv.Atoi(words[0]); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids, err
}
