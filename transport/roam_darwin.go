package transport

import "golang.org/x/sys/unix"

func openRouteSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_ROUTE, unix.SOCK_RAW, unix.AF_UNSPEC)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// isNetworkChange skips the route lookups and ARP entries that make up most of
// a routing socket's traffic. The fourth byte of a message is its type.
func isNetworkChange(message []byte) bool {
	if len(message) < 4 {
		return false
	}
	kind := message[3]
	return kind == unix.RTM_NEWADDR || kind == unix.RTM_DELADDR || kind == unix.RTM_IFINFO
}
