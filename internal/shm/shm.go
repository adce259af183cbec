// Package shm is the memory that one user's Scrub processes share on a machine: a Rate for each server
// that replays send to, and a Board of counters for each process, which `scrub inspect` reads.
//
// Each is a small file in a private folder, mapped into memory and used only through atomic operations.
// Nothing waits for a lock, so a process that is killed or stopped at any point holds up no other. Users
// keep a shared flock on their files, which the kernel drops when they die. It serves only to tell a
// file that is in use from one that can be swept away.
package shm

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/scrub/scrub/internal/bind/raw"
)

// DirVariable names the environment variable that moves the folder, as for containers that are to share one.
const DirVariable = "SCRUB_SHM_DIR"

// ErrUnsupported is what everything returns on a system other than Linux or macOS.
var ErrUnsupported = errors.New("this build for " + runtime.GOOS + " has no shared memory, which needs Linux or macOS")

const wordBytes = 8

// A region is a mapped file.
type region struct {
	file   *os.File
	memory []byte
}

func (r *region) word(i int) *atomic.Int64 {
	return raw.At[atomic.Int64](raw.To(&r.memory[i*wordBytes:][:wordBytes][0]), 0)
}
