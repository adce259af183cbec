package testenv

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Scrub builds the scrub command and returns its path. Linking takes seconds, so share it among subtests.
func Scrub(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scrub")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command(Program(t, "go"), "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "github.com/scrub/scrub/cmd/scrub")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build scrub: %v\n%s", err, output)
	}
	return path
}
