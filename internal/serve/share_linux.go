package serve

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharePort lets other processes of the same user bind the address too. The kernel deals new
// connections out among them.
func sharePort(_, _ string, conn syscall.RawConn) error {
	var refused error
	err := conn.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, refused)
}
