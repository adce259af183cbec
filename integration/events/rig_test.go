package events

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/event"
)

// The tests share one binary, which outlives the test that built it.
var (
	binaryDir string
	binaryMu  sync.Mutex
)

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "scrub-events-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

func scrub(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("these tests send signals")
	}
	binaryMu.Lock()
	defer binaryMu.Unlock()
	path := filepath.Join(binaryDir, "scrub")
	if _, err := os.Stat(path); err != nil {
		check(t, os.Rename(testenv.Scrub(t), path))
	}
	return exec.Command(path, args...)
}

// text is output that is read while it is being written.
type text struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (x *text) Write(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.b.Write(p)
}

func (x *text) String() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.b.String()
}

func (x *text) await(t *testing.T, want string) {
	t.Helper()
	testenv.Eventually(t, want, func() error {
		if got := x.String(); !strings.Contains(got, want) {
			return fmt.Errorf("the output ends: %s", got[max(len(got)-2000, 0):])
		}
		return nil
	})
}

// A job is a running command.
type job struct {
	*testenv.Process
	cmd            *exec.Cmd
	stdout, stderr text
}

func start(t *testing.T, cmd *exec.Cmd) *job {
	j := &job{cmd: cmd}
	cmd.Stdout, cmd.Stderr = cmp.Or[io.Writer](cmd.Stdout, &j.stdout), &j.stderr
	j.Process = testenv.Start(t, cmd)
	return j
}

// finish waits for the job, checks its exit status and what it said, and returns its output.
func (j *job) finish(t *testing.T, status int, said ...string) string {
	t.Helper()
	<-j.Exited()
	ok := j.cmd.ProcessState.ExitCode() == status
	for _, want := range said {
		ok = ok && strings.Contains(j.stderr.String(), want)
	}
	if !ok {
		t.Fatalf("%q: want status %d and %q; got %v and:\n%s", j.cmd.Args[1:], status, said, j.cmd.ProcessState, &j.stderr)
	}
	return j.stdout.String()
}

func (j *job) interrupt(t *testing.T, status int, said ...string) string {
	t.Helper()
	check(t, j.Signal(os.Interrupt))
	return j.finish(t, status, said...)
}

// A server is scrub dev or scrub collector. It keeps its addresses and its data through restarts.
type server struct {
	*testenv.Process
	control, http, fluent, archive string
	args                           []string
}

func newServer(t *testing.T, command, archive string, flags ...string) *server {
	s := &server{control: testenv.FreeAddr(t), http: testenv.FreeAddr(t), fluent: testenv.FreeAddr(t), archive: cmp.Or(archive, t.TempDir())}
	s.args = append([]string{command, "--listen", s.control, "--http", s.http, "--fluent", s.fluent,
		"--data-dir", t.TempDir(), "--archive", s.archive}, flags...)
	s.start(t)
	return s
}

func (s *server) start(t *testing.T) {
	s.Process = testenv.Start(t, scrub(t, s.args...))
	awaitReady(t, s.http)
}

func awaitReady(t *testing.T, addr string) {
	testenv.Eventually(t, "a server to be ready", func() error {
		resp, err := http.Get("http://" + addr + "/readyz")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if why, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s", why)
		}
		return nil
	})
}

// stop ends the server cleanly, which moves its spool to the archive.
func (s *server) stop(t *testing.T) {
	check(t, s.Signal(syscall.SIGTERM))
	<-s.Exited()
}

// newFleet starts a control plane and collectors that share an archive, on a real etcd and Redis.
func newFleet(t *testing.T, collectors int, archive string) (fleet []*server) {
	backends := []string{"--etcd", testenv.Etcd(t).Addr, "--redis", testenv.Redis(t).Addr}
	control, probes := testenv.FreeAddr(t), testenv.FreeAddr(t)
	testenv.Start(t, scrub(t, append([]string{"controlplane", "--listen", control, "--http", probes}, backends...)...))
	for archive = cmp.Or(archive, t.TempDir()); len(fleet) < collectors; {
		s := newServer(t, "collector", archive, backends...)
		s.control, fleet = control, append(fleet, s)
	}
	awaitReady(t, probes)
	// A collector is ready a moment before the control plane has heard of it.
	testenv.Eventually(t, "the collectors to be listed", func() error {
		out, err := fleet[0].client(t, "", "collectors", "--format", "json").Output()
		if n := strings.Count(string(out), "\n"); err == nil && n != collectors {
			err = fmt.Errorf("it lists %d", n)
		}
		return err
	})
	return fleet
}

// client is a command that talks to the server's control plane.
func (s *server) client(t *testing.T, stdin string, args ...string) *exec.Cmd {
	cmd := scrub(t, append(args, "--addr", s.control)...)
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

func (s *server) tail(t *testing.T, patterns ...string) *job {
	j := start(t, s.client(t, "", append([]string{"tail"}, patterns...)...))
	j.stderr.await(t, "following")
	return j
}

func (s *server) host(t *testing.T, cfg hostsdk.Config) *hostsdk.Host {
	cfg.Service, cfg.Name, cfg.Addr, cfg.Logger = "shop", "shop-1", s.control, quiet
	host, err := hostsdk.Start(cfg)
	check(t, err)
	t.Cleanup(func() { host.Close() })
	return host
}

// post returns a status of 0 if no answer came.
func (s *server) post(body string) (status int, answer string) {
	resp, err := http.Post("http://"+s.http+"/v1/events", "application/json", strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	content, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(content)
}

func (s *server) mustPost(t *testing.T, body string) {
	t.Helper()
	if status, answer := s.post(body); status != http.StatusOK {
		t.Fatal(status, answer)
	}
}

func (s *server) cat(t *testing.T, flags ...string) []event.Event {
	return decode(t, start(t, scrub(t, append([]string{"cat", "1970..", "--archive", s.archive}, flags...)...)).finish(t, 0))
}

func decode(t *testing.T, lines string) (events []event.Event) {
	for line := range strings.Lines(lines) {
		events = append(events, event.Event{})
		check(t, json.Unmarshal([]byte(line), &events[len(events)-1]))
	}
	return events
}

// tally counts events by their key and data.
func tally(events []event.Event) map[string]int {
	counts := map[string]int{}
	for _, e := range events {
		counts[e.Key+" "+string(e.Data)]++
	}
	return counts
}
