package hostsdk

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

func (h *Host) grpcClient() *Stream[grpcCall] {
	spec := h.grpcSpec(h.outgoingMetadata)
	spec.computed = append(spec.computed, scalar("target", schema.String, "What the connection was dialled to",
		func(_ context.Context, c *grpcCall) engine.Value { return optionalText(h.secrets.RedactURL(c.target)) }))
	return openStream(h, grpcClientStream, spec)
}

// UnaryClientInterceptor makes a connection's unary calls queryable as the stream grpc.client, and
// passes request ids on while a query needs them.
func (h *Host) UnaryClientInterceptor() grpc.UnaryClientInterceptor {
	s := h.grpcClient()
	return func(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		set := s.tap.Set.Load()
		if set == nil {
			return invoke(ctx, method, request, response, conn, options...)
		}
		ctx = withOutgoingGRPCID(ctx, set)
		call := grpcCall{Method: method, target: targetOf(conn)}
		if set.Reads("peer") {
			call.peer = &peer.Peer{}
			options = append(slices.Clip(options), grpc.Peer(call.peer))
		}
		recording := h.recordGRPC(ctx, s, set, &call, streaming{})
		if recording != nil {
			recording.sawRequest(request, false)
			defer recording.endGRPC(ctx, s, &call)
			call.Code, call.err = codes.Internal.String(), errPanicked // Unless invoke returns.
		}
		began := now()
		err := invoke(ctx, method, request, response, conn, options...)
		call.end(began, err)
		call.setUnary(request, response)
		s.log(ctx, set, &call)
		return err
	}
}

// targetOf is never empty, which marks a call as a client's.
func targetOf(conn *grpc.ClientConn) string {
	if conn == nil || conn.Target() == "" {
		return "unknown"
	}
	return conn.Target()
}

func withOutgoingGRPCID(ctx context.Context, set *agent.Set) context.Context {
	if !set.RequestIDs {
		return ctx
	}
	ctx, id := outgoingID(ctx)
	if id == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, requestIDHeader, id)
}

// StreamClientInterceptor makes a connection's streaming calls queryable as the stream grpc.client,
// each as one event. A call ends when receiving from it ends, or its context or its connection does.
func (h *Host) StreamClientInterceptor() grpc.StreamClientInterceptor {
	s := h.grpcClient()
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		set := s.tap.Set.Load()
		if set == nil {
			return open(ctx, desc, conn, method, options...)
		}
		ctx = withOutgoingGRPCID(ctx, set)
		call := h.newStreamingCall(s, set, method)
		call.call.target = targetOf(conn)
		call.record(ctx, streaming{desc.ClientStreams, desc.ServerStreams})
		// A program may let go of a stream by closing its connection, and never receive the status.
		live, abandon := context.WithCancel(ctx)
		options = append(slices.Clip(options), grpc.OnFinish(func(err error) {
			if errors.Is(err, grpc.ErrClientConnClosing) { //nolint:staticcheck // Only this tells it from a server's Canceled.
				abandon()
			}
		}))
		stream, err := open(ctx, desc, conn, method, options...)
		if err != nil {
			abandon()
			call.end(ctx, err)
			return stream, err
		}
		if set.Reads("peer") {
			// Asking a stream for its context turns off its retries, so the address is taken at the end.
			call.beforeEnd = func() { call.call.peer, _ = peer.FromContext(stream.Context()) }
		}
		wrapped := &clientStream{ClientStream: stream, ctx: ctx, call: call, oneResponse: !desc.ServerStreams, release: abandon}
		wrapped.stopWatching = context.AfterFunc(live, func() { call.end(ctx, live.Err()) })
		return wrapped, nil
	}
}

type clientStream struct {
	grpc.ClientStream
	ctx          context.Context
	call         *streamingCall
	oneResponse  bool
	stopWatching func() bool
	release      context.CancelFunc
}

func (s *clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err == nil {
		s.call.sawRequest(m)
	} else if !errors.Is(err, io.EOF) { // After io.EOF, the status comes from RecvMsg.
		s.end(err)
	}
	return err
}

func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err == nil {
		s.call.sawResponse(m)
	}
	if errors.Is(err, io.EOF) {
		s.end(nil)
	} else if err != nil || s.oneResponse {
		s.end(err)
	}
	return err
}

func (s *clientStream) end(err error) {
	s.stopWatching()
	s.release()
	s.call.end(s.ctx, err)
}
