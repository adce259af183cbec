package hostsdk

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Stream is a table that SQL can read, whose rows are events of type T. It is safe for concurrent use.
type Stream[T any] struct {
	tap    agent.Tap
	frames bind.Frames[T]
}

// NewStream returns the host's stream of that name, whose events are structs or protobuf messages.
//
// A struct's columns are its exported fields, named by their json tags or else in snake_case. The tag
// `doc:"..."` describes one, `scrub:"redact"` makes it secret and `scrub:"-"` leaves it out.
//
// A name is words of letters, digits and underscores, joined by dots. NewStream never panics: if the
// name or the type is unusable, it logs why and returns a stream that does nothing.
func NewStream[T any](h *Host, name string) *Stream[T] {
	if h != nil && slices.Contains(builtInStreams, strings.ToLower(name)) {
		h.logInert(name, "the name is that of a built-in stream")
		return &Stream[T]{}
	}
	return openStream(h, name, streamSpec[T]{})
}

// Enabled reports whether any query reads the stream. It guards an event that is costly to build.
func (s *Stream[T]) Enabled() bool { return s != nil && atomic.LoadInt32(&s.tap.Queries) != 0 }

// Log offers an event to the queries that read the stream, if there are any. The event must not change
// during the call, and may be reused after it. A nil event is ignored.
func (s *Stream[T]) Log(ctx context.Context, event *T) {
	// This must stay small enough to inline, and event must not escape. Tests hold both.
	if s != nil && atomic.LoadInt32(&s.tap.Queries) != 0 {
		s.log(ctx, nil, event)
	}
}

// log gives an event to the queries of set or, if that is nil, to those that run now.
//
//go:noinline
func (s *Stream[T]) log(ctx context.Context, set *agent.Set, event *T) {
	if set == nil {
		if set = s.tap.Set.Load(); set == nil || event == nil {
			return
		}
	}
	// The set's methods are inlined here, since each call would add a tenth to the cost of an event.
	at := set.Begin(raw.Pin())
	raw.Unpin()
	for ; !set.Done(at); at = at.Next() {
		if set.Screens(at) {
			if at = set.Screen(raw.To(event), at); set.Done(at) {
				return
			}
		}
		if !set.Plain(at) {
			s.logFramed(ctx, set, at, event)
			return
		}
		set.LogPlain(raw.To(event), at)
	}
}

func (s *Stream[T]) logFramed(ctx context.Context, set *agent.Set, at agent.Cursor, event *T) {
	if at = set.LogInPlace(ctx, raw.To(event), at); set.Done(at) {
		return
	}
	frame := s.frames.Get(event)
	frame.Context = ctx
	set.LogFramed(&frame.Frame, at)
	s.frames.Put(frame)
}

var (
	builtInStreams = []string{grpcServerStream, grpcClientStream, httpServerStream, httpClientStream, "log", "events"}
	streamName     = regexp.MustCompile(`^[\pL_][\pL\d_]*(\.[\pL_][\pL\d_]*)*$`)
)

// streamSpec is what a built-in stream has beyond its type's fields.
type streamSpec[T any] struct {
	computed []computed[T]
	// describe, if set, completes the schema.
	describe func(*bind.Description)
	// relay is set if the stream carries request ids between services.
	relay bool
	// opening is set if the stream's calls can be captured. It names the columns known when one begins.
	opening []string
}

// computed is a column that is worked out only when a query reads it.
type computed[T any] struct {
	column *scrubv1.Field
	// open is given the rest of a query's path, after the column's name.
	open func(path []string) reader[T]
}

type reader[T any] = func(context.Context, *T) engine.Value

// scalar is a computed column that has no parts.
func scalar[T any](name string, kind schema.Kind, doc string, read reader[T]) computed[T] {
	return computed[T]{schema.Column(name, kind, doc), func([]string) reader[T] { return read }}
}

// openStream returns the stream of that name, registering it the first time.
func openStream[T any](h *Host, name string, spec streamSpec[T]) *Stream[T] {
	if h == nil {
		return &Stream[T]{}
	}
	h.mu.Lock()
	s, problem := registerLocked(h, strings.ToLower(name), spec)
	h.mu.Unlock()
	if problem != "" {
		h.logInert(name, problem)
	}
	return s
}

func (h *Host) logInert(name, problem string) {
	h.logger.Warn("scrub: a stream cannot be queried", "stream", name, "reason", problem)
}

func registerLocked[T any](h *Host, name string, spec streamSpec[T]) (s *Stream[T], problem string) {
	if existing, ok := h.streams[name]; ok {
		if s, ok = existing.(*Stream[T]); ok {
			return s, ""
		}
		return &Stream[T]{}, "the host has a stream of that name with another type"
	}
	s = &Stream[T]{}
	h.streams[name] = s
	described := describe(h, name, spec)
	if spec.relay {
		s.tap.RelayRequestIDs()
	}
	s.tap.AllowCaptures(spec.opening)
	binding := func(in *scrubv1.Input) (engine.Input, error) {
		return input(h, spec, in.GetPath()), bind.Check(described, in)
	}
	if err := h.agent.Register(&s.tap, described, binding); err != nil {
		return s, err.Error()
	}
	return s, described.GetError()
}

func describe[T any](h *Host, name string, spec streamSpec[T]) (described *scrubv1.StreamSchema) {
	defer func() {
		if p := recover(); p != nil {
			described = &scrubv1.StreamSchema{Name: name, Error: fmt.Sprintf("describing %v failed: %v", reflect.TypeFor[T](), p)}
		}
	}()
	if !streamName.MatchString(name) {
		return &scrubv1.StreamSchema{Name: name, Error: "a stream's name must be words of letters, digits and underscores, joined by dots"}
	}
	d := h.binder.Describe(name, reflect.TypeFor[T]())
	for _, c := range spec.computed {
		d.Schema.Columns = append(d.Schema.Columns, c.column)
	}
	if spec.describe != nil {
		spec.describe(d)
	}
	return d.Schema
}

func input[T any](h *Host, spec streamSpec[T], path []string) engine.Input {
	if path[0] == schema.RequestIDColumn {
		return engine.FromContext(func(ctx context.Context) engine.Value { return optionalText(RequestID(ctx)) })
	}
	for _, c := range spec.computed {
		if strings.EqualFold(c.column.GetName(), path[0]) {
			read := c.open(path[1:])
			return engine.Loaded(func(ctx context.Context, event raw.Ptr) engine.Value { return read(ctx, raw.At[T](event, 0)) })
		}
	}
	return h.binder.Input(reflect.TypeFor[T](), path)
}

// optionalText returns s, or NULL if it is empty.
func optionalText(s string) engine.Value {
	if s == "" {
		return engine.Value{}
	}
	return engine.String(s)
}
