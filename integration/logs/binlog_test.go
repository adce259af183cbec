package logs

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/binarylog"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"

	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/choose"
	"github.com/scrub/scrub/replay/report"
)

// sinkFiles matches where grpc-go's sink writes, which cannot be changed.
const sinkFiles = "/tmp/grpcgo_binarylog_*.txt"

func TestBinaryLogOfGRPCGoReplays(t *testing.T) {
	if _, err := os.Stat(filepath.Dir(sinkFiles)); err != nil {
		t.Skip("grpc-go's sink needs /tmp")
	}
	// grpc-go reads its filter as a process starts, so a child writes the log.
	if log := os.Getenv("SCRUB_TEST_BINARY_LOG"); log != "" {
		writeBinaryLog(t, log)
		return
	}
	log := filepath.Join(t.TempDir(), "calls.bin")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "GRPC_BINARY_LOG_FILTER=*", "SCRUB_TEST_BINARY_LOG="+log)
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	for suffix, verdict := range map[string]string{"": "pass", "!": "changed"} {
		got := make(map[string]string)
		_, addr := serveEcho(t, suffix)
		_, err := replay.Run(t.Context(), replay.Config{
			Sources: []string{log}, Target: addr, Choose: choose.Config{Methods: []string{"*Call"}},
			Each: func(row report.Row) error {
				got[filepath.Base(row.Request.Method)] = row.Verdict.String()
				for _, d := range row.Diffs { // only descriptors can name a field
					if text := d.String(); !strings.Contains(text, "payload") {
						t.Errorf("%s differs in %s", row.Request.Method, text)
					}
				}
				return nil
			},
		})
		check(t, err)
		want := map[string]string{"UnaryCall": verdict, "StreamingInputCall": verdict, "StreamingOutputCall": verdict, "FullDuplexCall": verdict}
		if !maps.Equal(got, want) {
			t.Errorf("against a build that adds %q: got %v, want %v", suffix, got, want)
		}
	}
}

// writeBinaryLog makes a call of each kind, and moves the log of them to path.
func writeBinaryLog(t *testing.T, path string) {
	before, _ := filepath.Glob(sinkFiles)
	sink, err := binarylog.NewTempFileSink()
	check(t, err)
	after, _ := filepath.Glob(sinkFiles)
	made := slices.DeleteFunc(after, func(name string) bool { return slices.Contains(before, name) })
	if len(made) != 1 {
		t.Fatalf("cannot tell the sink's file among %v", made)
	}
	defer os.Remove(made[0])
	binarylog.SetSink(sink)

	server, addr := serveEcho(t, "")
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	callEachKind(t, testpb.NewTestServiceClient(conn))
	check(t, conn.Close())
	server.GracefulStop()
	check(t, sink.Close())
	written, err := os.ReadFile(made[0])
	check(t, err)
	check(t, os.WriteFile(path, written, 0o600))
}

func callEachKind(t *testing.T, client testpb.TestServiceClient) {
	ctx, payload := t.Context(), &testpb.Payload{Body: []byte("hello")}
	_, err := client.UnaryCall(ctx, &testpb.SimpleRequest{Payload: payload})
	check(t, err)
	down, err := client.StreamingOutputCall(ctx, &testpb.StreamingOutputCallRequest{Payload: payload})
	check(t, err)
	up, err := client.StreamingInputCall(ctx)
	check(t, err)
	both, err := client.FullDuplexCall(ctx)
	check(t, err)
	for range 2 {
		check(t, up.Send(&testpb.StreamingInputCallRequest{Payload: payload}))
		check(t, both.Send(&testpb.StreamingOutputCallRequest{Payload: payload}))
	}
	_, err = up.CloseAndRecv()
	check(t, err)
	check(t, both.CloseSend())
	for _, receive := range []func() (*testpb.StreamingOutputCallResponse, error){down.Recv, both.Recv} {
		for _, err := receive(); !errors.Is(err, io.EOF); _, err = receive() {
			check(t, err)
		}
	}
}

func serveEcho(t *testing.T, suffix string) (*grpc.Server, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer()
	testpb.RegisterTestServiceServer(server, &echo{suffix: suffix})
	reflection.Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server, listener.Addr().String()
}

// echo answers with what it is sent, and a suffix.
type echo struct {
	testpb.UnimplementedTestServiceServer
	suffix string
}

func (e *echo) reply(p *testpb.Payload) *testpb.Payload {
	return &testpb.Payload{Body: append(p.GetBody(), e.suffix...)}
}

func (e *echo) UnaryCall(_ context.Context, r *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Payload: e.reply(r.GetPayload())}, nil
}

func (e *echo) StreamingOutputCall(r *testpb.StreamingOutputCallRequest, s testpb.TestService_StreamingOutputCallServer) error {
	return s.Send(&testpb.StreamingOutputCallResponse{Payload: e.reply(r.GetPayload())})
}

func (e *echo) StreamingInputCall(s testpb.TestService_StreamingInputCallServer) error {
	size := 0
	for r, err := s.Recv(); err == nil; r, err = s.Recv() {
		size += len(e.reply(r.GetPayload()).GetBody())
	}
	return s.SendAndClose(&testpb.StreamingInputCallResponse{AggregatedPayloadSize: int32(size)})
}

func (e *echo) FullDuplexCall(s testpb.TestService_FullDuplexCallServer) error {
	for r, err := s.Recv(); err == nil; r, err = s.Recv() {
		if err := s.Send(&testpb.StreamingOutputCallResponse{Payload: e.reply(r.GetPayload())}); err != nil {
			return err
		}
	}
	return nil
}
