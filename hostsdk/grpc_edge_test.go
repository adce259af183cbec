package hostsdk_test

import (
	"context"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/hostsdk"
)

func TestClosingAConnectionEndsItsStreams(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	grpc_testing.RegisterTestServiceServer(server, testService{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	defer serving.Wait()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStreamInterceptor(host.StreamClientInterceptor()))
	if err != nil {
		t.Fatal(err)
	}
	q := run(t, host, fleet, "grpc.client", `SELECT code, request_messages FROM grpc.client LIMIT 1`)
	stream, err := grpc_testing.NewTestServiceClient(conn).FullDuplexCall(context.Background())
	if err == nil {
		err = stream.Send(&grpc_testing.StreamingOutputCallRequest{})
	}
	if conn.Close(); err != nil {
		t.Fatal(err)
	}
	expect(t, q.Answer(q.Wait()).Text, "Canceled | 1")
}

// oldMessage is what protoc-gen-go made before 2020.
type oldMessage struct {
	Name string `protobuf:"bytes,1,opt,name=name,proto3"`
}

func (*oldMessage) Reset()         {}
func (*oldMessage) String() string { return "" }
func (*oldMessage) ProtoMessage()  {}

func TestOldMessagesAndURLsInErrors(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	intercept := host.UnaryServerInterceptor()
	q := run(t, host, fleet, "grpc.server", `SELECT request_size, error FROM grpc.server`)
	_, _ = intercept(ctx, &oldMessage{Name: "abc"}, &grpc.UnaryServerInfo{FullMethod: unaryCall}, func(context.Context, any) (any, error) {
		return nil, status.Error(codes.Internal, "fetching https://a.example/?api_key=hunter2")
	})
	expect(t, q.Finish().Text, "5 | fetching https://a.example/?api_key=REDACTED")
}
