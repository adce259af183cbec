package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/scrub/scrub/cmd/scrub/internal/shop"
	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
)

// TestDocsExamplesRun runs the shell, the SQL and the tokens files of every page, and the examples in
// help, against the sample shop. A command gets Ctrl-C once it is under way, and must not end in an error.
func TestDocsExamplesRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	t.Parallel()
	w := newDocsWorld(t)
	scripts := map[string][]string{}
	for path, page := range readPages(t) {
		scripts[filepath.Base(path)] = scriptsOf(page)
	}
	for _, cmd := range commandTree().Commands() {
		scripts["help"] = append(scripts["help"], cmd.Example)
	}
	var pages sync.WaitGroup
	for name, scripts := range scripts {
		pages.Go(func() { t.Run(name, func(t *testing.T) { w.runPage(t, name, scripts) }) })
	}
	pages.Wait()
}

// scriptsOf turns a page's examples into shell.
func scriptsOf(page string) (scripts []string) {
	feed := func(command, input string) {
		scripts = append(scripts, command+" <<'END'\n"+strings.TrimSpace(input)+"\nEND\n")
	}
	for _, m := range fenced.FindAllStringSubmatch(page, -1) {
		switch language, text := m[1], m[2]; {
		case language == "sh":
			scripts = append(scripts, text)
		case strings.HasPrefix(text, "$ "): // a command, and what it prints
			command := ""
			for line := range strings.Lines(text[2:]) {
				command += line
				if _, err := parseShell(command); err == nil {
					break
				}
			}
			scripts = append(scripts, command)
		case strings.HasPrefix(text, "-- DuckDB"):
			feed("duckdb -bail", text)
		case language == "sql":
			for query := range strings.SplitSeq(text, "\n\n") {
				feed("scrub query -", query)
			}
		case language == "text tokens":
			feed("scrub tokens /dev/stdin", text)
		case language == "json" && strings.Contains(text, `"key":`):
			feed("curl 127.0.0.1:7480/v1/events --data-binary @-", text)
		}
	}
	return scripts
}

func parseShell(script string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(script), "")
}

// A docsWorld is everything that the examples talk to, all on loopback.
type docsWorld struct {
	// standIns replace the addresses and places that examples make up.
	standIns *strings.Replacer
	own      []string // the addresses that may be dialled
	env      []string
}

func newDocsWorld(t *testing.T) *docsWorld {
	servers := startShop(t)
	startBidder(t, servers.Addr())
	build, err := shop.StartCandidate(shop.Regressions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { build.Close() })
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, order) }))
	t.Cleanup(web.Close)

	prepare := func(args ...string) string {
		status, stdout, stderr := scrub(t, append(args, "--addr", servers.Addr())...)
		if status == exitError {
			t.Fatalf("scrub %v: %s", args, stderr)
		}
		return strings.TrimSpace(stdout)
	}
	prepare("capture", "grpc.server", "--all", "--limit", "50")
	id := prepare("query", "--detach", "SELECT count(*) FROM search FOR 1h")
	return &docsWorld{
		own: []string{servers.Addr(), servers.HTTPAddr(), build.Addr(), web.Listener.Addr().String()},
		env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GORACE=" + os.Getenv("GORACE"), "SCRUB_ADDR=" + servers.Addr(), "id=" + id},
		standIns: strings.NewReplacer(
			"127.0.0.1:7400", servers.Addr(), "127.0.0.1:7480", servers.HTTPAddr(),
			"localhost:9000", build.Addr(), "localhost:9001", build.Addr(),
			"https://staging.example.com", web.URL, "https://api.example.com", web.URL,
			"s3://logs/AWSLogs/", "access.log", "/var/log/nginx/", "access.log",
			"s3://acme-exports/orders/", "orders.jsonl.gz", "s3://acme-events/scrub", servers.Archive(),
			"archive/2026/11/26", servers.Archive()+"/*/*/*", "archive/2026/11/*", servers.Archive()+"/*/*/*",
			"scrub-new", "scrub", "source <(", ": $(", "kill %1", "",
		),
	}
}

const order = `{"id": 7, "total": 19.5, "paid_at": "2026-11-26T10:30:00Z", "created": "2026-11-26T10:00:00Z", "state": "open"}`

