package dial_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/scrub/scrub/internal/dial"
)

func TestIsLoopback(t *testing.T) {
	for addr, want := range map[string]bool{
		"127.0.0.1:7400": true, "127.9.9.9": true, "[::1]:1": true, "[::1]": true, "LocalHost:80": true,
		"[::ffff:127.0.0.1]:1": true, ":7400": false, "0.0.0.0:1": false, "192.0.2.1:1": false,
		"localhost.example.com:1": false, "127.0.0.1.example.com": false, "": false,
	} {
		if got := dial.IsLoopback(addr); got != want {
			t.Errorf("IsLoopback(%q) = %v", addr, got)
		}
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	for want, cfg := range map[string]dial.Config{
		"plain text":  {Addr: "192.0.2.1:7400", Token: "t"},
		"only a port": {Addr: "7400"},
		"host:port":   {Addr: "http://127.0.0.1:7400"},
	} {
		if _, err := dial.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want an error about %s", cfg, err, want)
		}
	}
}

func TestTheTokenGoesWithEachCall(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	seen := make(chan []string, 1)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		seen <- metadata.ValueFromIncomingContext(ctx, "authorization")
		return next(ctx, req)
	}))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := dial.New(dial.Config{Addr: listener.Addr().String(), Token: "abc"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil {
		t.Fatal(err)
	}
	if got := <-seen; !slices.Equal(got, []string{"Bearer abc"}) {
		t.Errorf("authorization = %q", got)
	}
}

func TestBackoffGrowsToItsLimitAndResets(t *testing.T) {
	var b dial.Backoff
	var last time.Duration
	for range 100 {
		if last = b.Next(); last <= 0 || last > 5*time.Second {
			t.Fatalf("waited %v", last)
		}
	}
	if last < 2*time.Second {
		t.Errorf("the hundredth wait is %v", last)
	}
	b.Reset()
	if got := b.Next(); got > 100*time.Millisecond {
		t.Errorf("the first wait after Reset is %v", got)
	}
}
