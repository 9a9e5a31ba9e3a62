package rawio

import "syscall"

// macOS allows system calls only through libSystem, which Go enters the ordinary way.

func read(fd int, p []byte) (int, error)  { return syscall.Read(fd, p) }
func write(fd int, p []byte) (int, error) { return syscall.Write(fd, p) }
