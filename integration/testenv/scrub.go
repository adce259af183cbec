package testenv

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Scrub builds the scrub command and returns its path. Linking takes seconds, so share it among subtests.
func Scrub(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scrub")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	// The benchmarks' module lacks the command's dependencies, so it is built in its own.
	root, err := exec.Command(Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", "github.com/scrub/scrub").Output()
	if err != nil {
		t.Fatalf("find scrub's source: %v", err)
	}
	build := exec.Command(Program(t, "go"), "-C", strings.TrimSpace(string(root)), "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/scrub")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build scrub: %v\n%s", err, output)
	}
	return path
}
