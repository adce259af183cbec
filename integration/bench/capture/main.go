//go:build unix

// Command capture measures what a capture costs a host.
//
//	go run ./capture
//
// It calls an interceptor or a handler in a loop on one goroutine, while the servers run in a child
// process. The CPU time is that of this whole process, so it includes sending and garbage collection.
// The peer is the usual alternative: middleware that logs each call as JSON, here to io.Discard and
// with no search for secrets.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/internal/stack"
)

// bytesPerRun is about how much one measurement captures.
const bytesPerRun = 24 << 20

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A workload is one kind of call, with Scrub and with the peer.
type workload struct {
	name, stream string
	bytes        int
	scrub, peer  func()
}

func main() {
	if len(os.Args) > 1 {
		servers := must(rig.Start(stack.Config{}))
		defer servers.Close()
		fmt.Println(servers.Addr)
		_, _ = io.Copy(io.Discard, os.Stdin) // until the parent leaves
		return
	}
	child := exec.Command(must(os.Executable()), "serve")
	leash, out := must(child.StdinPipe()), must(child.StdoutPipe())
	must(0, child.Start())
	defer func() { leash.Close(); _ = child.Wait() }()
	servers := must(rig.Connect(strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))))
	// With no limits, every call is recorded, which Finish checks.
	host := must(hostsdk.Start(hostsdk.Config{Service: "bench", Addr: servers.Addr, CPUShare: 1, MaxBytes: 512 << 20}))
	defer host.Close()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "CPU a call\tidle\texcluded by WHERE\tcaptured\tlogged as JSON\tratio\t")
	for _, w := range []workload{grpcCalls(host, 2), grpcCalls(host, 200), httpRequests(host, 2), httpRequests(host, 200)} {
		calls := bytesPerRun / (w.bytes + 300)
		under := func(where string) time.Duration {
			id := must(servers.Lease("SELECT * FROM "+w.stream+where+" INTO 'capture.*' FOR 10m", host))
			return cpuPerCall(calls, w.scrub, func() { must(servers.Finish(id)) })
		}
		idle, peer := cpuPerCall(calls, w.scrub, func() {}), cpuPerCall(calls, w.peer, func() {})
		excluded, captured := under(" WHERE method = 'other'"), under("")
		fmt.Fprintf(table, "%s, %d B\t%v\t%v\t%v\t%v\t%.1fx\t\n", w.name, w.bytes, idle, excluded, captured, peer, float64(peer)/float64(captured))
	}
	must(0, table.Flush())
}

func cpuPerCall(calls int, call, finish func()) time.Duration {
	began := cpuTime()
	for range calls {
		call()
	}
	finish()
	return (cpuTime() - began) / time.Duration(calls)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var logger = slog.New(slog.NewJSONHandler(io.Discard, nil))

func grpcCalls(host *hostsdk.Host, items int) workload {
	ctx := metadata.NewIncomingContext(context.Background(),
		metadata.Pairs(":authority", "shop", "content-type", "application/grpc", "user-agent", "grpc-go", "authorization", "Bearer abc"))
	request := &pb.SimpleRequest{ResponseSize: 64, ResponseStatus: &pb.EchoStatus{Message: "green tea"}}
	response := &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, 40*items)}}
	for i := range int32(items) {
		response.ResponseParameters = append(response.ResponseParameters, &pb.ResponseParameters{Size: 1000 + i, IntervalUs: 5, Compressed: &pb.BoolValue{Value: true}})
	}
	info, intercept := &grpc.UnaryServerInfo{FullMethod: "/grpc.testing.TestService/UnaryCall"}, host.UnaryServerInterceptor()
	handler := func(context.Context, any) (any, error) { return response, nil }
	return workload{"gRPC", "grpc.server", proto.Size(request) + proto.Size(response),
		func() { must(intercept(ctx, request, info, handler)) },
		func() {
			md, _ := metadata.FromIncomingContext(ctx)
			logger.Info(info.FullMethod, "metadata", md, "request", string(must(protojson.Marshal(request))), "response", string(must(protojson.Marshal(response))))
		}}
}

// sink is a ResponseWriter that costs nothing, or copies the body for the peer.
type sink struct {
	io.Writer
	header http.Header
}

func (s sink) Header() http.Header { return s.header }
func (sink) WriteHeader(int)       {}

func httpRequests(host *hostsdk.Host, items int) workload {
	body := []byte(`{"items":[` + strings.Repeat(`{"sku":"tea-green","name":"Green tea","price_cents":450,"tags":["leaf","organic"]},`, items) + `{}]}`)
	request := httptest.NewRequest(http.MethodGet, "/search?q=tea&page=2", nil)
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"Mozilla/5.0 (X11; Linux x86_64)"}, "Authorization": {"Bearer abc"}}
	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { must(w.Write(body)) })
	header, handler, copied := http.Header{"Content-Type": {"application/json"}}, host.HTTPHandler(app), &bytes.Buffer{}
	discarding, copying := &sink{io.Discard, header}, &sink{copied, header}
	return workload{"HTTP", "http.server", len(body),
		func() { handler.ServeHTTP(discarding, request) },
		func() {
			copied.Reset()
			app.ServeHTTP(copying, request)
			logger.Info(request.Method, "url", request.RequestURI, "request_headers", request.Header, "response_headers", header, "body", copied.String())
		}}
}
