package attach

import (
	"strconv"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TCGETS, unix.TCSETS

func ttyPath(fd int) (string, error) { return "/proc/self/fd/" + strconv.Itoa(fd), nil }
