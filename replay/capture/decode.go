package capture

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"

	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/request"
)

// decoder turns CapturedCalls into records, for one goroutine. It picks fields
// out of the JSON, as protojson would take longer than sending the call does.
type decoder struct {
	descriptors *descriptors
	methods     map[methodKey]*method

	record    request.Record
	bytes     []byte // what the record's slices point into
	malformed bool
	streams   bool
}

// reset starts a record, with the last one's memory.
func (d *decoder) reset(at time.Time, origin request.Origin, service, captureID []byte) {
	old := &d.record
	d.record = request.Record{
		Time: at, Origin: origin, HeadersRecorded: true,
		Service: reuse(old.Service, service), CaptureID: reuse(old.CaptureID, captureID),
		Headers: old.Headers[:0], Messages: old.Messages[:0], Redacted: old.Redacted[:0],
		Answer: request.Answer{
			By: request.Application, BodyRecorded: true,
			Messages: old.Answer.Messages[:0], Redacted: old.Answer.Redacted[:0],
		},
	}
	d.bytes, d.malformed, d.streams = d.bytes[:0], false, false
}

func reuse(old string, b []byte) string {
	if old == string(b) {
		return old
	}
	return string(b)
}

// decode fills the record from well-formed JSON, or says why there is none. The
// record shares the memory of data, and nothing else keeps any.
func (d *decoder) decode(data string) *request.Reason {
	r := &d.record
	unanswered := false
	gjson.Parse(data).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "grpc":
			d.grpc(value)
		case "http":
			d.http(value)
		case "side":
			r.Outgoing = value.Str == "CAPTURE_SIDE_CLIENT"
		case "duration_ms":
			r.Answer.Latency = time.Duration(value.Float() * float64(time.Millisecond))
		case "unanswered":
			unanswered = value.Bool()
		case "omissions":
			value.ForEach(d.omission)
		}
		return true
	})
	switch {
	case d.malformed || r.Method == "":
		return &request.Malformed
	case unanswered && d.streams:
		return &OpenStream
	case r.Protocol == request.HTTP && r.Answer.Status == 0:
		r.Answer.By = request.Unrecorded
	case unanswered:
		r.Answer.By = request.Other
	}
	return nil
}

func (d *decoder) grpc(call gjson.Result) {
	r := &d.record
	r.Protocol = request.GRPC
	var key methodKey
	code := ""
	call.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "method":
			key.name = value.Str
		case "descriptors_id":
			key.descriptorsID = value.Str
		case "no_side_effects":
			key.noSideEffects = value.Bool()
		case "client_streaming":
			key.clientStreams = value.Bool()
		case "server_streaming":
			key.serverStreams = value.Bool()
		case "authority":
			r.Host = request.CanonicalHost("", value.Str)
		case "metadata":
			value.ForEach(d.header)
		case "requests":
			r.Messages = d.appendMessages(r.Messages, value)
		case "responses":
			r.Answer.Messages = d.appendMessages(r.Answer.Messages, value)
		case "code":
			code = value.Str
		case "error":
			r.Answer.Message = value.Str
		}
		return true
	})
	m, known := d.methods[key]
	if !known {
		key.name, key.descriptorsID = strings.Clone(key.name), strings.Clone(key.descriptorsID)
		m = d.descriptors.method(key, r.Origin)
		d.methods[key] = m
	}
	status, valid := codeNamed[code]
	if m == nil || !valid {
		d.malformed = true
		return
	}
	r.Method, r.Descriptor, r.Answer.Status, d.streams = key.name, m, status, key.serverStreams
}

// codeNamed inverts the spelling of codes, that of the unnamed ones included.
var codeNamed = func() map[string]int {
	named := map[string]int{}
	for code := range 100 {
		named[codes.Code(code).String()] = code
	}
	return named
}()

func (d *decoder) http(call gjson.Result) {
	r := &d.record
	call.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "method":
			r.Method = value.Str
		case "scheme":
			r.Scheme = value.Str
		case "host":
			r.Host = value.Str
		case "target":
			r.Target = value.Str
		case "binary_target":
			r.Target = string(d.base64(value.Str))
		case "route":
			r.Route = value.Str
		case "request_headers":
			value.ForEach(d.header)
		case "request_body":
			r.Body = d.body(value)
		case "status":
			r.Answer.Status = int(value.Int())
		case "response_body":
			r.Answer.Body = d.body(value)
		}
		return true
	})
	r.Host, r.Target = request.CanonicalHost(r.Scheme, r.Host), request.OriginForm(r.Target)
	d.malformed = d.malformed || r.Target == ""
}

func (d *decoder) header(_, header gjson.Result) bool {
	var h request.Header
	header.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "name":
			h.Name = value.Str
		case "value":
			h.Value = value.Str
		case "binary_value":
			h.Value = string(d.base64(value.Str))
		}
		return true
	})
	switch h.Name {
	case "content-encoding": // the body is stored without it
		return true
	case "user-agent":
		d.record.UserAgent = h.Value
	}
	d.record.Headers = append(d.record.Headers, h)
	return true
}

func (d *decoder) appendMessages(messages [][]byte, list gjson.Result) [][]byte {
	list.ForEach(func(_, message gjson.Result) bool {
		messages = append(messages, d.base64(message.Get("data").Str))
		return true
	})
	return messages
}

func (d *decoder) body(body gjson.Result) []byte {
	if text := body.Get("text"); text.Exists() {
		start := len(d.bytes)
		d.bytes = append(d.bytes, text.Str...)
		return d.bytes[start:]
	}
	return d.base64(body.Get("binary").Str)
}

func (d *decoder) base64(text string) []byte {
	start := len(d.bytes)
	var err error
	if d.bytes, err = base64.StdEncoding.AppendDecode(d.bytes, []byte(text)); err != nil {
		d.malformed = true
	}
	return d.bytes[start:]
}

func (d *decoder) omission(_, omission gjson.Result) bool {
	r := &d.record
	path := omission.Get("path").Str
	unknownFields := omission.Get("reason").Str == "CAPTURE_OMISSION_REASON_UNKNOWN_FIELDS"
	switch omission.Get("part").Str {
	case "CAPTURE_PART_RESPONSE_HEADER":
	case "CAPTURE_PART_RESPONSE_BODY":
		if unknownFields {
			path = strings.TrimPrefix(path+"."+diff.UnknownFields, ".")
		}
		r.Answer.Redacted = append(r.Answer.Redacted, request.Redaction{Part: request.InBody, Name: path})
		r.Answer.BodyRecorded = r.Answer.BodyRecorded && path != ""
	case "CAPTURE_PART_REQUEST_HEADER":
		part := request.InHeader
		if path == "" { // no --header can make up for all of them
			part = request.InBody
		}
		r.Redacted = append(r.Redacted, request.Redaction{Part: part, Name: path})
	case "CAPTURE_PART_REQUEST_QUERY":
		r.Redacted = append(r.Redacted, request.Redaction{Part: request.InQuery, Name: path})
	default: // the request's body, or a part that is unknown here and may matter as much
		if !unknownFields {
			r.Redacted = append(r.Redacted, request.Redaction{Part: request.InBody, Name: path})
		}
	}
	return true
}
