// Package ingest takes events from their senders, over gRPC, HTTP and the
// Fluent Forward protocol. It checks them, fills in their envelopes, and
// acknowledges them once a [Sink] has them.
//
// A slow sink slows senders. Memory is bounded by a small allowance for each
// connection and one shared budget for large messages.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/event"
)

// A Sink keeps events. A *spool.Spool is one.
type Sink interface {
	// Append returns nil once lines, made by event.Event.AppendLine, are synced to
	// disk. It must not keep the slice. Any error is taken to be worth a retry.
	Append(ctx context.Context, lines []byte) error
}

const (
	// MaxMessageSize limits an HTTP body or a Fluent message, once decompressed.
	MaxMessageSize = 16 << 20
	// maxEncodedSize limits the same with every envelope filled in.
	maxEncodedSize = 64 << 20
	// readTimeout is how long a sender may take over one message.
	readTimeout = time.Minute
)

var (
	errEventTooLarge   = fmt.Errorf("%w: the limit is %d MiB", event.ErrTooLarge, event.MaxSize>>20)
	errMessageTooLarge = fmt.Errorf("the message is over the limit of %d MiB uncompressed; send fewer events at once", MaxMessageSize>>20)
	errTooManyEvents   = fmt.Errorf("the events come to over %d MiB with their envelopes; send fewer at once", maxEncodedSize>>20)
)

// A Server is an http.Handler for POST /v1/events, and serves Fluent Forward
// through [Server.ServeFluent]. It does no authentication.
type Server struct {
	sink   Sink
	log    *slog.Logger
	ids    *event.Sequence
	budget *budget

	accepted, refused, deferred atomic.Int64
	lastLog                     atomic.Int64 // in Unix seconds
}

// New returns a server that feeds sink. A nil log means slog's default.
func New(sink Sink, log *slog.Logger) *Server {
	return &Server{sink: sink, log: cmp.Or(log, slog.Default()), ids: event.NewSequence(), budget: newBudget()}
}

// Stats are a server's counters.
type Stats struct {
	Accepted int64 // events that the sink has
	Refused  int64 // requests, Fluent messages and Fluent entries that were bad
	Deferred int64 // times that the sink could not take a batch
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats { return Stats{s.accepted.Load(), s.refused.Load(), s.deferred.Load()} }

// A batch is checked events on their way to the sink.
type batch struct {
	buffer
	server *Server
	events int
	key    string // the last that was found good
}

func (s *Server) newBatch() *batch {
	return &batch{buffer: buffer{account: &account{budget: s.budget}}, server: s}
}

// setKey checks the key of the events that follow.
func (b *batch) setKey(key []byte) error {
	if len(key) > 0 && string(key) == b.key {
		return nil
	}
	text := string(key)
	if err := event.CheckPublishKey(text); err != nil {
		return err
	}
	b.key = text
	return nil
}

// add completes e, whose data is well-formed, and encodes it under the current key.
func (b *batch) add(ctx context.Context, e event.Event, now time.Time) (err error) {
	if len(e.Data) > event.MaxSize {
		return errEventTooLarge
	}
	if len(b.bytes) > maxEncodedSize {
		return errTooManyEvents
	}
	const usualEnvelope = 1 << 10
	if err := b.grow(ctx, len(e.Data)+usualEnvelope); err != nil {
		return err
	}
	if e.Key = b.key; e.Time.IsZero() {
		e.Time = now
	}
	if e.ID == "" {
		b.bytes, err = e.AppendNumbered(b.bytes, b.server.ids.Next())
	} else {
		b.bytes, err = e.AppendTrusted(b.bytes)
	}
	if err == nil {
		b.events++
	}
	return err
}

// store hands the batch to the sink, and empties it if the sink took it.
func (b *batch) store(ctx context.Context) error {
	if b.events == 0 {
		return nil
	}
	if err := b.server.sink.Append(ctx, b.bytes); err != nil {
		b.server.deferred.Add(1)
		return errors.Join(errRetry, err)
	}
	b.server.accepted.Add(int64(b.events))
	b.bytes, b.events = b.bytes[:0], 0
	return nil
}
