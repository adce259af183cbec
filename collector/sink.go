package collector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/blob"
)

// A Sink is the one way into a collector for events, whether they were published, selected INTO a key
// or captured. It syncs them to the spool, shows them to its observers, and moves them to the archive.
// It is safe for concurrent use.
type Sink struct {
	spool    *spool.Spool
	uploader *spool.Uploader
	archive  string
	events   atomic.Int64

	mu        sync.RWMutex // Each Append holds it for reading.
	observers []func(lines []byte)
	closed    bool
}

func openSink(cfg Config, log *slog.Logger) (*Sink, error) {
	root := cfg.Archive
	if root == "" {
		root = filepath.Join(cfg.DataDir, "archive")
	}
	if blob.IsURL(root) || root == blob.Stdin {
		return nil, errors.New("the archive must be a folder or an s3:// location")
	}
	if !blob.IsS3(root) {
		var err error
		if root, err = filepath.Abs(root); err != nil { // Clients are told of it, and run elsewhere.
			return nil, err
		}
		if err := blob.MakeDir(root); err != nil {
			return nil, fmt.Errorf("make the archive's folder: %w", err)
		}
	}
	sp, err := spool.Open(spool.Config{
		Dir: filepath.Join(cfg.DataDir, "spool"), MaxBytes: cfg.MaxSpoolBytes, Consumers: cfg.SpoolConsumers, Logger: log,
	})
	if err != nil {
		return nil, err
	}
	return &Sink{spool: sp, uploader: spool.NewUploader(sp, archive.New(root), cfg.UploadInterval), archive: root}, nil
}

// Append returns nil once lines, which event.Event.AppendLine made, are synced to disk. It does not
// keep the slice. Any error is worth a retry, here or at another collector.
func (s *Sink) Append(ctx context.Context, lines []byte) error { return s.append(ctx, lines, true) }

// append shows the lines to the observers only if they are public, which captured calls are not.
func (s *Sink) append(ctx context.Context, lines []byte, public bool) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return spool.ErrClosed
	}
	if err := s.spool.Append(ctx, lines); err != nil {
		return err
	}
	s.events.Add(int64(bytes.Count(lines, []byte("\n"))))
	if !public || len(lines) == 0 {
		return nil
	}
	for _, observe := range s.observers {
		observe(lines)
	}
	return nil
}

// Observe has observe called with the lines of each later Append, after they are synced and before
// the sender is answered. Calls overlap, and a sender's retry is shown again. observe must not block,
// keep the slice or call the Sink. It is never shown captured calls.
func (s *Sink) Observe(observe func(lines []byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers = append(s.observers, observe)
}

// Flush returns once every event appended before the call is in the archive.
func (s *Sink) Flush(ctx context.Context) error { return s.uploader.Flush(ctx) }

// Archive returns the archive's absolute path or s3:// location.
func (s *Sink) Archive() string { return s.archive }

// Err returns why the latest upload to the archive failed, or nil if it did not.
func (s *Sink) Err() error { return s.uploader.Err() }

// Spool is for gauges and for the consumers in Config.SpoolConsumers. Events go through Append.
func (s *Sink) Spool() *spool.Spool { return s.spool }

// run uploads until ctx ends. It then refuses more events, uploads the rest and closes the spool.
func (s *Sink) run(ctx context.Context) error {
	uploading, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		stop()
	})
	return errors.Join(s.uploader.Run(uploading), s.spool.Close())
}
