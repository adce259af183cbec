package capturetest

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Start is when a [Capture] begins unless it is told otherwise.
var Start = time.Date(2026, 11, 26, 10, 30, 0, 0, time.UTC)

// Descriptors describes the service.
var Descriptors = sync.OnceValue(func() *scrubv1.CapturedDescriptors {
	set := must(proto.MarshalOptions{Deterministic: true}.Marshal(fileSet()))
	sum := sha256.Sum256(set)
	return &scrubv1.CapturedDescriptors{Id: hex.EncodeToString(sum[:16]), Service: "test.v1.Store", FileDescriptorSet: set}
})

// GRPC returns a call to the service that succeeded.
func GRPC(method string, requests, responses [][]byte) *scrubv1.CapturedCall {
	desc := Method(method)
	call := &scrubv1.CapturedGrpc{
		Method: method, Authority: "store.internal:9000", Code: "OK", DescriptorsId: Descriptors().GetId(),
		NoSideEffects:   desc.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS,
		ClientStreaming: desc.IsStreamingClient(), ServerStreaming: desc.IsStreamingServer(),
	}
	for _, data := range requests {
		call.Requests = append(call.Requests, &scrubv1.CapturedMessage{Data: data})
	}
	for _, data := range responses {
		call.Responses = append(call.Responses, &scrubv1.CapturedMessage{Data: data})
	}
	return &scrubv1.CapturedCall{Side: scrubv1.CaptureSide_CAPTURE_SIDE_SERVER, DurationMs: 1.5, Call: &scrubv1.CapturedCall_Grpc{Grpc: call}}
}

// HTTP returns a request with no body, and its answer.
func HTTP(method, target string, status int, body string) *scrubv1.CapturedCall {
	call := &scrubv1.CapturedHttp{
		Method: method, Scheme: "http", Host: "shop.internal", RequestTarget: &scrubv1.CapturedHttp_Target{Target: target}, Status: uint32(status),
	}
	if body != "" {
		call.ResponseBody = Text(body)
	}
	return &scrubv1.CapturedCall{Side: scrubv1.CaptureSide_CAPTURE_SIDE_SERVER, DurationMs: 1.5, Call: &scrubv1.CapturedCall_Http{Http: call}}
}

// Text returns a body.
func Text(text string) *scrubv1.CapturedBody {
	return &scrubv1.CapturedBody{Content: &scrubv1.CapturedBody_Text{Text: text}}
}

// Header returns a header.
func Header(name, value string) *scrubv1.CapturedHeader {
	return &scrubv1.CapturedHeader{Name: name, Content: &scrubv1.CapturedHeader_Value{Value: value}}
}

// Redact marks something as a secret that was taken out of call, and returns call.
func Redact(call *scrubv1.CapturedCall, part scrubv1.CapturePart, path string) *scrubv1.CapturedCall {
	call.Omissions = append(call.Omissions, &scrubv1.CaptureOmission{
		Part: part, Path: path, Reason: scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_SECRET,
	})
	return call
}

// Capture gathers the events of the capture "q1" of the service "store". The
// zero value is empty.
type Capture struct {
	Events []event.Event
	// Now is the time of the next call. Each call moves it on by a millisecond.
	Now time.Time

	ids       *event.Sequence
	described time.Time
}

// Add adds calls, and the descriptors once in each hour that needs them.
func (c *Capture) Add(calls ...*scrubv1.CapturedCall) *Capture {
	if c.Now.IsZero() {
		c.Now = Start
	}
	for _, call := range calls {
		kind := "http"
		if call.GetGrpc() != nil {
			kind = "grpc"
			if hour := c.Now.Truncate(time.Hour); !hour.Equal(c.described) {
				c.add("descriptors", hour, Descriptors())
				c.described = hour
			}
		}
		c.add(kind, c.Now, call)
		c.Now = c.Now.Add(time.Millisecond)
	}
	return c
}

func (c *Capture) add(kind string, at time.Time, data proto.Message) {
	if c.ids == nil {
		c.ids = event.NewSequence()
	}
	c.Events = append(c.Events, event.Event{
		ID: c.ids.Next().String(), Key: "capture.q1." + kind, Time: at, Service: "store", Host: "store-1",
		Data: must(protojson.MarshalOptions{UseProtoNames: true}.Marshal(data)),
	})
}

// Save writes the events to a new archive, and returns its folder.
func (c *Capture) Save(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := archive.New(dir).Write(t.Context(), c.Events...); err != nil {
		t.Fatal(err)
	}
	return dir
}
