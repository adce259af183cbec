// Package live runs the queries of the stream "events" on the events that one collector takes. To the
// rest of Scrub the collector is then one more host: it holds leases, sends batches and is on rosters,
// so an answer says when a collector's events are missing from it.
package live

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"math"
	"sync/atomic"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/eventsql"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// What queries may take of a collector. They are never sampled: a costly one slows the senders instead.
const (
	maxBytes   = 128 << 20
	maxQueries = 256
)

// Config says who the collector is, and how it reaches LeaseService and CollectorService.
type Config struct {
	Name, Version string
	Dial          dial.Config
	Logger        *slog.Logger
}

// Stream is the stream "events" of one collector. Its zero value is ready to Run.
type Stream struct {
	tap   agent.Tap
	agent atomic.Pointer[agent.Agent]
}

// Run holds leases until ctx ends, and then sends what the queries have gathered.
func (s *Stream) Run(ctx context.Context, cfg Config) error {
	a := agent.Start(agent.Config{
		Host: &scrubv1.HostInfo{Service: "collector", Name: cfg.Name, Incarnation: rand.Text(), Version: cfg.Version},
		Dial: cfg.Dial, MaxBytes: maxBytes, MaxQueries: maxQueries, CPU: math.Inf(1), Logger: cfg.Logger,
	})
	err := a.Register(&s.tap, schema.Events(), eventsql.Bind)
	if err == nil {
		s.agent.Store(a)
		<-ctx.Done()
	}
	return errors.Join(err, a.Close())
}

// Ready says why the collector could not be given a query, or returns nil.
func (s *Stream) Ready() error {
	if a := s.agent.Load(); a == nil || !a.Status().Connected {
		return errors.New("the collector is not yet taking queries of events")
	}
	return nil
}

// Observe takes lines that event.Event.AppendLine made. It is safe for concurrent use, does not keep
// them, and with no query costs one atomic load.
func (s *Stream) Observe(lines []byte) {
	set := s.tap.Set.Load()
	if set == nil {
		return
	}
	var v envelope.View
	row := eventsql.NewRow()
	for line := range bytes.Lines(lines) {
		if v.ParseTrusted(line[:len(line)-1]) != nil {
			continue
		}
		row.Set(&v)
		set.Log(&row.Frame)
	}
}
