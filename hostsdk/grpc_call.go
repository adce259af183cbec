package hostsdk

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	grpcServerStream = "grpc.server"
	grpcClientStream = "grpc.client"
)

// grpcCall is an event of grpc.server or grpc.client. Its exported fields are cheap to fill; the other
// columns are computed from the rest when a query reads them.
type grpcCall struct {
	Method           string  `doc:"The full name, as in /pkg.Service/Name"`
	Code             string  `doc:"The status: OK, NotFound, Unavailable and so on"`
	DurationMs       float64 `doc:"From the call's start to its end"`
	RequestMessages  int64   `doc:"How many messages the client sent"`
	ResponseMessages int64   `doc:"How many messages the server sent"`

	err               error
	request, response payload
	// Only a client's call has these.
	target string
	peer   *peer.Peer
}

// payload is the messages that went one way.
type payload struct {
	// first is the only message of a unary call, or a copy of the first of a stream.
	first any
	// lost is set if there was no room for that copy.
	lost bool
	// bytes is the size of a stream's messages. That of a unary call is worked out when it is read.
	bytes    int
	streamed bool
	// unsized is set if a stream had a message that is not protobuf.
	unsized bool
}

// asMessage takes either generation of protobuf message, as gRPC does.
func asMessage(v any) (proto.Message, bool) {
	switch m := v.(type) {
	case proto.Message:
		return m, true
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(m), true
	}
	return nil, false
}

// errPanicked is the outcome of a handler that did not return. The panic goes on its way.
var errPanicked = status.Error(codes.Internal, "the handler panicked")

// epoch lets durations be timed with the monotonic clock alone, which costs half of time.Now.
var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

func millisecondsSince(began time.Duration) float64 { return float64(now()-began) / 1e6 }

// end fills in how the call ended.
func (c *grpcCall) end(began time.Duration, err error) {
	c.DurationMs, c.Code, c.err = millisecondsSince(began), "OK", err
	if err != nil {
		c.Code = statusOf(err).Code().String()
	}
}

// statusOf returns the status that gRPC sends for err, which may be any value of the host's.
func statusOf(err error) (s *status.Status) {
	defer func() {
		if recover() != nil {
			s = status.New(codes.Unknown, "")
		}
	}()
	s, ok := status.FromError(err)
	if !ok && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		return status.FromContextError(err)
	}
	return s
}

var noRoomForMessage = engine.Fail("the first message of a stream could not be kept, for lack of room or because it is not standard protobuf")

// payloadColumn is request or response.
func (h *Host) payloadColumn(name string, of func(*grpcCall) *payload) computed[grpcCall] {
	return computed[grpcCall]{schema.Column(name, schema.Dynamic, ""), func(path []string) reader[grpcCall] {
		read := h.binder.MessagePath(path)
		return func(_ context.Context, c *grpcCall) engine.Value {
			p := of(c)
			if p.lost {
				return noRoomForMessage
			}
			if m, ok := asMessage(p.first); ok {
				return read(m)
			}
			return engine.Value{}
		}
	}}
}

func (p *payload) size() engine.Value {
	if m, ok := asMessage(p.first); ok && !p.streamed {
		return engine.Int(int64(proto.Size(m)))
	}
	if p.streamed && !p.unsized || !p.streamed && p.first == nil {
		return engine.Int(int64(p.bytes))
	}
	return engine.Value{}
}

// grpcSpec has the columns that both streams share.
func (h *Host) grpcSpec(openMetadata func([]string) reader[grpcCall]) streamSpec[grpcCall] {
	return streamSpec[grpcCall]{
		relay:    true,
		opening:  []string{"method", "metadata", "target"},
		describe: h.describeMethods,
		computed: []computed[grpcCall]{
			scalar("error", schema.String, "The status message, or NULL for OK. It is free text, so it is not checked for secrets",
				func(_ context.Context, c *grpcCall) engine.Value {
					if c.err == nil {
						return engine.Value{}
					}
					return engine.String(h.secrets.RedactURL(statusOf(c.err).Message()))
				}),
			scalar("peer", schema.String, "The address of the other end", readPeer),
			{schema.TextMapColumn("metadata", "The request's metadata"), openMetadata},
			scalar("request_size", schema.Int, "Bytes in the client's messages, before compression",
				func(_ context.Context, c *grpcCall) engine.Value { return c.request.size() }),
			scalar("response_size", schema.Int, "Bytes in the server's messages, before compression",
				func(_ context.Context, c *grpcCall) engine.Value { return c.response.size() }),
			h.payloadColumn("request", func(c *grpcCall) *payload { return &c.request }),
			h.payloadColumn("response", func(c *grpcCall) *payload { return &c.response }),
		},
	}
}

func readPeer(ctx context.Context, c *grpcCall) engine.Value {
	p := c.peer
	if c.target == "" {
		p, _ = peer.FromContext(ctx)
	}
	if p == nil || p.Addr == nil {
		return engine.Value{}
	}
	return engine.String(p.Addr.String())
}

func (h *Host) incomingMetadata(path []string) reader[grpcCall] {
	if len(path) == 0 {
		return func(ctx context.Context, _ *grpcCall) engine.Value {
			all, _ := metadata.FromIncomingContext(ctx)
			return h.headers(all)
		}
	}
	key := strings.ToLower(path[0])
	return openHeader(h, key, func(ctx context.Context, _ *grpcCall) []string { return metadata.ValueFromIncomingContext(ctx, key) })
}

func (h *Host) outgoingMetadata(path []string) reader[grpcCall] {
	return openHeaders(h, path, strings.ToLower, func(ctx context.Context, _ *grpcCall) map[string][]string {
		all, _ := metadata.FromOutgoingContext(ctx)
		return all
	})
}

// describeMethods gives request and response a type for each method that is linked into the program.
// An interceptor cannot see which services its server has, and waiting for calls to find out would
// cost something when idle.
func (h *Host) describeMethods(d *bind.Description) {
	d.Schema.Columns = slices.DeleteFunc(d.Schema.Columns, func(f *scrubv1.Field) bool { return f.GetType().GetKind() == schema.Dynamic })
	for _, m := range linkedMethods() {
		listed := func(name string) bool { return strings.HasPrefix(string(m.FullName()), name+".") }
		if len(h.grpcServices) > 0 && !slices.ContainsFunc(h.grpcServices, listed) {
			continue
		}
		d.Schema.Variants = append(d.Schema.Variants, &scrubv1.Variant{
			Method: "/" + string(m.Parent().FullName()) + "/" + string(m.Name()),
			Columns: []*scrubv1.Field{
				{Name: "request", Type: d.Message(m.Input()), Doc: "The request, or the first of a stream"},
				{Name: "response", Type: d.Message(m.Output()), Doc: "The response, or the first of a stream"},
			},
		})
	}
}

// linkedMethods lists the methods of the program's services, by name, without Scrub's own.
func linkedMethods() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := 0; i < file.Services().Len() && file.Package() != "scrub.v1"; i++ {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, service.Methods().Get(j))
			}
		}
		return true
	})
	slices.SortFunc(methods, func(a, b protoreflect.MethodDescriptor) int {
		return strings.Compare(string(a.FullName()), string(b.FullName()))
	})
	return methods
}
