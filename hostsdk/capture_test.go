package hostsdk_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type capture struct {
	*agenttest.Query
	t *testing.T
}

func runCapture(t *testing.T, fleet *agenttest.Fleet, stream, clauses string) capture {
	t.Helper()
	return capture{fleet.Run(stream, "SELECT * FROM "+stream+" "+clauses+" INTO 'capture.*'"), t}
}

// finish cancels the capture, and returns its records and the sum of its counters.
func (c capture) finish() (records []*scrubv1.CaptureRecord, counters *scrubv1.Counters) {
	c.t.Helper()
	var empty []*scrubv1.Batch
	for _, batch := range c.Cancel() {
		if bytes.Contains(batch.GetData(), []byte("hunter2")) {
			c.t.Errorf("a secret left the host: %.2000q", batch.GetData())
		}
		for data, err := range engine.Records(batch.GetData()) {
			record := &scrubv1.CaptureRecord{}
			if err != nil || proto.Unmarshal(data, record) != nil {
				c.t.Fatalf("a record cannot be read: %.2000q", data)
			}
			records = append(records, record)
		}
		empty = append(empty, &scrubv1.Batch{Counters: batch.GetCounters()})
	}
	return records, c.Answer(empty).Counters
}

func (c capture) calls(want int) (calls []*scrubv1.CapturedCall) {
	c.t.Helper()
	records, counters := c.finish()
	if len(records) != want {
		c.t.Fatalf("%d calls were captured, want %d; the counters are %v", len(records), want, counters)
	}
	for _, record := range records {
		calls = append(calls, record.GetCall())
	}
	return calls
}

// omissions spells a call's omissions in short, sorted.
func omissions(call *scrubv1.CapturedCall) string {
	var list []string
	for _, o := range call.GetOmissions() {
		list = append(list, fmt.Sprint(o.GetPart(), ":", o.GetPath(), ":", o.GetReason()))
	}
	slices.Sort(list)
	return strings.NewReplacer("CAPTURE_PART_", "", "CAPTURE_OMISSION_REASON_", "").Replace(strings.Join(list, " "))
}

func TestCaptureRecordsTheRequestAsItArrived(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	intercept := host.UnaryServerInterceptor()
	all := runCapture(t, fleet, "grpc.server", "")
	failed := runCapture(t, fleet, "grpc.server", "WHERE method LIKE '%/UnaryCall' AND code != 'OK'")
	incoming := metadata.NewIncomingContext(ctx, metadata.Pairs(":authority", "shop", "authorization", "hunter2", "span-bin", "\xff"))
	answer := &grpc_testing.SimpleResponse{Username: "ada", OauthScope: "https://shop.test/?token=hunter2"}
	for _, err := range []error{nil, context.DeadlineExceeded} {
		_, _ = intercept(incoming, &grpc_testing.SimpleRequest{ResponseSize: 7}, &grpc.UnaryServerInfo{FullMethod: unaryCall},
			func(_ context.Context, request any) (any, error) {
				request.(*grpc_testing.SimpleRequest).ResponseSize = 8
				return answer, err
			})
	}
	same(t, "the handler's answer", answer.GetOauthScope(), "https://shop.test/?token=hunter2")
	same(t, "the failed call", failed.calls(1)[0].GetGrpc().GetCode(), "DeadlineExceeded")

	records, _ := all.finish()
	call, descriptors := records[0].GetCall(), records[0].GetDescriptors()
	encode := func(m proto.Message) []*scrubv1.CapturedMessage {
		data, _ := proto.Marshal(m)
		return []*scrubv1.CapturedMessage{{Data: data}}
	}
	want := &scrubv1.CapturedGrpc{
		Method: unaryCall, Authority: "shop", DescriptorsId: descriptors.GetId(), Code: "OK",
		Metadata: []*scrubv1.CapturedHeader{{Name: "span-bin", Content: &scrubv1.CapturedHeader_BinaryValue{BinaryValue: []byte{0xff}}}},
		Requests: encode(&grpc_testing.SimpleRequest{ResponseSize: 7}), Responses: encode(&grpc_testing.SimpleResponse{Username: "ada"}),
	}
	if !proto.Equal(call.GetGrpc(), want) {
		t.Errorf("got %v\nwant %v", call.GetGrpc(), want)
	}
	same(t, "omissions", omissions(call), "REQUEST_HEADER:authorization:SECRET RESPONSE_BODY:oauth_scope:SECRET")
	set := &descriptorpb.FileDescriptorSet{}
	_ = proto.Unmarshal(descriptors.GetFileDescriptorSet(), set)
	if files, err := protodesc.NewFiles(set); err != nil || files.NumFiles() < 2 {
		t.Errorf("the descriptors do not stand alone: %v", err)
	}
}

