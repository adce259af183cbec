// Package request defines the one record that captures and every log format
// are read into, the interfaces through which records flow, and the tally that
// accounts for each of them.
//
// A [Source] hands records to [Sink]s. Package read joins sources to the later
// stages, choose and collapse.
package request

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Protocol is how a request was made.
type Protocol uint8

// The protocols.
const (
	HTTP Protocol = iota
	GRPC
)

func (p Protocol) String() string {
	if p == GRPC {
		return "gRPC"
	}
	return "HTTP"
}

// Record is one request that production got, with the answer that it gave.
// Fields that the source did not record are zero.
type Record struct {
	Protocol Protocol
	// ForwardedProto says that a balancer logged Scheme, so the application
	// saw it in X-Forwarded-Proto.
	ForwardedProto bool
	// HeadersRecorded says that Headers holds all that the client sent. Access
	// logs keep the user agent at most.
	HeadersRecorded bool
	// Outgoing says that the service which captured the request made it, and
	// another answered.
	Outgoing bool

	// Time is when the request arrived.
	Time time.Time
	// Method is an HTTP verb, or "/pkg.Service/Name".
	Method string
	// Scheme is "http" or "https".
	Scheme string
	// Host is the Host header or gRPC authority, as [CanonicalHost] gives it.
	Host string
	// Target is the HTTP path and query, byte for byte as the client sent
	// them. It may hold bytes that a request line cannot. Empty for gRPC.
	Target    string
	UserAgent string
	// Headers are HTTP headers or gRPC metadata, without Host and pseudo-headers.
	Headers []Header
	// Body is the HTTP request's body, with no transfer coding.
	Body []byte

	// Messages are a gRPC call's request messages in wire format: exactly one
	// unless the client streams.
	Messages [][]byte
	// Descriptor describes a gRPC method: which sides stream, the types of its
	// messages and whether it has side effects. It is nil if unknown.
	Descriptor protoreflect.MethodDescriptor

	// Redacted lists what was taken out of the request.
	Redacted []Redaction
	// Service, CaptureID and Route, the pattern that matched an HTTP request,
	// are set on captures.
	Service, CaptureID, Route string

	Answer Answer
	Origin Origin
}

// Answerer says who answered a request.
type Answerer uint8

// Only answers by the Application count as history when scoring.
const (
	// Unrecorded means that the source holds no answer, and so no status.
	Unrecorded Answerer = iota
	// Application is the service itself.
	Application
	// Other is a balancer answering for itself, or the status that a server
	// logs when the client leaves.
	Other
)

// Answer is what a request got back.
type Answer struct {
	By Answerer
	// BodyRecorded says that Body or Messages is the whole answer, even if empty.
	BodyRecorded bool
	// Status is the HTTP status or the gRPC code.
	Status int
	// Latency is zero if it was not recorded.
	Latency time.Duration
	// Message is the text of a gRPC status.
	Message string
	Headers []Header
	// Body is the HTTP body, in the Content-Encoding that Headers names, if any.
	Body []byte
	// Messages are gRPC response messages in wire format.
	Messages [][]byte
	// Redacted lists what was taken out of the answer.
	Redacted []Redaction
}

// Header is one HTTP header or one value of gRPC metadata. The value of a
// "-bin" key is the raw bytes.
type Header struct{ Name, Value string }

// Part is a part of a request or an answer.
type Part uint8

// The parts that a secret can be taken from.
const (
	InHeader Part = iota
	InQuery
	InBody
)

// Redaction names something that was left out of a recording.
type Redaction struct {
	Part Part
	// Name is a header's name, a URL parameter or a field's dotted path. With
	// InBody, an empty name means the whole body.
	Name string
}

// Origin is where a record was read. Line counts from 1; in formats that have
// no lines it counts entries.
type Origin struct {
	File string
	Line int64
}

// String returns "file:line", or only the file if there is no line.
func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.FormatInt(o.Line, 10)
}

// Compare orders origins by file, then line.
func (o Origin) Compare(other Origin) int {
	if o.File != other.File {
		return strings.Compare(o.File, other.File)
	}
	return cmp.Compare(o.Line, other.Line)
}

// StatusText returns a status as reports spell it: "200", or "NotFound".
func (p Protocol) StatusText(status int) string {
	if p == GRPC {
		return codes.Code(status).String()
	}
	return strconv.Itoa(status)
}

// Success reports whether status is HTTP below 400, or gRPC OK.
func (p Protocol) Success(status int) bool {
	if p == GRPC {
		return status == int(codes.OK)
	}
	return status >= 100 && status < 400
}

// Header returns the first value of the named request header, ignoring case.
func (r *Record) Header(name string) (value string, ok bool) {
	return Lookup(r.Headers, name)
}

// Lookup returns the first value of the named header, ignoring case.
func Lookup(headers []Header, name string) (value string, ok bool) {
	for _, h := range headers {
		if strings.EqualFold(h.Name, name) {
			return h.Value, true
		}
	}
	return "", false
}

// Clone returns a copy that shares with r only the descriptor and the file's name.
// Neighbours in a recording are much alike, so it shares what it can with kept, an
// earlier clone that never changes, unless that is nil.
func (r *Record) Clone(kept *Record) *Record {
	if kept == nil {
		kept = new(Record)
	}
	c := *r
	c.Method, c.Scheme, c.Host = keep(r.Method, kept.Method), keep(r.Scheme, kept.Scheme), keep(r.Host, kept.Host)
	c.Target, c.UserAgent, c.Route = keep(r.Target, kept.Target), keep(r.UserAgent, kept.UserAgent), keep(r.Route, kept.Route)
	c.Service, c.CaptureID = keep(r.Service, kept.Service), keep(r.CaptureID, kept.CaptureID)
	c.Headers = keepHeaders(r.Headers, kept.Headers)
	c.Body = bytes.Clone(r.Body)
	c.Messages = cloneMessages(r.Messages)
	c.Redacted = keepRedactions(r.Redacted, kept.Redacted)
	c.Answer = r.Answer.cloneBeside(&kept.Answer)
	return &c
}

// Clone returns a copy that shares nothing.
func (a Answer) Clone() Answer { return a.cloneBeside(new(Answer)) }

func (a Answer) cloneBeside(kept *Answer) Answer {
	a.Message = keep(a.Message, kept.Message)
	a.Headers = keepHeaders(a.Headers, kept.Headers)
	a.Body = bytes.Clone(a.Body)
	a.Messages = cloneMessages(a.Messages)
	a.Redacted = keepRedactions(a.Redacted, kept.Redacted)
	return a
}

// keep returns a copy of s, which is kept if that is one already.
func keep(s, kept string) string {
	if s == kept {
		return kept
	}
	return strings.Clone(s)
}

func keepHeaders(headers, kept []Header) []Header {
	if slices.Equal(headers, kept) {
		return kept
	}
	headers = slices.Clone(headers)
	for i, h := range headers {
		var like Header
		if i < len(kept) {
			like = kept[i]
		}
		headers[i] = Header{keep(h.Name, like.Name), keep(h.Value, like.Value)}
	}
	return headers
}

func cloneMessages(messages [][]byte) [][]byte {
	messages = slices.Clone(messages)
	for i, m := range messages {
		messages[i] = bytes.Clone(m)
	}
	return messages
}

func keepRedactions(redactions, kept []Redaction) []Redaction {
	if slices.Equal(redactions, kept) {
		return kept
	}
	redactions = slices.Clone(redactions)
	for i, r := range redactions {
		redactions[i].Name = strings.Clone(r.Name)
	}
	return redactions
}
