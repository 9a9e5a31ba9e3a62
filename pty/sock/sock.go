// Package sock makes Unix sockets that only their owner can use, at paths of
// any length.
package sock

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// MaxPath is what sockaddr_un holds on macOS; Linux holds four bytes more.
const MaxPath = 103

// ErrStranger means that the other end belongs to another user.
var ErrStranger = errors.New("the socket's peer is another user")

// Listen serves path with mode 0600, replacing a socket left there. The caller
// makes sure that no other server is alive. Closing leaves the file in place.
func Listen(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l, err := atShortPath(path, func(addr *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", addr)
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Dial connects to the socket at path.
func Dial(path string) (*net.UnixConn, error) {
	return atShortPath(path, func(addr *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, addr)
	})
}

// Peer returns the process id of the other end, or ErrStranger.
func Peer(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var uid, pid int
	var credErr error
	if err := raw.Control(func(fd uintptr) { uid, pid, credErr = credentials(int(fd)) }); err != nil {
		return 0, err
	}
	if credErr != nil {
		return 0, fmt.Errorf("read the socket's peer: %w", credErr)
	}
	if uid != os.Geteuid() {
		return 0, ErrStranger
	}
	return pid, nil
}

// atShortPath reaches a long path through a private link to its folder.
func atShortPath[T any](path string, use func(*net.UnixAddr) (T, error)) (T, error) {
	if len(path) <= MaxPath {
		return use(&net.UnixAddr{Net: "unix", Name: path})
	}
	var none T
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	tmp, err := os.MkdirTemp("/tmp", "hesper") // TMPDIR is itself long on macOS
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(tmp) }()
	link := filepath.Join(tmp, "d")
	if err := os.Symlink(dir, link); err != nil {
		return none, err
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(link, filepath.Base(path))})
}
