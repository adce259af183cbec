// Package into turns the rows of a query with INTO, and captured calls, into events. It does no I/O.
// An event's id follows from the batch or the window that it came from, so whichever collector handles
// a retry makes the same event, and readers drop it.
package into

import (
	"iter"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/rowjson"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// rowBits is the part of an id's counter that numbers the rows of one batch.
const rowBits = 24

// An Event is valid until the next one is yielded.
type Event struct {
	event.Event
	// IsRow is set unless the event only describes others.
	IsRow bool
	// call is what Data holds, if that is a captured call.
	call *scrubv1.CapturedCall
}

// Direct reports whether the plan's rows go from each batch to their key, and to no result.
func Direct(plan *scrubv1.Plan) bool {
	return plan.GetInto() != "" && engine.Streams(plan) && !plan.IsJoin()
}

// Batch yields the events for the first maxRows rows of a batch of a Direct plan.
func Batch(q *scrubv1.QueryRecord, host *scrubv1.HostInfo, batch *scrubv1.Batch, maxRows int64) iter.Seq2[Event, error] {
	first := event.ID{Sender: event.DeriveSender(q.GetId(), host.GetIncarnation()), Counter: batch.GetSequence() << rowBits}
	model := event.Event{Key: q.GetPlan().GetInto(), Time: time.Unix(0, batch.GetTo()), Service: host.GetService(), Host: host.GetName()}
	if q.GetPlan().GetCapture() {
		return calls(q, batch.GetData(), maxRows, first, model)
	}
	return rows(q.GetPlan(), batch.GetData(), maxRows, first, model, []byte("}"))
}

// Result yields the events for the first maxRows rows of a stored result, which number tells from the
// query's other results. A revision has none: a reader that adds up events would count its window twice.
func Result(q *scrubv1.QueryRecord, result *scrubv1.StoredResult, number, maxRows int64) iter.Seq2[Event, error] {
	plan, start, end := q.GetPlan(), time.Unix(0, result.GetWindowStart()), time.Unix(0, result.GetWindowEnd())
	model := event.Event{Key: plan.GetInto(), Time: start}
	name := "window " + strconv.FormatInt(result.GetWindowEnd(), 10)
	switch result.GetKind() {
	case scrubv1.ResultKind_RESULT_KIND_FINAL:
	case scrubv1.ResultKind_RESULT_KIND_ROWS:
		model.Time, name = time.Now(), "result "+strconv.FormatInt(number, 10)
	default:
		maxRows = 0
	}
	var closing []byte
	if plan.GetWindow() != nil && result.GetKind() == scrubv1.ResultKind_RESULT_KIND_FINAL {
		closing = rowjson.AppendWindow(closing, start, end)
	}
	if plan.GetGrouping() != nil {
		closing = rowjson.AppendComplete(closing, result.GetCompleteness().GetComplete())
	}
	return rows(plan, result.GetData(), maxRows, event.ID{Sender: event.DeriveSender(q.GetId(), name)}, model, append(closing, '}'))
}

// rows yields an event like model for each row, with ids from id on. closing ends each row's JSON.
func rows(plan *scrubv1.Plan, data []byte, maxRows int64, id event.ID, model event.Event, closing []byte) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		e := Event{Event: model, IsRow: true}
		for row, err := range engine.Rows(plan, data) {
			if maxRows--; maxRows < 0 {
				return
			}
			e.ID, e.Time, e.Data = id.String(), model.Time, append(e.Data[:0], '{')
			for _, out := range plan.GetOutputs() {
				if !out.GetHidden() {
					e.Data = rowjson.AppendColumn(e.Data, row, out.GetName())
				}
			}
			if at := row.GetValues()[schema.TimeColumn].GetTime(); at != nil {
				e.Time = at.AsTime()
			}
			e.Data = append(e.Data, closing...)
			if id.Counter++; !yield(e, err) {
				return
			}
		}
	}
}

// calls yields an event like model for each captured call, after one for its descriptors if they came
// with it. Those go even if the call is past maxRows, since an earlier call may need them.
func calls(q *scrubv1.QueryRecord, data []byte, maxRows int64, id event.ID, model event.Event) iter.Seq2[Event, error] {
	prefix := event.CapturePrefix + q.GetId()
	return func(yield func(Event, error) bool) {
		emit := func(e Event, kind string, at time.Time, m proto.Message) bool {
			var err error
			e.ID, e.Key, e.Time = id.String(), prefix+kind, at
			e.Data, err = encode(m)
			id.Counter++
			return yield(e, err)
		}
		for encoded, err := range engine.Records(data) {
			record := &scrubv1.CaptureRecord{}
			if err == nil {
				err = proto.Unmarshal(encoded, record)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			at, call, kind := time.Unix(0, record.GetTime()), record.GetCall(), ".grpc"
			if d := record.GetDescriptors(); d != nil && !emit(Event{Event: model}, ".descriptors", at.Truncate(time.Hour), d) {
				return
			}
			if maxRows--; maxRows < 0 || call == nil {
				continue
			}
			if call.Weight = record.GetWeight(); call.GetHttp() != nil {
				kind = ".http"
			}
			if !emit(Event{Event: model, IsRow: true, call: call}, kind, at, call) {
				return
			}
		}
	}
}

func encode(m proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
}

// AppendTo appends the event as a line. A call that is over the limit once it is JSON loses its
// response, and then its request's body.
func (e Event) AppendTo(lines []byte) ([]byte, error) {
	lines, err := e.AppendTrusted(lines)
	for _, part := range []scrubv1.CapturePart{scrubv1.CapturePart_CAPTURE_PART_RESPONSE_BODY, scrubv1.CapturePart_CAPTURE_PART_REQUEST_BODY} {
		if err == nil || e.call == nil {
			break
		}
		leaveOut(e.call, part)
		if e.Data, err = encode(e.call); err == nil {
			lines, err = e.AppendTrusted(lines)
		}
	}
	return lines, err
}

func leaveOut(call *scrubv1.CapturedCall, part scrubv1.CapturePart) {
	request := part == scrubv1.CapturePart_CAPTURE_PART_REQUEST_BODY
	switch grpc, http := call.GetGrpc(), call.GetHttp(); {
	case request && grpc.GetRequests() != nil:
		grpc.Requests = nil
	case request && http.GetRequestBody() != nil:
		http.RequestBody = nil
	case !request && grpc.GetResponses() != nil:
		grpc.Responses = nil
	case !request && http.GetResponseBody() != nil:
		http.ResponseBody = nil
	default:
		return
	}
	call.Omissions = append(call.Omissions, &scrubv1.CaptureOmission{Part: part, Reason: scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_TOO_LARGE})
}
