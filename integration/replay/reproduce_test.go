package replay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/choose"
)

// checkReproduces replays a call that fails, runs the command that the report
// gives for it, and holds that the server got the same both times.
func checkReproduces(t *testing.T, call *scrubv1.CapturedCall, target string, received <-chan string) {
	t.Helper()
	r, err := replay.Run(t.Context(), replay.Config{
		Archive: new(capturetest.Capture).Add(call).Save(t), Target: target,
		Choose: choose.Config{AllowWrites: true}, KeepHost: true, Timeout: time.Minute,
	})
	if err != nil {
		t.Fatal(err)
	}
	sent, line := <-received, r.Endpoints[0].Problems[0].Examples[0].Reproduce
	t.Setenv("no_proxy", "*")
	if output, err := exec.Command(testenv.Program(t, "bash"), "-c", line).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
	if again := <-received; again != sent {
		t.Errorf("%s\nsent     %s\nbut then %s", line, sent, again)
	}
}

func TestCurlLinesReproduceTheirRequests(t *testing.T) {
	testenv.Program(t, "curl")
	received := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- fmt.Sprintf("%q", []string{r.Method, r.Host, r.RequestURI, r.Header.Get("X-Note"), string(body)})
	}))
	defer server.Close()
	for _, c := range [][3]string{
		{"GET", "/a?b=1&c='$(echo)'`echo`!x"}, {"HEAD", "//a/../b%2F?"}, {"GET", "/a b/[1-2]{x}#f"}, {"DELETE", "/café/\u202e"},
		{"POST", "/json", "{\n\t\"it's\": \"@é\\\\\"\n}"}, {"GET", "/search", `{"q":1}`},
	} {
		call := capturetest.HTTP(c[0], c[1], 404, "")
		call.GetHttp().RequestHeaders = []*scrubv1.CapturedHeader{capturetest.Header("x-note", `it's "$HOME" \`)}
		call.GetHttp().RequestBody = capturetest.Text(c[2])
		checkReproduces(t, call, server.URL, received)
	}
}

func TestGrpcurlLinesReproduceTheirCalls(t *testing.T) {
	testenv.Program(t, "grpcurl")
	received := make(chan string, 1)
	addr := capturetest.Serve(t, func(ctx context.Context, method string, requests [][]byte) ([][]byte, error) {
		md, _ := metadata.FromIncomingContext(ctx)
		received <- fmt.Sprintf("%s %q %q %q", method, md[":authority"], md["trace-bin"], requests)
		return capturetest.Items(`{"name":"new"}`), nil
	})
	for method, requests := range map[string][][]byte{
		capturetest.Get: capturetest.Items(`{"id":"it's","price":"9007199254740993","created":"2026-01-02T03:04:05.006Z","photo":"AP8="}`),
		capturetest.Sum: capturetest.Items(`{"sizes":[-1]}`, `{}`, `{"extra":{"@type":"type.googleapis.com/test.v1.Item","id":"a"}}`),
	} {
		call := capturetest.GRPC(method, requests, capturetest.Items(`{"name":"old"}`))
		call.GetGrpc().Metadata = []*scrubv1.CapturedHeader{{Name: "trace-bin", Content: &scrubv1.CapturedHeader_BinaryValue{BinaryValue: []byte{0, 0xff}}}}
		checkReproduces(t, call, addr, received)
	}
}
