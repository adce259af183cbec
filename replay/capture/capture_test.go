package capture

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/capturetest"
	"github.com/scrub/scrub/internal/event"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay/request"
)

type sink struct {
	records []*request.Record
	request.Tally
}

func (s *sink) Add(r *request.Record)                      { s.records = append(s.records, r.Clone(nil)) }
func (s *sink) Skip(why request.Reason, at request.Origin) { s.Tally.Skip(why, at, 1) }
func (s *sink) Damaged(at request.Origin, err error) {
	s.Tally.Damaged = append(s.Tally.Damaged, request.Damage{At: at, Err: err})
}

func read(t *testing.T, c *capturetest.Capture, from, to time.Time) *sink {
	t.Helper()
	s := new(sink)
	if err := New(c.Save(t), from, to).Read(t.Context(), []request.Sink{s}, new(request.Progress)); err != nil {
		t.Fatal(err)
	}
	return s
}

func readAll(t *testing.T, calls ...*scrubv1.CapturedCall) *sink {
	t.Helper()
	return read(t, new(capturetest.Capture).Add(calls...), time.Time{}, time.Time{})
}

func get() *scrubv1.CapturedCall {
	return capturetest.GRPC(capturetest.Get, capturetest.Items(`{"id":"a"}`), capturetest.Items(`{}`))
}

func TestAnHTTPCallIsReadWhole(t *testing.T) {
	call := capturetest.HTTP("PUT", "", 201, "{\"a\":\"é\\n\"}")
	h := call.GetHttp()
	h.Host, h.Route, h.RequestTarget = "Shop:80", "PUT /a/{x}", &scrubv1.CapturedHttp_BinaryTarget{BinaryTarget: []byte("http://shop/a/\xff?b")}
	h.RequestBody = &scrubv1.CapturedBody{Content: &scrubv1.CapturedBody_Binary{Binary: []byte{0xfe}}}
	h.RequestHeaders = []*scrubv1.CapturedHeader{
		capturetest.Header("user-agent", "curl"), capturetest.Header("content-encoding", "gzip"),
		{Name: "x-raw", Content: &scrubv1.CapturedHeader_BinaryValue{BinaryValue: []byte{0xff}}},
	}
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_REQUEST_HEADER, "cookie")
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_REQUEST_QUERY, "token")
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_RESPONSE_HEADER, "set-cookie")
	capturetest.Redact(call, scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY, "cards.*.cvv")

	got := readAll(t, call).records[0]
	want := &request.Record{
		HeadersRecorded: true, Time: capturetest.Start, Method: "PUT", Scheme: "http", Host: "shop", Target: "/a/\xff?b", UserAgent: "curl",
		Headers: []request.Header{{Name: "user-agent", Value: "curl"}, {Name: "x-raw", Value: "\xff"}}, Body: []byte{0xfe},
		Redacted: []request.Redaction{{Part: request.InHeader, Name: "cookie"}, {Part: request.InQuery, Name: "token"}},
		Service:  "store", CaptureID: "q1", Route: "PUT /a/{x}", Origin: request.Origin{File: got.Origin.File, Line: 1},
		Answer: request.Answer{
			By: request.Application, BodyRecorded: true, Status: 201, Latency: 1500 * time.Microsecond, Body: []byte("{\"a\":\"é\\n\"}"),
			Redacted: []request.Redaction{{Part: request.InBody, Name: "cards.*.cvv"}},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestWhatACallLacks(t *testing.T) {
	noBody := capturetest.Redact(get(), scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY, "")
	left := get()
	left.Unanswered, left.GetGrpc().Code = true, "Canceled"
	newer := get()
	for _, part := range []scrubv1.CapturePart{scrubv1.CapturePart_CAPTURE_PART_REQUEST_BODY, scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY} {
		newer.Omissions = append(newer.Omissions, &scrubv1.CaptureOmission{Part: part, Reason: scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_UNKNOWN_FIELDS})
	}
	future := capturetest.Redact(get(), 99, "x")
	watch := capturetest.GRPC(capturetest.List, nil, nil)
	watch.Unanswered = true

	s := readAll(t, noBody, left, newer, future, watch, &scrubv1.CapturedCall{DurationMs: 1})
	r := s.records
	switch {
	case len(r) != 4 || !reflect.DeepEqual(s.SkippedByName(), map[string]int64{"open_stream": 1, "malformed": 1}):
		t.Errorf("%d records, and skipped %v", len(r), s.SkippedByName())
	case r[0].Answer.BodyRecorded:
		t.Error("a body that was left out is known")
	case r[1].Answer.By != request.Other || r[1].Answer.Status != 1:
		t.Errorf("a call that the client left has %+v", r[1].Answer)
	case len(r[2].Redacted) > 0 || !r[2].Answer.BodyRecorded || r[2].Answer.Redacted[0].Name != "#*":
		t.Errorf("unknown fields gave %+v", r[2])
	case len(r[3].Redacted) != 1:
		t.Error("a request that lost an unknown part passes for whole")
	}
}

func TestDescriptorsSurviveAnyCutAndOrder(t *testing.T) {
	midnight := time.Date(2026, 11, 27, 0, 0, 0, 0, time.UTC)
	var c capturetest.Capture
	for _, minutes := range []time.Duration{-50, -10, 10, 50} {
		c.Now = midnight.Add(minutes * time.Minute)
		c.Add(get())
	}
	slices.Reverse(c.Events)
	for _, cut := range []struct {
		from, to time.Duration
		want     int
	}{{-20, -5, 1}, {30, 55, 1}, {-15, 15, 2}, {-600, 600, 4}} {
		s := read(t, &c, midnight.Add(cut.from*time.Minute), midnight.Add(cut.to*time.Minute))
		if len(s.records) != cut.want || len(s.Tally.Damaged)+len(s.Skipped) > 0 {
			t.Errorf("%v: %d records, %+v", cut, len(s.records), s.Tally)
		}
		for _, r := range s.records {
			if r.Descriptor.Output().Fields().ByName("price") == nil {
				t.Errorf("%v: the call at %s is not described", cut, r.Time)
			}
		}
	}
}

func TestMissingDescriptorsAreReported(t *testing.T) {
	c := new(capturetest.Capture).Add(get())
	c.Events[0] = event.Event{Key: "capture.q1.something_new", Time: capturetest.Start, Data: json.RawMessage(`{}`)}
	s := read(t, c, time.Time{}, time.Time{})
	if len(s.records) != 1 || len(s.Skipped) > 0 || len(s.Tally.Damaged) != 1 || !strings.Contains(s.Tally.Damaged[0].Err.Error(), "test.v1.Store.Get") {
		t.Errorf("%d records, %+v", len(s.records), s.Tally)
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range new(capturetest.Capture).Add(get(), capturetest.Redact(capturetest.HTTP("GET", "/", 200, "1"), 1, "a")).Events[1:] {
		f.Add(string(e.Data))
	}
	f.Fuzz(func(t *testing.T, data string) {
		d := decoder{descriptors: new(descriptors), methods: map[methodKey]*method{}}
		d.reset(capturetest.Start, request.Origin{}, nil, nil)
		if d.decode(data) == nil && (d.record.Method == "" || d.record.Protocol == request.GRPC && d.record.Descriptor == nil) {
			t.Errorf("%q gave %+v", data, d.record)
		}
	})
}