func TestCaptureMasksTheURLsInAStatusMessage(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	intercept := host.UnaryServerInterceptor()
	c := runCapture(t, fleet, "grpc.server", "")
	_, _ = intercept(ctx, &grpc_testing.SimpleRequest{}, &grpc.UnaryServerInfo{FullMethod: unaryCall},
		func(context.Context, any) (any, error) {
			return nil, errors.New("fetching https://pay.test/?api_key=hunter2")
		})
	same(t, "the message", c.calls(1)[0].GetGrpc().GetError(), "fetching https://pay.test/?api_key=REDACTED")
}

func gzipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, text)
	z.Close()
	return b.String()
}

func TestCaptureOfHTTPBodies(t *testing.T) {
	const json, form = "application/json", "application/x-www-form-urlencoded"
	large := `["` + strings.Repeat("x", 5<<20) + `"]`
	cases := []struct{ name, kind, coding, body, kept, omitted string }{
		{"JSON", json, "", `{"a": 1, "b": [{"Password": "hunter2"}]}`, `{"a": 1, "b": [{}]}`, "b.*.Password:SECRET"},
		{"a form", form, "", "user=ada&new%5Fpassword=hunter2", "user=ada", "new_password:SECRET"},
		{"JSON called a form", form, "", `{"token":"hunter2"}`, `{}`, "token:SECRET"},
		{"gzip", json, "gzip", gzipped(`{"a":1,"secret":"hunter2"}`), `{"a":1}`, "secret:SECRET"},
		{"not compressed yet", json, "gzip", `{"pin":"hunter2"}`, `{}`, "pin:SECRET"},
		{"a gzip bomb", json, "gzip", gzipped(large), "", ":TOO_LARGE"},
		{"an unknown coding", json, "br", "hunter2", "", ":UNPARSED"},
		{"malformed JSON", json, "", `{"a": "hunter2`, "", ":UNPARSED"},
		{"text", "text/plain", "", "hunter2", "", ":UNPARSED"},
		{"XML", "text/xml", "", "<password>hunter2</password>", "", ":UNPARSED"},
		{"too large", json, "", large, "", ":TOO_LARGE"},
	}
	host, fleet := start(t, hostsdk.Config{})
	s := serveHTTP(t, host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"], w.Header()["Content-Encoding"] = r.Header["Content-Type"], r.Header["Content-Encoding"]
		_, _ = w.Write(body)
	}))
	ends := []capture{runCapture(t, fleet, "http.server", ""), runCapture(t, fleet, "http.client", "")}
	for _, c := range cases {
		request := s.request("POST", "/", strings.NewReader(c.body), "Content-Type", c.kind, "Content-Encoding", c.coding, "Accept-Encoding", "gzip")
		if s.do(request) != "200 "+c.body {
			t.Errorf("%s: the capture altered the call", c.name)
		}
	}
	for _, end := range ends {
		for i, call := range end.calls(len(cases)) {
			c := cases[i]
			same(t, c.name, call.GetHttp().GetRequestBody().GetText()+" "+call.GetHttp().GetResponseBody().GetText(), c.kept+" "+c.kept)
			same(t, c.name, omissions(call), "REQUEST_BODY:"+c.omitted+" RESPONSE_BODY:"+c.omitted)
		}
	}
}