// startBidder attaches the service that the docs make up, for the streams that the shop lacks.
func startBidder(t *testing.T, addr string) {
	type bid struct {
		ID       int
		Exchange string
		Price    float64
		Won      bool
		Tags     []string
		Latency  time.Duration
		User     struct{ Country string }
	}
	host, err := hostsdk.Start(hostsdk.Config{Service: "bidder", Addr: addr, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { host.Close() })
	host.UnaryServerInterceptor()
	host.HTTPHandler(http.NotFoundHandler())
	hostsdk.NewStream[bid](host, "bid")
	testenv.Eventually(t, "the bidder to attach", func() error {
		if status, _, stderr := scrub(t, "streams", "bid", "--addr", addr); status != exitOK {
			return errors.New(stderr)
		}
		return nil
	})
}

// writeInputs makes the files that examples read.
func writeInputs(dir string) error {
	var log strings.Builder
	for _, at := range []time.Time{time.Now().AddDate(0, 0, -1), time.Now()} {
		fmt.Fprintf(&log, `{"ts":%d,"logger":"http.log.access","msg":"handled request","status":200,"request":`+
			`{"method":"GET","host":"www.example.com","uri":"/api/items","headers":{"User-Agent":["curl"]}}}`+"\n", at.Unix())
	}
	var errs []error
	for name, text := range map[string]string{"access.log": log.String(), "access.log.gz": log.String(), "orders.jsonl.gz": order} {
		content := bytes.NewBufferString(text)
		if strings.HasSuffix(name, ".gz") {
			content.Reset()
			zipper := gzip.NewWriter(content)
			_, _ = io.WriteString(zipper, text) // into memory
			_ = zipper.Close()
		}
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o600))
	}
	return errors.Join(errs...)
}

func (w *docsWorld) runPage(t *testing.T, name string, scripts []string) {
	dir := t.TempDir()
	if err := writeInputs(dir); err != nil {
		t.Fatal(err)
	}
	for _, script := range scripts {
		// Pages run at once, so each saves queries under names of its own.
		text := strings.ReplaceAll(w.standIns.Replace(script), "order-lookup", "lookup-"+name)
		file, err := parseShell(text + "\nwait")
		if err != nil {
			t.Fatalf("%v in:\n%s", err, script)
		}
		shell, err := interp.New(interp.Dir(dir), interp.Env(expand.ListEnviron(w.env...)),
			interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
				return func(ctx context.Context, args []string) error {
					if err := w.execute(ctx, args); err != nil {
						t.Errorf("%q: %v", args, err)
					}
					return nil
				}
			}))
		if err == nil {
			err = shell.Run(t.Context(), file)
		}
		if err != nil {
			t.Errorf("%v in:\n%s", err, script)
		}
	}
}

var (
	address  = regexp.MustCompile(`\w+://[^/ ]*|[\w.]+:\d{4,5}\b`)
	underWay = regexp.MustCompile(`for up to|^following`)
)

// execute runs scrub, and those programs that use it and are installed. It passes over the rest.
func (w *docsWorld) execute(ctx context.Context, args []string) error {
	shell := interp.HandlerCtx(ctx)
	switch _, missing := exec.LookPath(args[0]); {
	case args[0] == "scrub":
		cmd, rest, err := commandTree().Find(args[1:])
		if err == nil {
			cmd.InitDefaultVersionFlag()
			err = errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()))
		}
		// Servers would take their real ports, and the demo has a test of its own.
		if err != nil || slices.Contains([]string{"dev", "controlplane", "collector", "demo"}, cmd.Name()) {
			return err
		}
	case missing != nil || !slices.Contains([]string{"curl", "duckdb", "grpcurl", "jq", "zcat"}, args[0]):
		return nil
	case args[0] == "curl":
		args = append(args, "--fail")
	}
	for _, found := range address.FindAllString(strings.Join(args, " "), -1) {
		if !slices.Contains(w.own, strings.TrimPrefix(found, "http://")) {
			return fmt.Errorf("the test needs a stand-in for %s", found)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = shell.Dir, w.env, shell.Stdin, shell.Stdout
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	var said string
	interrupt := sync.OnceValue(func() error { return cmd.Process.Signal(os.Interrupt) })
	for lines := bufio.NewScanner(stderr); lines.Scan(); said += "\n" + lines.Text() {
		if underWay.MatchString(lines.Text()) {
			_ = interrupt() // fails only if it has ended
		}
	}
	err = cmd.Wait()
	if status := cmd.ProcessState.ExitCode(); err == nil || args[0] == "scrub" && (status == exitFailed || status == exitIncomplete) {
		return nil
	}
	return fmt.Errorf("%w%s", err, said)
}
