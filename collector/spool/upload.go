package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/dial"
)

const (
	// DefaultInterval is the longest that an event waits for its upload to start.
	DefaultInterval = time.Minute
	// uploadSize is the compressed size at which a batch is stored early.
	uploadSize = 8 << 20
	// drainTimeout bounds the last upload, when Run is stopped.
	drainTimeout = 10 * time.Second
)

// An Uploader moves a spool's events into an archive, in few large files. A
// spool has one.
type Uploader struct {
	from     *Consumer
	batch    *archive.Batch
	interval time.Duration
	stored   Position // where the batch starts
	nudge    chan struct{}

	mu     sync.Mutex
	wanted Position // what Flush is waiting for
	err    error
}

// NewUploader returns an uploader that stores a batch when it is large, or when
// it is interval old; 0 means DefaultInterval.
func NewUploader(s *Spool, to *archive.Archive, interval time.Duration) *Uploader {
	from := s.consumers[archiveConsumer]
	return &Uploader{from: from, batch: to.NewBatch(), interval: cmp.Or(interval, DefaultInterval),
		stored: from.Position(), wanted: s.position(), nudge: make(chan struct{}, 1)}
}

func (s *Spool) position() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end
}

// Run uploads until ctx ends, starting at once with what an earlier process left,
// and retrying through any outage. It then makes one last attempt, and returns an
// error if events remain. They stay in the spool for the next start.
func (u *Uploader) Run(ctx context.Context) error {
	var backoff dial.Backoff
	for ctx.Err() == nil {
		err := u.gather(ctx)
		if err == nil {
			err = u.store(ctx)
		}
		if ctx.Err() != nil {
			break
		}
		if u.report(err); err == nil {
			backoff.Reset()
		} else {
			backoff.Wait(ctx)
		}
	}
	return u.drain(context.WithoutCancel(ctx))
}

func (u *Uploader) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	for end := u.want(); u.stored < end; {
		if err := errors.Join(u.gather(ctx), u.store(ctx)); err != nil {
			return fmt.Errorf("events remain in the spool until a collector next runs on %s: %w", u.from.spool.cfg.Dir, err)
		}
	}
	return nil
}

// gather reads into the batch until it is due to be stored.
func (u *Uploader) gather(ctx context.Context) error {
	var old <-chan time.Time
	// A batch that failed is tried again unchanged, so that its files keep their names.
	for retry := u.from.Position() > u.stored; !retry && !u.due(); {
		lines, err := u.from.Next()
		if err != nil {
			return err
		}
		if err := u.batch.Add(lines); err != nil {
			u.from.spool.cfg.Logger.Error("dropping a line of the spool", "error", err)
		}
		if old == nil && u.from.Position() > u.stored {
			old = time.After(u.interval)
		}
		if u.due() {
			break
		}
		select {
		case <-u.from.Ready():
		case <-u.nudge:
		case <-old:
			u.want()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (u *Uploader) due() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	read := u.from.Position()
	return u.batch.Size() >= uploadSize || int64(read-u.stored) > u.from.spool.cfg.MaxBytes/4 ||
		u.stored < u.wanted && u.wanted <= read
}

func (u *Uploader) store(ctx context.Context) error {
	if err := u.batch.Commit(ctx); err != nil {
		return err
	}
	u.stored = u.from.Position()
	if err := u.from.Commit(u.stored); err != nil {
		u.from.spool.cfg.Logger.Warn("events may be archived twice", "error", err)
	}
	return nil
}

// report logs the start and the end of an outage.
func (u *Uploader) report(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch log := u.from.spool.cfg.Logger; {
	case err != nil && u.err == nil:
		log.Warn("cannot write to the archive; events wait in the spool", "error", err)
	case err == nil && u.err != nil:
		log.Info("writing to the archive again")
	}
	u.err = err
}

// Err returns why the latest upload failed, or nil if it did not.
func (u *Uploader) Err() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.err
}

// want makes all that is in the spool due, and returns where that ends.
func (u *Uploader) want() Position {
	end := u.from.spool.position()
	u.mu.Lock()
	u.wanted = max(u.wanted, end)
	u.mu.Unlock()
	select {
	case u.nudge <- struct{}{}:
	default:
	}
	return end
}

// Flush returns once every event appended before the call is in the archive. It
// needs Run to be running, and waits through an outage until ctx ends.
func (u *Uploader) Flush(ctx context.Context) error {
	if err := u.from.await(ctx, u.want()); err != nil {
		return fmt.Errorf("events are safe in the spool, but not yet in the archive: %w", errors.Join(u.Err(), err))
	}
	return nil
}
