package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/scrub/scrub/internal/serve"
)

const (
	maxRequestBytes = 1 << 20
	// heartbeat is how often a quiet stream gets an empty line, so that the page can tell it from a dead one.
	heartbeat = 5 * time.Second
	// patience bounds the wait for a browser to send its request, or to take one line.
	patience = time.Minute
)

// bridge serves any unary or server-streaming method of a service. The request's body is the
// method's request in protobuf's JSON, where 64-bit integers are strings. The answer is JSON lines:
// {"message": ...} for each message, and then {"status": ...}, a google.rpc.Status. As in gRPC, the
// HTTP status is 200 however the call ends, and an answer with no last line was cut short.
type bridge struct {
	conn    grpc.ClientConnInterface
	service protoreflect.ServiceDescriptor
}

func (b bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A foreign page cannot send this type without asking first, even from a browser that omits Origin.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the request's Content-Type must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold lines back
	err := b.call(w, r)
	if _, ended := status.FromError(context.Cause(r.Context())); ended && r.Context().Err() != nil {
		err = context.Cause(r.Context()) // the token was revoked
	}
	outcome := status.New(codes.OK, "")
	if err != nil {
		outcome = status.Convert(err)
	}
	_ = writeFrame(w, "status", outcome.Proto()) // There is nobody left to tell.
}

func (b bridge) call(w http.ResponseWriter, r *http.Request) error {
	method := b.service.Methods().ByName(protoreflect.Name(r.PathValue("method")))
	if method == nil || method.IsStreamingClient() {
		return status.Errorf(codes.Unimplemented, "%s has no method %.60q", b.service.Name(), r.PathValue("method"))
	}
	request, err := readRequest(w, r, method.Input())
	if err != nil {
		return err
	}
	replies, err := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream, err := b.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, fmt.Sprintf("/%s/%s", b.service.FullName(), method.Name()))
	if err != nil {
		return err
	}
	// EOF means that the call has ended already, and receiving says how.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return relay(ctx, w, serve.Receive(ctx, func() (*proto.Message, error) {
		reply := replies.New().Interface()
		return &reply, stream.RecvMsg(reply)
	}))
}

func readRequest(w http.ResponseWriter, r *http.Request, input protoreflect.MessageDescriptor) (proto.Message, error) {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(input.FullName())
	if err != nil {
		return nil, err
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // Where there are no deadlines, the wait is unbounded.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, status.Errorf(codes.InvalidArgument, "the request is over the limit of %d bytes", maxRequestBytes)
	}
	request := kind.New().Interface()
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
		err = protojson.Unmarshal(body, request)
	}
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "cannot read the %s: %.200v", input.Name(), err)
	}
	return request, nil
}

func relay(ctx context.Context, w http.ResponseWriter, replies <-chan serve.Received[proto.Message]) error {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		var err error
		select {
		case reply := <-replies:
			if reply.Err != nil {
				return serve.Hangup(reply.Err)
			}
			err = writeFrame(w, "message", *reply.Message)
		case <-ticker.C:
			err = writeLine(w, nil)
		case <-ctx.Done():
			err = status.FromContextError(ctx.Err()).Err()
		}
		if err != nil {
			return err
		}
	}
}

func writeFrame(w http.ResponseWriter, key string, m proto.Message) error {
	line, err := protojson.MarshalOptions{}.MarshalAppend(fmt.Appendf(nil, "{%q:", key), m)
	if err != nil {
		return status.Errorf(codes.Internal, "the answer cannot be written as JSON: %v", err)
	}
	return writeLine(w, append(line, '}'))
}

func writeLine(w http.ResponseWriter, line []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(patience)) // As for reading.
	if _, err := w.Write(append(line, '\n')); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return control.Flush()
}