func TestCaptureOfAnHTTPRequestsHead(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /a/{id}", func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("X-Team", "changed")
		w.Header().Set("Set-Cookie", "id=hunter2")
		w.WriteHeader(http.StatusNoContent)
	})
	s := serveHTTP(t, host, mux)
	c := runCapture(t, fleet, "http.server", "WHERE headers['x-team'] = 'red'")
	for _, team := range []string{"red", "blue"} {
		s.do(s.request("POST", "/a/%7e?b=2&token=hunter2&a=1", strings.NewReader("{}"), "X-Team", team, "Referer", "https://ada:hunter2@shop.test/"))
	}
	call := c.calls(1)[0]
	h := call.GetHttp()
	same(t, "the head", fmt.Sprintln(h.GetMethod(), h.GetScheme(), h.GetTarget(), h.GetRoute(), h.GetStatus()), "POST http /a/%7e?b=2&a=1 POST /a/{id} 204\n")
	same(t, "the header is as it came", slices.ContainsFunc(h.GetRequestHeaders(), func(h *scrubv1.CapturedHeader) bool {
		return h.GetName() == "x-team" && h.GetValue() == "red"
	}), true)
	same(t, "omissions", omissions(call),
		"REQUEST_BODY::UNFINISHED REQUEST_HEADER:referer:SECRET REQUEST_QUERY:token:SECRET RESPONSE_HEADER:set-cookie:SECRET")
}

func TestCaptureAccountsForEveryCallWithinItsMemory(t *testing.T) {
	const calls, limit = 2000, 256 << 10
	host, fleet := start(t, hostsdk.Config{MaxBytes: limit})
	intercept := host.UnaryServerInterceptor()
	c := runCapture(t, fleet, "grpc.server", "SAMPLE 50% EVENTS")
	fleet.SetFaults(agenttest.Faults{NoAcks: true})
	request := &grpc_testing.SimpleRequest{Payload: &grpc_testing.Payload{Body: make([]byte, 1000)}}
	for range calls {
		_, _ = intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: unaryCall}, func(context.Context, any) (any, error) {
			if held := host.Status().Bytes; held > limit {
				t.Fatalf("the host holds %d bytes", held)
			}
			return request, nil
		})
	}
	fleet.SetFaults(agenttest.Faults{})
	records, n := c.finish()
	if n.GetDropped() == 0 || n.GetSampledOut() < calls/3 || uint64(len(records))+n.GetDropped()+n.GetSampledOut() != calls {
		t.Errorf("%d records, and %v", len(records), n)
	}
	same(t, "the weight", records[0].GetWeight(), 2)
}

func TestCaptureIsHeldToTheCPUShare(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{CPUShare: 0.00001})
	intercept := host.UnaryServerInterceptor()
	c := runCapture(t, fleet, "grpc.server", "")
	for range 5000 {
		_, _ = intercept(ctx, &grpc_testing.SimpleRequest{}, &grpc.UnaryServerInfo{FullMethod: unaryCall},
			func(_ context.Context, request any) (any, error) { return request, nil })
	}
	if records, n := c.finish(); n.GetThrottledRate() == 0 || len(records) > 2500 {
		t.Errorf("%d records, and %v", len(records), n)
	}
}

func TestACallThatOutlivesItsCaptureGivesBackItsMemory(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	transport := host.HTTPTransport(cannedTransport{&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}})
	c := runCapture(t, fleet, "http.client", "")
	response, _ := transport.RoundTrip((&site{t: t, url: "http://shop.test"}).request("GET", "/", nil))
	defer response.Body.Close()
	c.calls(0)
	agenttest.Eventually(t, "the memory is free", func() bool { return host.Status().Bytes == 0 })
}
