package main

import (
	"bufio"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/scrub/scrub/cmd/scrub/internal/demo"
	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/internal/stack"
)

// startShop starts the servers and the sample shop.
func startShop(t *testing.T) *stack.Stack {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	servers, err := stack.Start(t.Context(), stack.Config{HTTP: "127.0.0.1:0", Mount: console.Mount, Version: "test", Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { servers.Close() })
	shop, err := demo.OpenShop(t.Context(), servers.Addr(), logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { shop.Close() })
	return servers
}

// TestLiveScripts runs scripts against one shop, with SCRUB_ADDR set.
func TestLiveScripts(t *testing.T) {
	t.Parallel()
	addr := startShop(t).Addr()
	params := scriptParams("testdata/live")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("SCRUB_ADDR", addr)
		return setup(env)
	}
	// "keep NAME" puts what the last command printed in a variable.
	params.Cmds["keep"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
	}
	testscript.Run(t, params)
}

func scrub(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs lockedBuffer
	status = run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return status, out.String(), errs.String()
}

func TestDemoFindsThePlantedFaults(t *testing.T) {
	t.Parallel()
	status, stdout, stderr := scrub(t, "demo")
	if status != exitOK {
		t.Errorf("exit status %d", status)
	}
	for _, want := range []string{
		`payments-3 +\d+ +bank: JPY`,
		`(?m)^ *\d\d:\d\d:\d\d +user-417 `,
		`(?m)^Sent \d+ requests .*: \d+ pass\. Score 1\.0000`,
		`status Internal \(.*\), was OK`,
		`product\.in_stock: \d+ -> \d+`,
		`delivery_days: \d+ -> 0`,
		`products: reordered`,
	} {
		if !regexp.MustCompile(want).MatchString(stdout + stderr) {
			t.Errorf("nothing matches %s", want)
		}
	}
	if !strings.Contains(stderr, "secret") || strings.Contains(stdout+stderr, "42424242") {
		t.Error("the query for card numbers was not refused")
	}
	if t.Failed() {
		t.Logf("stdout:\n%s\nstderr:\n%s", stdout, stderr)
	}
}

func TestAMissingServerSaysHowToStartOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	status, stdout, stderr := scrub(t, "query", "--addr", listener.Addr().String(), "SELECT 1 FROM x")
	if status != exitError || stdout != "" || !strings.Contains(stderr, `"scrub dev"`) {
		t.Errorf("exit status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}

// A process is scrub, run as a shell would run it.
type process struct {
	*exec.Cmd
	stdout, stderr *os.File
}

func startProcess(t *testing.T, args ...string) process {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // Its pipes then end, and so do waits for them.
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "scrub", args...) // testscript.Main put it on PATH
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return process{cmd, stdout.(*os.File), stderr.(*os.File)}
}

// await reads lines until one matches, and returns its submatches.
func await(t *testing.T, lines *bufio.Scanner, pattern string) []string {
	t.Helper()
	var seen []string
	for re := regexp.MustCompile(pattern); lines.Scan(); seen = append(seen, lines.Text()) {
		if match := re.FindStringSubmatch(lines.Text()); match != nil {
			return match
		}
	}
	t.Fatalf("nothing matches %s in:\n%s", pattern, strings.Join(seen, "\n"))
	return nil
}

func (p process) interrupt(t *testing.T) {
	t.Helper()
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
}

func TestProcessesStopCleanly(t *testing.T) {
	t.Parallel()
	dev := startProcess(t, "dev", "--demo", "--listen", "127.0.0.1:0", "--http", "", "--data-dir", t.TempDir())
	welcome := bufio.NewScanner(dev.stderr)
	addr := await(t, welcome, `gRPC +(\S+)`)[1]
	await(t, welcome, "in memory")

	total := startProcess(t, "query", "--addr", addr, "--format", "json", "SELECT count(*) AS n FROM grpc.server FOR 1h")
	await(t, bufio.NewScanner(total.stderr), "runs for up to") // What is left of the hour depends on how long the start took.

	// As in "scrub query ... | head -100". Its rows also show that the first query has had events.
	head := startProcess(t, "query", "--addr", addr, "SELECT method FROM grpc.server FOR 1h")
	for rows, i := bufio.NewScanner(head.stdout), 0; i < 100; i++ {
		await(t, rows, "shop.v1")
	}
	head.stdout.Close()
	if err := head.Wait(); err != nil {
		t.Errorf("on a closed pipe: %v", err)
	}

	total.interrupt(t)
	var row struct{ N int }
	if err := json.NewDecoder(total.stdout).Decode(&row); err != nil || row.N == 0 {
		t.Errorf("after Ctrl-C the count is %d: %v", row.N, err)
	}
	if err := total.Wait(); err != nil && total.ProcessState.ExitCode() != exitIncomplete {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if _, stdout, stderr := scrub(t, "queries", "--addr", addr); stdout != "" || !strings.Contains(stderr, "no query is running") {
		t.Errorf("queries were left running:\n%s%s", stdout, stderr)
	}

	dev.interrupt(t)
	if err := dev.Wait(); err != nil {
		t.Errorf("scrub dev after Ctrl-C: %v", err)
	}
}

// A lockedBuffer takes writes from a command and from its servers' logs.
type lockedBuffer struct {
	mu sync.Mutex
	b  strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
