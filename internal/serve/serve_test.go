package serve_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
)

type part struct {
	ready atomic.Bool
	fail  chan error
}

func (*part) Register(*grpc.Server) {}

func (p *part) Run(ctx context.Context) error {
	select {
	case err := <-p.fail:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (p *part) Ready(context.Context) error {
	if !p.ready.Load() {
		return errors.New("still warming up")
	}
	return nil
}

func start(t *testing.T, p *part) *serve.Server {
	server, err := serve.Listen(serve.Config{HTTP: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Run(t.Context(), p) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Run = %v", err)
		}
	})
	return server
}

func get(t *testing.T, server *serve.Server, path, host, origin string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.HTTPAddr()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if request.Host = host; origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestWebPagesAreKeptOut(t *testing.T) {
	server := start(t, &part{})
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"", "", 200},
		{"localhost:7480", "http://localhost:7480", 200},
		{"rebound.example:7480", "", 403},
		{"rebound.example:7480", "http://rebound.example:7480", 403},
		{"", "https://example.com", 403},
		{"localhost:7480", "http://localhost:3000", 403},
		{"", "null", 403},
	} {
		if got, _ := get(t, server, "/healthz", c.host, c.origin); got != c.want {
			t.Errorf("Host %q with Origin %q got %d, want %d", c.host, c.origin, got, c.want)
		}
	}
}

func TestProbesFollowTheParts(t *testing.T) {
	p := &part{}
	server := start(t, p)
	if code, body := get(t, server, "/readyz", "", ""); code != 503 || !strings.Contains(body, "still warming up") {
		t.Errorf("/readyz = %d %q", code, body)
	}
	conn, err := dial.New(dial.Config{Addr: server.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	watch, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_NOT_SERVING, healthpb.HealthCheckResponse_SERVING} {
		if got, err := watch.Recv(); got.GetStatus() != want {
			t.Fatalf("health = %v, %v; want %v", got, err, want)
		}
		p.ready.Store(true)
	}
	if code, _ := get(t, server, "/readyz", "", ""); code != 200 {
		t.Errorf("/readyz = %d", code)
	}
}

func TestAFailedPartStopsTheServer(t *testing.T) {
	server, err := serve.Listen(serve.Config{})
	if err != nil {
		t.Fatal(err)
	}
	broken, cause := &part{fail: make(chan error, 1)}, errors.New("the disk is gone")
	broken.fail <- cause
	if err := server.Run(t.Context(), &part{}, broken); !errors.Is(err, cause) {
		t.Errorf("Run = %v", err)
	}
}
