// Package testenv starts the real servers that integration tests run against. Each listens on
// loopback, has a directory of its own, and is stopped when the test ends.
//
// A test that needs a program which is not on PATH is skipped, unless SCRUB_TEST_REQUIRE_SERVERS=1,
// when it fails. With SCRUB_TEST_SKIP_SERVERS=1 it is skipped even if the program is there.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is long so that a starved machine does not fail a test.
const Patience = 90 * time.Second

// Program returns the path of a program, or skips or fails the test if it is missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv("SCRUB_TEST_SKIP_SERVERS") == "1" {
		t.Skipf("it needs %s", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("SCRUB_TEST_REQUIRE_SERVERS") == "1" {
			t.Fatalf("%s is required: %v", name, err)
		}
		t.Skipf("%s is not on PATH", name)
	}
	return path
}

var portsGiven sync.Map

// FreePort returns a loopback port that is free now, and that it has not returned before.
func FreePort(t testing.TB) int {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		_ = listener.Close()
		if _, given := portsGiven.LoadOrStore(port, true); !given {
			return port
		}
	}
}

// FreeAddr is FreePort as host:port.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return "127.0.0.1:" + strconv.Itoa(FreePort(t))
}

// Eventually polls until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// Process is a program that a test has started.
type Process struct {
	*os.Process
	exited chan struct{}
}

// Start runs cmd until the test ends. Output that the caller has not redirected is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = output
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Most are killed.
	}()
	t.Cleanup(func() {
		p.Kill()
		if text, _ := os.ReadFile(output.Name()); t.Failed() && len(text) > 0 {
			t.Logf("the output of %s ended:\n%s", filepath.Base(cmd.Path), text[max(len(text)-2000, 0):])
		}
	})
	return p
}

// Kill stops the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.Process.Kill() // It may have exited already.
	<-p.exited
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }
