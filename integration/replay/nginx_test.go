package replay

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/capturetest"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/score"
)

// grpcProxy allows few calls at once and says GOAWAY after every twenty.
const grpcProxy = `
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	access_log off; client_max_body_size 0; large_client_header_buffers 4 64k; grpc_buffer_size 64k;
	http2_max_concurrent_streams 3; keepalive_requests 20;
	server { listen %s http2; location / { grpc_pass %s; } }
}`

// The gRPC client is our own, so it meets an HTTP/2 that shares no code with Go's:
// with bodies past the windows, headers past a frame and answers of trailers alone.
func TestGRPCThroughNginx(t *testing.T) {
	nginx, dir, addr := testenv.Program(t, "nginx"), t.TempDir(), testenv.FreeAddr(t)
	const calls = 120
	var served atomic.Int64
	behind := capturetest.Serve(t, func(ctx context.Context, _ string, requests [][]byte) ([][]byte, error) {
		served.Add(1)
		if large := metadata.ValueFromIncomingContext(ctx, "x-large"); large != nil {
			return nil, status.Error(codes.NotFound, large[0])
		}
		return requests, nil
	})
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, grpcProxy, addr, behind), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, exec.Command(nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
	testenv.Eventually(t, "nginx listens", func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	})

	var capture capturetest.Capture
	for i := range calls {
		messages := capturetest.Items(fmt.Sprintf(`{"id":"%d"}`, i), fmt.Sprintf(`{"name":%q}`, strings.Repeat("x", i%5*100_000)))
		call := capturetest.GRPC(capturetest.Chat, messages, messages)
		if grpc := call.GetGrpc(); i%7 == 0 {
			grpc.Metadata, grpc.Code, grpc.Responses = append(grpc.Metadata, capturetest.Header("x-large", strings.Repeat("~^", 10_000))), "NotFound", nil
		}
		capture.Add(call)
	}
	r, err := replay.Run(t.Context(), replay.Config{Archive: capture.Save(t), Target: addr, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	if r.Verdicts[score.Pass] != calls || served.Load() != calls {
		var text strings.Builder
		_ = r.WriteText(&text, 0)
		t.Errorf("the server got %d of %d calls\n%.2000s", served.Load(), calls, &text)
	}
}
