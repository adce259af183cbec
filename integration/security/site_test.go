package security_test

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func token(name string) string {
	if name == "" {
		return ""
	}
	return name + "-0123456789abcdef"
}

// writeTokens takes lines of a name and its roles.
func writeTokens(t *testing.T, path string, lines ...string) string {
	var file strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&file, line, token(strings.Fields(line)[0]))
	}
	path = cmp.Or(path, filepath.Join(t.TempDir(), "tokens"))
	check(t, os.WriteFile(path, []byte(file.String()), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A journal is a log that a test can read.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// await waits for a line that has all of the parts.
func (j *journal) await(t *testing.T, parts ...string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("a line with ", parts), func() error {
	lines:
		for line := range strings.Lines(j.String()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return nil
		}
		return fmt.Errorf("the log has:\n%s", j)
	})
}

// A site is all the servers, with the console. Its log includes the audit record.
type site struct {
	*stack.Stack
	server *serve.Server
	log    *journal
	tls    dial.TLSFiles // of its clients
}

func start(t *testing.T, cfg stack.Config) *site {
	s, mount := &site{log: &journal{}}, cfg.Mount
	cfg.HTTP, cfg.Logger = "127.0.0.1:0", slog.New(slog.NewTextHandler(s.log, nil))
	cfg.Security.Audit = cfg.Logger
	cfg.Mount = func(server *serve.Server) {
		s.server = server
		if console.Mount(server); mount != nil {
			mount(server)
		}
	}
	var err error
	s.Stack, err = stack.Start(t.Context(), cfg)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func (s *site) dial(t *testing.T, name string) *grpc.ClientConn {
	secured, err := s.tls.Load()
	check(t, err)
	conn, err := dial.New(dial.Config{Addr: s.Addr(), Token: token(name), TLS: secured})
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *site) as(t *testing.T, name string) scrubv1.ControlServiceClient {
	return scrubv1.NewControlServiceClient(s.dial(t, name))
}

// http returns the status 0 and the error if there was no answer.
func (s *site) http(t *testing.T, name, method, path, body string) (int, string) {
	secured, err := s.tls.Load()
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, s.HTTPURL()+path, strings.NewReader(body))
	check(t, err)
	if request.Header.Set("Content-Type", "application/json"); name != "" {
		request.Header.Set("Authorization", "Bearer "+token(name))
	}
	response, err := (&http.Transport{TLSClientConfig: secured, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	if strings.HasPrefix(path, "/api/") { // It may stream for ever, but a refusal is its first line.
		line, _ := bufio.NewReader(response.Body).ReadString('\n')
		return response.StatusCode, line
	}
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

// attach starts a host that has the stream grpc.server, with the health service's messages.
func (s *site) attach(t *testing.T, name string) *hostsdk.Host {
	host, err := hostsdk.Start(hostsdk.Config{
		Service: name, Addr: s.Addr(), Token: token(name), GRPCServices: []string{"grpc.health.v1"}, Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	t.Cleanup(func() { _ = host.Close() })
	host.UnaryServerInterceptor()
	return host
}

// create starts a query, once its stream has reached the servers.
func create(t *testing.T, client scrubv1.ControlServiceClient, sql string) (q *scrubv1.Query) {
	t.Helper()
	testenv.Eventually(t, sql, func() error {
		response, err := client.CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: sql})
		if q = response.GetQuery(); !strings.Contains(fmt.Sprint(err), "stream") {
			check(t, err)
		}
		return err
	})
	return q
}
