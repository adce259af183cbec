package scale

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scrub/scrub/integration/testenv"
)

// cpu is the processor time that a process has used.
func cpu(b *testing.B, p *testenv.Process) time.Duration {
	var used unix.Timespec
	must(0, unix.ClockGettime(int32(^p.Pid<<3|2), &used))(b) // This is how clock_getcpuclockid(3) names the clock.
	return time.Duration(used.Nano())
}

// resident is the bytes of memory that a process occupies.
func resident(b *testing.B, p *testenv.Process) int64 {
	var size, pages int64
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.Pid)))(b)), &size, &pages))(b)
	return pages * int64(os.Getpagesize())
}
