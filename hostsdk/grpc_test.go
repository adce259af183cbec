package hostsdk_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
)

const (
	unaryCall  = "/grpc.testing.TestService/UnaryCall"
	duplexCall = "/grpc.testing.TestService/FullDuplexCall"
)

type testService struct {
	grpc_testing.UnimplementedTestServiceServer
}

// UnaryCall answers with the request's id as the user name.
func (testService) UnaryCall(ctx context.Context, r *grpc_testing.SimpleRequest) (*grpc_testing.SimpleResponse, error) {
	switch r.GetResponseSize() {
	case -1:
		return nil, status.Error(codes.NotFound, "no such thing")
	case -2:
		return nil, context.DeadlineExceeded
	case -3:
		panic("boom")
	}
	return &grpc_testing.SimpleResponse{Username: hostsdk.RequestID(ctx), ServerId: "s1"}, nil
}

// FullDuplexCall echoes payloads, reusing one message each way.
func (testService) FullDuplexCall(stream grpc_testing.TestService_FullDuplexCallServer) error {
	request, response := &grpc_testing.StreamingOutputCallRequest{}, &grpc_testing.StreamingOutputCallResponse{}
	for {
		if err := stream.RecvMsg(request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response.Payload = request.GetPayload()
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func recoverPanics(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = status.Errorf(codes.Aborted, "%v", p)
		}
	}()
	return handler(ctx, request)
}

// serve starts a server and a client that both use host.
func serve(t *testing.T, host *hostsdk.Host) grpc_testing.TestServiceClient {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(recoverPanics, host.UnaryServerInterceptor()),
		grpc.ChainStreamInterceptor(host.StreamServerInterceptor()), grpc.WaitForHandlers(true))
	grpc_testing.RegisterTestServiceServer(server, testService{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(host.UnaryClientInterceptor()), grpc.WithChainStreamInterceptor(host.StreamClientInterceptor()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(); server.Stop(); serving.Wait() })
	return grpc_testing.NewTestServiceClient(conn)
}

func newRequest(size int32) *grpc_testing.SimpleRequest {
	return &grpc_testing.SimpleRequest{ResponseSize: size}
}

func TestUnaryCalls(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	client := serve(t, host)
	const columns = `SELECT code, error, request.response_size, response.server_id, request_size, response_size, response_messages,
		metadata['X-Tenant'], peer LIKE '127.0.0.1:%' AND duration_ms > 0`
	served := run(t, host, fleet, "grpc.server", columns+` FROM grpc.server WHERE method = '`+unaryCall+`'`)
	called := run(t, host, fleet, "grpc.client", columns+` AND target = peer FROM grpc.client WHERE method = '`+unaryCall+`'`)
	for size, want := range []codes.Code{codes.OK, codes.NotFound, codes.DeadlineExceeded, codes.Aborted} {
		if _, err := client.UnaryCall(metadata.AppendToOutgoingContext(ctx, "x-tenant", "a", "x-tenant", "b"), newRequest(int32(-size))); status.Code(err) != want {
			t.Errorf("the call gave %v, want %v", err, want)
		}
	}
	want := []string{
		"OK | NULL | 0 | s1 | 0 | 4 | 1 | a, b | true",
		"NotFound | no such thing | -1 | NULL | 11 | 0 | 0 | a, b | true",
		"DeadlineExceeded | context deadline exceeded | -2 | NULL | 11 | 0 | 0 | a, b | true",
	}
	expect(t, served.Finish().Text, append(want, "Internal | the handler panicked | -3 | NULL | 11 | 0 | 0 | a, b | true")...)
	expect(t, called.Finish().Text, append(want, "Aborted | boom | -3 | NULL | 11 | 0 | 0 | a, b | true")...)
}

func TestStreamingCalls(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	client := serve(t, host)
	var queries []*agenttest.Query
	for _, stream := range []string{"grpc.server", "grpc.client"} {
		queries = append(queries, run(t, host, fleet, stream, `SELECT code, request.payload.body, response.payload.body, request_messages,
			response_messages, request_size, peer IS NULL FROM `+stream+` WHERE method = '`+duplexCall+`' LIMIT 2`))
	}
	for _, finish := range []bool{true, false} {
		ctx, cancel := context.WithCancel(ctx)
		stream, err := client.FullDuplexCall(ctx)
		for i := byte(1); i <= 3 && err == nil; i++ {
			if err = stream.Send(&grpc_testing.StreamingOutputCallRequest{Payload: &grpc_testing.Payload{Body: []byte{i}}}); err == nil {
				_, err = stream.Recv()
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		if finish {
			_ = stream.CloseSend()
			if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
		}
		cancel()
	}
	for _, q := range queries {
		expect(t, q.Answer(q.Wait()).Text, "OK | 0x01 | 0x01 | 3 | 3 | 15 | false", "Canceled | 0x01 | 0x01 | 3 | 3 | 15 | false")
	}
}

func TestRequestIDsCrossAHostThatRunsNoQuery(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	client, plain := serve(t, host), serve(t, nil)
	idOf := func(ctx context.Context, client grpc_testing.TestServiceClient) string {
		response, err := client.UnaryCall(ctx, newRequest(1))
		if err != nil {
			t.Fatal(err)
		}
		return response.GetUsername()
	}
	if id := idOf(hostsdk.WithRequestID(ctx, "mine"), client); id != "" {
		t.Errorf("an idle host passed on the id %q", id)
	}
	fleet.SetFaults(agenttest.Faults{RequestIDs: true})
	agenttest.Eventually(t, "ids are passed on", func() bool { return idOf(hostsdk.WithRequestID(ctx, "mine"), client) == "mine" })
	if a, b := idOf(ctx, client), idOf(hostsdk.WithRequestID(ctx, "bad\nid"), client); len(a) != 32 || len(b) != 32 || a == b || idOf(ctx, plain) != "" {
		t.Errorf("new ids are %q and %q", a, b)
	}
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for want, pairs := range map[string][]string{
		"ours": {"scrub-request-id", "ours", "traceparent", "00-" + trace + "-00f067aa0ba902b7-01"},
		trace:  {"x-request-id", "theirs", "traceparent", "00-" + trace + "-00f067aa0ba902b7-01"},
		"lb-7": {"x-request-id", "lb-7", "traceparent", "00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01"},
	} {
		incoming := metadata.NewIncomingContext(ctx, metadata.Pairs(pairs...))
		got, _ := host.UnaryServerInterceptor()(incoming, nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) {
			return hostsdk.RequestID(ctx), nil
		})
		if got != want {
			t.Errorf("%q gave the id %q", pairs, got)
		}
	}
}

// It is not parallel, since allocations are counted for the whole process.
func TestTheServerInterceptorDoesNotAllocate(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	intercept, info, request := host.UnaryServerInterceptor(), &grpc.UnaryServerInfo{FullMethod: unaryCall}, newRequest(1)
	for range 2 {
		if n := testing.AllocsPerRun(5000, func() {
			_, _ = intercept(ctx, request, info, func(context.Context, any) (any, error) { return request, nil })
		}); n != 0 {
			t.Errorf("with %d queries: %v allocations", host.Status().Queries, n)
		}
		run(t, host, fleet, "grpc.server", `SELECT method, count(*), percentile(duration_ms, 99) FROM grpc.server GROUP BY 1`)
	}
}
