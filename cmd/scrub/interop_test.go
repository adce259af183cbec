package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/stack"
)

// The README's steps work on a service that was not written for Scrub: gRPC's own test server and its client.
func TestTheReadmeOnGRPCsInteropServer(t *testing.T) {
	t.Parallel()
	logger := slog.New(slog.DiscardHandler)
	servers, err := stack.Start(t.Context(), stack.Config{Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { servers.Close() })
	host, err := hostsdk.Start(hostsdk.Config{Service: "interop", Addr: servers.Addr(), Logger: logger, CPUShare: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { host.Close() })
	callInterop(t, serveInterop(t, grpc.ChainUnaryInterceptor(host.UnaryServerInterceptor()),
		grpc.ChainStreamInterceptor(host.StreamServerInterceptor())))
	candidate := serveInterop(t)

	// The sizes and the message are those in gRPC's description of its interoperability tests.
	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"query", "SELECT request.response_size FROM grpc.server WHERE method LIKE '%/UnaryCall' AND code = 'OK' LIMIT 1"}, `314159`},
		{[]string{"query", "SELECT error FROM grpc.server WHERE method LIKE '%/FullDuplexCall' AND code = 'Unknown' LIMIT 1"}, `test status message`},
		{[]string{"capture", "--service", "interop", "--limit", "20"}, `grpc.server +20 `},
		{[]string{"replay", "--from", "2h", "--target", candidate, "--allow-writes"}, `\AVERDICT.*\n(pass .*\n){5}\z`},
	} {
		testenv.Eventually(t, "scrub "+step.args[0], func() error {
			status, stdout, stderr := scrub(t, append(step.args, "--addr", servers.Addr())...)
			if status != exitOK || !regexp.MustCompile(step.want).MatchString(stdout) {
				return errors.New(stdout + stderr)
			}
			return nil
		})
	}
}

func serveInterop(t *testing.T, options ...grpc.ServerOption) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, interop.NewTestServer())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { server.Stop(); serving.Wait() })
	return listener.Addr().String()
}

// callInterop makes a call of each kind, again and again until the test ends.
func callInterop(t *testing.T, addr string) {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	var calling sync.WaitGroup
	calling.Go(func() {
		client := testpb.NewTestServiceClient(conn)
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			for _, call := range []func(context.Context, testpb.TestServiceClient, ...grpc.CallOption){
				interop.DoEmptyUnaryCall, interop.DoLargeUnaryCall, interop.DoClientStreaming,
				interop.DoServerStreaming, interop.DoPingPong, interop.DoStatusCodeAndMessage,
			} {
				call(context.Background(), client) // A call that fails ends the process, so none is cancelled.
			}
		}
	})
	t.Cleanup(func() { calling.Wait(); conn.Close() })
}
