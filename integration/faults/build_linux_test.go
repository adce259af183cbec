package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// buildDir holds the binary that the tests share. TestMain makes and removes it.
var buildDir string

// clockReaders are the files in which the servers ask the time of day. Hosts never do.
var clockReaders = []string{"controlplane/*.go", "collector/*.go", "internal/registry/*.go", "internal/store/*.go", "internal/serve/stream.go"}

// buildScrub builds the command with two switches that no release has: SABOTAGE, from the tag
// scrub_sabotage, and CLOCK_SKEW, from an overlay that moves the servers' clock.
var buildScrub = sync.OnceValues(func() (string, error) {
	overlay, err := writeClockOverlay()
	if err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "scrub")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-tags=scrub_sabotage", "-overlay", overlay, "-o", path, "../../cmd/scrub")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build scrub: %w\n%s", err, output)
	}
	return path, nil
})

func writeClockOverlay() (path string, err error) {
	sources := map[string]string{}
	for _, pattern := range clockReaders {
		skewed, err := skewSources(pattern)
		if err != nil {
			return "", err
		}
		maps.Copy(sources, skewed)
	}
	replace := map[string]string{}
	for original, source := range sources {
		replace[original] = filepath.Join(buildDir, strconv.Itoa(len(replace)))
		if err := os.WriteFile(replace[original], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

var readsClock = regexp.MustCompile(`\btime\.(Now|Since|Until)\(`)

// skewSources returns, by path, the files of one package as they are with a clock that can be moved.
func skewSources(pattern string) (map[string]string, error) {
	pattern, err := filepath.Abs(filepath.Join("..", "..", pattern))
	if err != nil {
		return nil, err
	}
	clock, err := os.ReadFile("testdata/clock.go.in")
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(pattern)
	sources := map[string]string{filepath.Join(dir, "skewed_clock.go"): strings.Replace(string(clock), "PACKAGE", filepath.Base(dir), 1)}
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if readsClock.Match(source) {
			sources[path] = readsClock.ReplaceAllString(string(source), "skewed$1(") + "\nvar _ time.Time\n"
		}
	}
	return sources, err
}
