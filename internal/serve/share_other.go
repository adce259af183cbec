//go:build !linux

package serve

import (
	"fmt"
	"runtime"
	"syscall"
)

// sharePort refuses. Windows has no SO_REUSEPORT, and that of macOS gives every connection to one process.
func sharePort(_, _ string, _ syscall.RawConn) error {
	return fmt.Errorf("--share-port needs Linux, as %s does not spread connections over the processes on a port: give each collector its own --listen", runtime.GOOS)
}
