//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/hostsdk"
)

// reading is what the service says of itself, in answer to each line on its standard input.
type reading struct {
	Addr    string
	Queries int
	At      time.Time
	Calls   int64
	// CPU is the whole process's, and InCalls the time spent inside Scrub's interceptor.
	CPU, InCalls time.Duration
}

type service struct {
	grpc_testing.UnimplementedTestServiceServer
}

var answer = &grpc_testing.SimpleResponse{Username: "someone"}

func (service) UnaryCall(_ context.Context, r *grpc_testing.SimpleRequest) (*grpc_testing.SimpleResponse, error) {
	if r.GetResponseSize() == 0 {
		return nil, status.Error(codes.NotFound, "no such size")
	}
	return answer, nil
}

// serve runs until its standard input ends.
func serve(controlPlane string) error {
	host, err := hostsdk.Start(hostsdk.Config{Service: "bench", Addr: controlPlane, GRPCServices: []string{"grpc.testing.TestService"}})
	if err != nil {
		return err
	}
	defer host.Close()
	var calls, inCalls atomic.Int64
	scrub := host.UnaryServerInterceptor()
	// The handler does next to nothing, so the time around the interceptor is Scrub's.
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, r any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		began := time.Now()
		response, err := scrub(ctx, r, info, handler)
		inCalls.Add(int64(time.Since(began)))
		calls.Add(1)
		return response, err
	}))
	defer server.Stop()
	grpc_testing.RegisterTestServiceServer(server, service{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(listener) }() // It ends with the process.
	for in := bufio.NewScanner(os.Stdin); in.Scan() && err == nil; {
		var usage syscall.Rusage
		if err = syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err == nil {
			err = json.NewEncoder(os.Stdout).Encode(reading{
				listener.Addr().String(), host.Status().Queries, time.Now(), calls.Load(),
				time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), time.Duration(inCalls.Load()),
			})
		}
	}
	return err
}
