package main

import (
	"context"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"

	"github.com/scrub/scrub/hostsdk"
)

var (
	methods = [...]*grpc.UnaryServerInfo{
		{FullMethod: "/grpc.testing.TestService/UnaryCall"}, {FullMethod: "/grpc.testing.TestService/CacheableUnaryCall"},
		{FullMethod: "/grpc.testing.BenchmarkService/UnaryCall"}, {FullMethod: "/grpc.testing.TestService/UnaryCall"},
	}
	incoming = metadata.NewIncomingContext(ctx, metadata.Pairs(":authority", "shop", "content-type", "application/grpc", "user-agent", "grpc-go"))
	request  = &grpc_testing.SimpleRequest{ResponseSize: 64, ResponseStatus: &grpc_testing.EchoStatus{Message: "exchange-1"}}
	response = &grpc_testing.SimpleResponse{}
)

func handler(context.Context, any) (any, error) { return response, nil }

func intercept(interceptor grpc.UnaryServerInterceptor) loop {
	return func(n int) {
		for i := range n {
			must(interceptor(incoming, request, methods[i%len(methods)], handler))
		}
	}
}

// otelCalls makes the calls that a gRPC server makes to its stats handler for one unary call. What the
// server spends on building them, clock reads included, is left out.
func otelCalls(options ...otelgrpc.Option) loop {
	h, began := otelgrpc.NewServerHandler(append(options, otelgrpc.WithTracerProvider(tracenoop.NewTracerProvider()))...), time.Now()
	var tags [len(methods)]*stats.RPCTagInfo
	for i, m := range methods {
		tags[i] = &stats.RPCTagInfo{FullMethodName: m.FullMethod}
	}
	events := []stats.RPCStats{
		&stats.InHeader{}, &stats.Begin{BeginTime: began}, &stats.InPayload{Payload: request, Length: 16}, &stats.OutHeader{},
		&stats.OutPayload{Payload: response}, &stats.OutTrailer{}, &stats.End{BeginTime: began, EndTime: began.Add(time.Millisecond)},
	}
	return func(n int) {
		for i := range n {
			call := h.TagRPC(incoming, tags[i%len(tags)])
			for _, event := range events {
				h.HandleRPC(call, event)
			}
		}
	}
}

func interceptorMatches(host *hostsdk.Host) []match {
	scrub := intercept(host.UnaryServerInterceptor())
	return []match{
		{name: "Interceptor, no query", target: 50, scrub: scrub, peers: []peer{
			{"otelgrpc, no-op", otelCalls(otelgrpc.WithMeterProvider(metricnoop.NewMeterProvider()))},
		}},
		{name: "Interceptor, count and p99 by method", target: 8, scrub: scrub, events: 100_000,
			queries: []string{`SELECT method, count(*), percentile(duration_ms, 99) FROM grpc.server GROUP BY 1`}, peers: []peer{
				{"otelgrpc, metrics", otelCalls(otelgrpc.WithMeterProvider(meterProvider()))},
			}},
	}
}
