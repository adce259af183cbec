package hostsdk

import (
	"context"
	"log"
	"log/slog"
	"reflect"
	"slices"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// logLine is an event of the stream log.
type logLine struct {
	Level    string `doc:"DEBUG, INFO, WARN or ERROR, or one of those with an offset, as in INFO+2"`
	Severity int64  `doc:"The level as slog's number: -4 is DEBUG, 0 INFO, 4 WARN and 8 ERROR"`
	Message  string `doc:"It is free text, so it is not checked for secrets"`

	record slog.Record
	scope  *logScope
}

// logScope is one call of WithAttrs or WithGroup, inside those before it.
type logScope struct {
	outer *logScope
	group string
	attrs []slog.Attr
}

// attrs returns the line's attributes together with its logger's. It may use attrs, which is empty.
func (l *logLine) attrs(attrs []slog.Attr) []slog.Attr {
	l.record.Attrs(func(a slog.Attr) bool {
		attrs = append(attrs, a)
		return true
	})
	for s := l.scope; s != nil; s = s.outer {
		if s.group != "" {
			attrs = append(attrs[:0], slog.Attr{Key: s.group, Value: slog.GroupValue(slices.Clone(attrs)...)})
		} else {
			attrs = slices.Insert(attrs, 0, s.attrs...)
		}
	}
	return attrs
}

// SlogHandler returns a handler that makes log records queryable as the stream log, and passes on to
// next those that next is enabled for. While a query reads the stream, it sees every level. next may be
// nil, for none.
//
// A record has a request id if it is logged with the request's context, as by InfoContext.
func (h *Host) SlogHandler(next slog.Handler) slog.Handler {
	if next == nil {
		next = slog.DiscardHandler
	}
	if h == nil {
		return next
	}
	handler := &logHandler{next: next, binder: h.binder, lines: openStream(h, "log", streamSpec[logLine]{computed: []computed[logLine]{{
		schema.Column("attrs", schema.Dynamic, "The attributes, with groups nested"),
		func(path []string) reader[logLine] {
			return func(_ context.Context, l *logLine) engine.Value {
				return h.binder.ReadAttrs(l.attrs(make([]slog.Attr, 0, 8)), path)
			}
		},
	}}})}
	if reflect.TypeOf(next).String() == "*slog.defaultHandler" {
		handler.direct = slog.NewTextHandler(log.Writer(), nil)
	}
	return handler
}

type logHandler struct {
	lines  *Stream[logLine]
	binder *bind.Binder
	next   slog.Handler
	scope  *logScope
	// direct is set if next is slog's initial handler, which writes through package log. Once another is
	// the default, log writes through that, and the two would deadlock. Records then go here.
	direct slog.Handler
}

func (h *logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.lines.Enabled() || h.next.Enabled(ctx, level)
}

func (h *logHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.lines.Enabled() {
		h.lines.Log(ctx, &logLine{record.Level.String(), int64(record.Level), record.Message, record, h.scope})
	}
	switch {
	case !h.next.Enabled(ctx, record.Level):
		return nil
	case h.direct != nil && reflect.TypeOf(slog.Default().Handler()) != reflect.TypeOf(h.next):
		return h.direct.Handle(ctx, record)
	}
	return h.next.Handle(ctx, record)
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	// Each handler owns the slice that it is given, and there may be two beside this one.
	kept := slices.Clone(attrs)
	h.binder.KeepAttrs(kept, h.lines.Enabled())
	return h.with(&logScope{attrs: kept}, func(next slog.Handler) slog.Handler { return next.WithAttrs(slices.Clone(attrs)) })
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	if name == "" {
		return h
	}
	return h.with(&logScope{group: name}, func(next slog.Handler) slog.Handler { return next.WithGroup(name) })
}

func (h *logHandler) with(scope *logScope, derive func(slog.Handler) slog.Handler) slog.Handler {
	scope.outer = h.scope
	inner := &logHandler{lines: h.lines, binder: h.binder, next: derive(h.next), scope: scope}
	if h.direct != nil {
		inner.direct = derive(h.direct)
	}
	return inner
}
