package attach

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA

// ttyPath finds the terminal's own device: opening /dev/fd/N would share its
// blocking mode, and kqueue cannot watch /dev/tty.
func ttyPath(fd int) (string, error) {
	var want, have unix.Stat_t
	if err := unix.Fstat(fd, &want); err != nil {
		return "", err
	}
	paths, _ := filepath.Glob("/dev/ttys*")
	for _, path := range paths {
		if unix.Stat(path, &have) == nil && have.Rdev == want.Rdev {
			return path, nil
		}
	}
	return "", errors.New("the terminal has no device of its own")
}
