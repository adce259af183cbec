// Package spool is a collector's log of the events that it has acknowledged and
// not yet handed on. It is the only state of a server that matters.
//
// Senders [Spool.Append] events, which are on disk when the call returns. Each
// [Consumer] reads them in order at its own pace, and a file is deleted once all
// have passed it. A consumer that stays behind fills the spool: senders then get
// [ErrFull], and nothing is dropped.
package spool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/scrub/scrub/internal/blob"
)

// DefaultMaxBytes is the limit on a spool whose Config gives none.
const DefaultMaxBytes = 4 << 30

var (
	// ErrFull is wrapped by Append's error when the spool or its disk has no room.
	// The sender should try again later.
	ErrFull = errors.New("the spool is full")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the spool is closed")
)

// Config describes a spool. Only Dir is required.
type Config struct {
	Dir string
	// MaxBytes limits what some consumer has yet to commit. The files take up to
	// an eighth more.
	MaxBytes int64
	// Consumers names those besides the archive's uploader. One that is new to
	// Dir starts where the uploader is.
	Consumers []string
	Logger    *slog.Logger
}

// A Position counts the bytes of all records ever appended before some point.
type Position int64

// A Spool is safe for concurrent use.
type Spool struct {
	cfg       Config
	lock      *flock.Flock
	consumers map[string]*Consumer // fixed at Open

	turn   chan struct{} // holding its one slot gives the right to use writer
	writer segmentWriter

	mu       sync.Mutex
	queue    []*request
	queued   int64     // bytes accepted and not yet on disk
	segments []segment // oldest first
	end      Position  // of what is on disk
	changed  signal    // of end, closed or a consumer's cursor
	closed   bool
	damaged  int64
}

// A request is one call of Append.
type request struct {
	lines []byte
	done  chan error
}

// A signal wakes all who wait for a change. Its owner's mutex guards it.
type signal struct{ ch chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) broadcast() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// Open locks the folder cfg.Dir, creating it if need be, and recovers what an
// earlier process left there.
func Open(cfg Config) (*Spool, error) {
	if cfg.Dir == "" || cfg.MaxBytes < 0 {
		return nil, errors.New("a spool needs a folder, and a size limit that is not negative")
	}
	cfg.MaxBytes = cmp.Or(cfg.MaxBytes, DefaultMaxBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if err := blob.MakeDir(cfg.Dir); err != nil {
		return nil, fmt.Errorf("opening the spool: %w", err)
	}
	s := &Spool{cfg: cfg, lock: flock.New(filepath.Join(cfg.Dir, "lock")), turn: make(chan struct{}, 1)}
	s.writer = segmentWriter{dir: cfg.Dir, limit: min(maxSegmentSize, cfg.MaxBytes/8), buf: bufio.NewWriterSize(nil, 2*recordSize)}
	if ok, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the spool: %w", err)
	} else if !ok {
		return nil, fmt.Errorf("the spool in %s is in use: give each collector a data directory of its own", cfg.Dir)
	}
	var err error
	if s.segments, err = recoverSegments(cfg.Dir, cfg.Logger); err == nil {
		err = s.loadConsumers()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the spool: %w", err), s.lock.Unlock())
	}
	s.warnOfAbsentConsumers()
	return s, nil
}

// Append stores lines, which event.Event.AppendLine made, and returns once they
// are synced to disk. Calls that overlap share one sync. The context can refuse a
// call but not interrupt it, and lines may be reused afterwards.
func (s *Spool) Append(ctx context.Context, lines []byte) error {
	if err := ctx.Err(); err != nil || len(lines) == 0 {
		return err
	}
	if lines[len(lines)-1] != '\n' {
		return errors.New("appending to the spool: the last line has no newline")
	}
	r := &request{lines, make(chan error, 1)}
	if err := s.enqueue(r); err != nil {
		return err
	}
	select {
	case err := <-r.done:
		return err
	case s.turn <- struct{}{}:
		s.commit()
		<-s.turn
		return <-r.done
	}
}

func (s *Spool) enqueue(r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	// An empty spool takes anything, or a large batch could be retried for ever.
	slowest := s.slowest()
	if held := int64(s.end-slowest.cursor) + s.queued; held > 0 && held+int64(len(r.lines)) > s.cfg.MaxBytes {
		return fmt.Errorf("%w: %d bytes are waiting for the %s, and the limit is %d", ErrFull, held, slowest.name, s.cfg.MaxBytes)
	}
	s.queue = append(s.queue, r)
	s.queued += int64(len(r.lines))
	return nil
}

// commit writes and answers all that is queued. The caller has the turn.
func (s *Spool) commit() {
	s.mu.Lock()
	group, end := s.queue, s.end
	s.queue = nil
	s.mu.Unlock()
	if len(group) == 0 {
		return
	}
	seg, err := s.writer.write(end, group)

	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.segments) - 1
	switch {
	case err != nil:
		if last >= 0 {
			s.segments[last].open = false
		}
	case last >= 0 && s.segments[last].start == seg.start:
		s.segments[last], s.end = seg, seg.end
	default:
		s.segments, s.end = append(s.segments, seg), seg.end
	}
	s.changed.broadcast()
	for _, r := range group {
		s.queued -= int64(len(r.lines))
		r.done <- err
	}
}

// Stats are a spool's gauges.
type Stats struct {
	MaxBytes int64
	// Backlog is the bytes that each consumer has yet to commit.
	Backlog map[string]int64
	// Damaged is the bytes that consumers passed over because the disk altered them.
	Damaged int64
}

// Stats returns the present gauges.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := Stats{MaxBytes: s.cfg.MaxBytes, Backlog: map[string]int64{}, Damaged: s.damaged}
	for name, c := range s.consumers {
		st.Backlog[name] = int64(s.end - c.cursor)
	}
	return st
}

// Close finishes the appends in progress and releases the folder. Stop the
// consumers first.
func (s *Spool) Close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.broadcast()
	s.mu.Unlock()

	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.commit()
	return errors.Join(s.writer.close(), s.lock.Unlock())
}
