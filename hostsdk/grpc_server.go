package hostsdk

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/scrub/scrub/internal/agent"
)

func (h *Host) grpcServer() *Stream[grpcCall] {
	return openStream(h, grpcServerStream, h.grpcSpec(h.incomingMetadata))
}

// UnaryServerInterceptor makes the server's unary calls queryable as the stream grpc.server. A call is
// logged when it ends, to the queries that were running when it began.
func (h *Host) UnaryServerInterceptor() grpc.UnaryServerInterceptor {
	s := h.grpcServer()
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if set := s.tap.Set.Load(); set != nil {
			return h.serveUnary(ctx, s, set, request, info, handler)
		}
		return handler(ctx, request)
	}
}

func (h *Host) serveUnary(ctx context.Context, s *Stream[grpcCall], set *agent.Set, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	if set.RequestIDs {
		ctx = withIncomingGRPCID(ctx)
		set.Began(RequestID(ctx))
	}
	if set.Empty() {
		return handler(ctx, request)
	}
	var recording *recording
	if set.Captures() {
		recording = h.recordGRPC(ctx, s, set, &grpcCall{Method: info.FullMethod}, streaming{})
		recording.sawRequest(request, false)
	}
	began := now()
	err = errPanicked
	defer func() {
		call := grpcCall{Method: info.FullMethod}
		call.end(began, err)
		call.setUnary(request, response)
		if s.log(ctx, set, &call); recording != nil {
			recording.endGRPC(ctx, s, &call)
		}
	}()
	return handler(ctx, request)
}

// setUnary records the messages of a unary call that has ended.
func (c *grpcCall) setUnary(request, response any) {
	if c.RequestMessages, c.request.first = 1, request; c.err == nil {
		c.ResponseMessages, c.response.first = 1, response
	}
}

func withIncomingGRPCID(ctx context.Context) context.Context {
	return withIncomingID(ctx, func(name string) string {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	})
}

// StreamServerInterceptor makes the server's streaming calls queryable as the stream grpc.server, each
// as one event.
func (h *Host) StreamServerInterceptor() grpc.StreamServerInterceptor {
	s := h.grpcServer()
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
		set := s.tap.Set.Load()
		if set == nil {
			return handler(server, stream)
		}
		wrapped := &serverStream{ServerStream: stream, ctx: stream.Context()}
		if set.RequestIDs {
			wrapped.ctx = withIncomingGRPCID(wrapped.ctx)
			set.Began(RequestID(wrapped.ctx))
		}
		wrapped.call = h.newStreamingCall(s, set, info.FullMethod)
		wrapped.call.record(wrapped.ctx, streaming{info.IsClientStream, info.IsServerStream})
		ended := errPanicked
		defer func() { wrapped.call.end(wrapped.ctx, ended) }()
		ended = handler(server, wrapped)
		return ended
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx  context.Context
	call *streamingCall
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) RecvMsg(m any) error {
	err := s.ServerStream.RecvMsg(m)
	if err == nil {
		s.call.sawRequest(m)
	}
	return err
}

func (s *serverStream) SendMsg(m any) error {
	err := s.ServerStream.SendMsg(m)
	if err == nil {
		s.call.sawResponse(m)
	}
	return err
}
