package integration_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The go command has the last word on what importing the SDK costs a service.
func TestAFreshModuleGetsNoServerDependency(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	dir, name := t.TempDir(), strings.TrimSuffix(module, "/")
	for file, text := range map[string]string{
		"go.mod":     fmt.Sprintf("module example.com/service\n\ngo 1.26\n\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", name, root),
		"service.go": fmt.Sprintf("package service\n\nimport _ %q\n", module+"hostsdk"),
	} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// With -e it goes on without what only the tests of gRPC and the like need, which the cache may lack.
	tidy := exec.CommandContext(t.Context(), "go", "mod", "tidy", "-e")
	tidy.Dir, tidy.Env = dir, append(os.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOFLAGS=")
	output, err := tidy.CombinedOutput()
	sum, _ := os.ReadFile(filepath.Join(dir, "go.sum"))
	if err != nil && strings.Contains(string(output), "GOPROXY=off") {
		t.Skipf("the module cache lacks part of the module graph:\n%s", output)
	}
	if err != nil || !strings.Contains(string(sum), "google.golang.org/grpc ") {
		t.Fatalf("go mod tidy: %v\n%s\ngo.sum is:\n%s", err, output, sum)
	}
	if found := regexp.MustCompile(`(?m)^\S*(etcd|redis|aws)\S*`).FindAllString(string(sum), -1); found != nil {
		t.Errorf("go.sum has %v", found)
	}
}
