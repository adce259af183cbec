package hostsdk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/redact"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// maxErrorBytes is how much of a status message is recorded.
const maxErrorBytes = 4 << 10

// streaming says which ends of a gRPC call send any number of messages.
type streaming struct{ client, server bool }

// recordGRPC begins to record a call, if a capture claims it.
func (h *Host) recordGRPC(ctx context.Context, s *Stream[grpcCall], set *agent.Set, call *grpcCall, kind streaming) *recording {
	if !set.Captures() {
		return nil
	}
	side, readMetadata := scrubv1.CaptureSide_CAPTURE_SIDE_SERVER, metadata.FromIncomingContext
	if call.target != "" {
		side, readMetadata = scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT, metadata.FromOutgoingContext
	}
	r := record(ctx, h, s, set, call, side)
	r.do(func() {
		r.head = appendText(make([]byte, 0, 384), grpcMethod, call.Method)
		r.head = appendFlag(appendFlag(r.head, grpcClientStreaming, kind.client), grpcServerStreaming, kind.server)
		if m := h.describedMethod(call.Method); m != nil {
			r.head, r.descriptors = append(r.head, m.fields...), m.descriptors
		}
		all, _ := readMetadata(ctx)
		if authority := all[":authority"]; len(authority) > 0 {
			r.head = appendText(r.head, grpcAuthority, authority[0])
		}
		r.addHeaders(grpcMetadata, all, &r.requestHeaders, true)
	})
	if kind.client || kind.server {
		r.watch()
	}
	return r
}

// sawRequest and sawResponse record a message, which is part of a stream if it is timed.
func (r *recording) sawRequest(message any, timed bool) {
	r.do(func() { r.addMessage(&r.request, grpcRequests, message, timed) })
}

func (r *recording) sawResponse(message any, timed bool) {
	r.do(func() { r.addMessage(&r.response, grpcResponses, message, timed) })
}

// addMessage appends a CapturedMessage to s. It is marshalled a little further on than it will lie,
// because its size is known only after redaction.
func (r *recording) addMessage(s *section, field protowire.Number, message any, timed bool) {
	const gap = 24
	m, ok := asMessage(message)
	if !ok {
		r.lose(s, redact.Unparsed)
	}
	options := proto.MarshalOptions{Deterministic: true, AllowPartial: true}
	if s.lost != redact.Kept || !r.grow(s, gap+options.Size(m)) {
		return
	}
	options.UseCachedSize = true
	at := len(s.data) + gap
	data, err := options.MarshalAppend(s.data[at:at], m)
	failure := redact.Unparsed
	if err == nil && at+len(data) <= cap(s.data) {
		data, failure = r.host.redactor.Message(data, m.ProtoReflect().Descriptor(), &s.omitted)
	}
	if r.lose(s, failure); failure != redact.Kept {
		return
	}
	opening := make([]byte, 0, gap)
	if timed {
		opening = appendDouble(opening, messageOffset, millisecondsSince(r.began))
	}
	opening = appendOpening(opening, messageData, len(data))
	s.data = append(append(appendOpening(s.data, field, len(opening)+len(data)), opening...), data...)
}

// endGRPC gives a call that has ended to the captures that still want it. The response of a unary
// call is copied only now.
func (r *recording) endGRPC(ctx context.Context, s *Stream[grpcCall], call *grpcCall) {
	if !settle(ctx, r, s, call) {
		return
	}
	r.finish(ctx, func() ending {
		if !call.response.streamed && call.err == nil {
			r.addMessage(&r.response, grpcResponses, call.response.first, false)
		}
		r.head = appendText(r.head, grpcCode, call.Code)
		unanswered := ctx.Err() != nil
		if call.err != nil {
			text := r.host.secrets.RedactURL(statusOf(call.err).Message())
			r.head = appendText(r.head, grpcError, text[:min(len(text), maxErrorBytes)])
		}
		if r.side == scrubv1.CaptureSide_CAPTURE_SIDE_CLIENT {
			unanswered = call.err != nil && (unanswered || call.Code == codes.Unavailable.String())
		}
		return ending{kind: callGRPC, durationMs: call.DurationMs, unanswered: unanswered}
	})
}

// describedMethod is what the descriptors say of a method.
type describedMethod struct {
	// fields are those of a CapturedGrpc that follow from the descriptors.
	fields      []byte
	descriptors *agent.Descriptors
}

// describedMethod returns nil if the program has no such method. Such names are not remembered, since
// a client can make them up.
func (h *Host) describedMethod(name string) *describedMethod {
	if known, ok := h.methods.Load(name); ok {
		return known.(*describedMethod)
	}
	serviceName, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(serviceName))
	service, ok := found.(protoreflect.ServiceDescriptor)
	if !ok || service.Methods().ByName(protoreflect.Name(strings.TrimPrefix(name, "/"+serviceName+"/"))) == nil {
		return nil
	}
	id, descriptors := describeService(service)
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		options, _ := method.Options().(*descriptorpb.MethodOptions)
		fields := appendFlag(nil, grpcNoSideEffects, options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS)
		h.methods.LoadOrStore("/"+serviceName+"/"+string(method.Name()), &describedMethod{appendText(fields, grpcDescriptorsID, id), descriptors})
	}
	known, _ := h.methods.Load(name)
	m, _ := known.(*describedMethod)
	return m
}

// describeService returns a service's descriptors and their id, unless they are too large for an event.
func describeService(service protoreflect.ServiceDescriptor) (id string, _ *agent.Descriptors) {
	set, added := &descriptorpb.FileDescriptorSet{}, map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if added[file.Path()] || file.IsPlaceholder() {
			return
		}
		added[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		described := protodesc.ToFileDescriptorProto(file)
		described.SourceCodeInfo = nil
		set.File = append(set.File, described)
	}
	add(service.ParentFile())
	files, err := proto.MarshalOptions{Deterministic: true}.Marshal(set)
	if err != nil || len(files) > event.MaxCaptureSize/2 {
		return "", nil
	}
	sum := sha256.Sum256(files)
	id = hex.EncodeToString(sum[:16])
	encoded, err := proto.Marshal(&scrubv1.CapturedDescriptors{Id: id, Service: string(service.FullName()), FileDescriptorSet: files})
	if err != nil {
		return "", nil
	}
	return id, &agent.Descriptors{Encoded: encoded}
}
