// Package capture reads the calls that hosts captured, from an archive, as
// request records. proto/scrub/v1/capture.proto defines how they are stored.
package capture

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/timerange"
	"github.com/scrub/scrub/replay/request"
)

// OpenStream is why a call is skipped whose answer was still streaming when the
// client left. Sent again, it would only run into the timeout.
var OpenStream = request.Reason{Name: "open_stream", Text: "with an answer that never ended"}

// Source is a [request.Source] of an archive's captured calls.
type Source struct {
	archive     *archive.Archive
	times       timerange.Range
	descriptors descriptors
}

// New returns the calls that began from one time until before another, in the
// archive at a folder or an s3:// prefix. A zero time is an open bound.
func New(location string, from, to time.Time) *Source {
	return &Source{archive: archive.New(location), times: timerange.Range{From: from, To: to}}
}

// Read implements [request.Source].
//
// Calls may come before their descriptors, so a record's Descriptor tells the
// types of its messages only once Read has returned. They are placeholders if
// the archive lacks them.
func (s *Source) Read(ctx context.Context, sinks []request.Sink, progress *request.Progress) error {
	keys, err := event.ParsePatterns("capture.#")
	if err != nil {
		return err
	}
	var scanned archive.Progress
	query := archive.Query{
		// Descriptors are stamped with the start of the hour of their calls.
		Times: timerange.Set{{From: s.times.From.Truncate(time.Hour), To: s.times.To}},
		Keys:  keys, Workers: len(sinks), Progress: &scanned,
	}
	decoders := make([]*decoder, len(sinks))
	for i := range decoders {
		decoders[i] = &decoder{descriptors: &s.descriptors, methods: map[methodKey]*method{}}
	}
	summary, err := s.archive.Scan(ctx, query, func(worker int, r *archive.Record) error {
		if r.LineNo%256 == 1 {
			progress.Bytes.Store(scanned.Total.Load())
			progress.BytesDone.Store(scanned.Done.Load())
		}
		s.visit(decoders[worker], r, sinks[worker])
		return nil
	})
	for _, d := range summary.Damaged {
		sinks[0].Damaged(request.Origin{File: d.File, Line: d.Line}, d.Err)
	}
	for _, m := range s.descriptors.resolve() {
		sinks[0].Damaged(m.first, fmt.Errorf("the descriptors of %s are missing, so its fields are compared by number", m.FullName()))
	}
	return err
}

func (s *Source) visit(d *decoder, r *archive.Record, sink request.Sink) {
	at := request.Origin{File: r.File, Line: r.LineNo}
	dot := bytes.LastIndexByte(r.Key, '.')
	switch kind := string(r.Key[dot+1:]); {
	case kind == "descriptors":
		if err := s.descriptors.add(r.Data); err != nil {
			sink.Damaged(at, fmt.Errorf("unusable descriptors: %w", err))
		}
	case kind != "grpc" && kind != "http", dot < len("capture."), !s.times.Contains(r.Time):
	default:
		d.reset(r.Time, at, r.Service, r.Key[len("capture."):dot])
		if why := d.decode(raw.String(r.Data)); why != nil {
			sink.Skip(*why, at)
		} else {
			sink.Add(&d.record)
		}
	}
}
