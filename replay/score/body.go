package score

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/scrub/scrub/internal/jsonscan"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/send"
)

// Endpoint is the requests that are reported together and share their noise.
type Endpoint struct {
	// Name is a gRPC method, or a verb and a route: "GET /items/{id}".
	Name string
	// Index is its place in [Endpoints.All].
	Index int
	Noise diff.Noise

	files sync.Map // of a method to the *protoregistry.Files that it sees
}

// Recorded returns a recorded answer with this status and a body, or nil. That of the
// very request that is sent comes first, since the others had other headers.
func Recorded(g *collapse.Group, status int) *request.Answer {
	if own := &g.Request.Answer; own.By == request.Application && own.BodyRecorded && own.Status == status {
		return own
	}
	return earliest(g, status)
}

func earliest(g *collapse.Group, status int) *request.Answer {
	for i := range g.Answers {
		if g.Answers[i].Status == status {
			return &g.Answers[i]
		}
	}
	return nil
}

// Compare returns the ways, other than noise, in which two answers to r differ.
// The body of was must be known.
func (e *Endpoint) Compare(r *request.Record, was, now *request.Answer) []diff.Field {
	if !now.BodyRecorded {
		return []diff.Field{{
			Path: diff.WholeBody, Pattern: diff.WholeBody, Kind: diff.Retyped, Count: 1,
			Was: "a whole body", Now: fmt.Sprintf("an event stream, or over %d MiB", send.MaxBody>>20),
		}}
	}
	if a, b := e.values(r, was, now); a != nil {
		return e.Noise.Compare(a, b)
	}
	return nil
}

// Learn takes two answers that one build gave to r, and if they have one status
// ignores from now on the ways in which they differ.
func (e *Endpoint) Learn(r *request.Record, first, second *request.Answer, why diff.Why) {
	if first.Status != second.Status || !first.BodyRecorded || !second.BodyRecorded {
		return
	}
	if a, b := e.values(r, first, second); a != nil {
		e.Noise.Learn(a, b, why)
	}
}

// learnRecorded takes in what a group's recorded answers teach.
func (e *Endpoint) learnRecorded(g *collapse.Group) {
	for i := range g.Answers {
		answer := &g.Answers[i]
		for _, lost := range answer.Redacted {
			if pattern, err := diff.ParsePattern(lost.Name); err == nil && lost.Part == request.InBody {
				e.Noise.Ignore(pattern, diff.Redacted)
			}
		}
		if first := earliest(g, answer.Status); first != answer && !isByteRange(answer) {
			e.Learn(&g.Request, first, answer, diff.VariedBefore)
		}
	}
}

// isByteRange reports whether a is a piece of a body, which differs from other pieces though
// nothing varies. A 206 with whole JSON is a page of a listing.
func isByteRange(a *request.Answer) bool {
	return a.Status == http.StatusPartialContent && jsonscan.Check(plainBody(a)) != nil
}

// values returns two answers' bodies for comparing, or nil if their bytes are the same.
func (e *Endpoint) values(r *request.Record, a, b *request.Answer) (diff.Value, diff.Value) {
	if r.Protocol == request.HTTP {
		if x, y := plainBody(a), plainBody(b); !bytes.Equal(x, y) {
			return diff.HTTP(x), diff.HTTP(y)
		}
		return nil, nil
	}
	if slices.EqualFunc(a.Messages, b.Messages, bytes.Equal) {
		return nil, nil
	}
	var t diff.Type
	if r.Descriptor != nil {
		t = e.typeOf(r.Descriptor, r.Descriptor.Output())
	}
	if len(a.Messages) == 1 && len(b.Messages) == 1 && (r.Descriptor == nil || !r.Descriptor.IsStreamingServer()) {
		return diff.Message(a.Messages[0], t), diff.Message(b.Messages[0], t)
	}
	return diff.Stream(a.Messages, t), diff.Stream(b.Messages, t)
}

// plainBody undoes an answer's content coding. A body that does not decode is
// compared as it is, and so differs from any that does.
func plainBody(a *request.Answer) []byte {
	if coding, ok := request.Lookup(a.Headers, "Content-Encoding"); ok {
		if plain, err := send.Decode(coding, a.Body); err == nil {
			return plain
		}
	}
	return a.Body
}

// typeOf is [TypeOf], remembered.
func (e *Endpoint) typeOf(method protoreflect.MethodDescriptor, message protoreflect.MessageDescriptor) diff.Type {
	if files, ok := e.files.Load(method); ok && !message.IsPlaceholder() {
		return diff.Type{Message: message, Files: files.(*protoregistry.Files)}
	}
	t := TypeOf(method, message)
	e.files.Store(method, t.Files)
	return t
}

// TypeOf describes a method's input or output, with the files that the
// method's own imports, directly or not.
func TypeOf(method protoreflect.MethodDescriptor, message protoreflect.MessageDescriptor) diff.Type {
	if message.IsPlaceholder() {
		return diff.Type{}
	}
	files := new(protoregistry.Files)
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if file.IsPlaceholder() || files.RegisterFile(file) != nil { // it is there already
			return
		}
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
	}
	add(method.ParentFile())
	return diff.Type{Message: message, Files: files}
}
