package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scrub/scrub/internal/blob"
)

// archiveConsumer is the uploader's name. Every spool has it.
const archiveConsumer = "archive"

// cursorExt ends the name of a file that holds a consumer's last commit, in decimal.
const cursorExt = ".cursor"

// A Consumer reads a spool in order. After a crash it starts again from its last
// commit, so it may see events twice. It is for one goroutine.
type Consumer struct {
	spool  *Spool
	name   string
	next   Position // of the record that Next will return
	reader recordReader

	cursor Position // the last commit; guarded by spool.mu
}

// Consumer returns the consumer with a name from [Config.Consumers].
func (s *Spool) Consumer(name string) (*Consumer, error) {
	if c := s.consumers[name]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("the spool was not opened with the consumer %q", name)
}

func (c *Consumer) path() string { return filepath.Join(c.spool.cfg.Dir, c.name+cursorExt) }

// load reads the cursor, and leaves it as it is if none was ever saved.
func (c *Consumer) load() error {
	text, err := os.ReadFile(c.path())
	if err == nil {
		n, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // if damaged, from the start
		c.cursor = Position(max(n, 0))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// loadConsumers reads the cursors, and so settles where the spool ends.
func (s *Spool) loadConsumers() error {
	s.consumers = map[string]*Consumer{}
	var fallback Position
	for _, name := range append([]string{archiveConsumer}, s.cfg.Consumers...) {
		c := &Consumer{spool: s, name: name, cursor: fallback}
		if err := c.load(); err != nil {
			return err
		}
		s.consumers[name] = c
		fallback, s.end = s.consumers[archiveConsumer].cursor, max(s.end, c.cursor)
	}
	oldest := s.end
	if n := len(s.segments); n > 0 {
		oldest, s.end = s.segments[0].start, s.segments[n-1].end
	}
	for _, c := range s.consumers {
		c.next = min(max(c.cursor, oldest), s.end)
		if _, err := os.Stat(c.path()); err == nil && c.cursor <= s.end {
			c.cursor = c.next
			continue // writing nothing lets a spool on a full disk open, and drain
		}
		c.cursor = c.next
		if err := c.save(c.cursor); err != nil {
			return err
		}
	}
	return nil
}

// warnOfAbsentConsumers names those that an earlier process had and this one lacks, if they were behind.
// The spool does not wait for them, or a consumer that was given up would fill it.
func (s *Spool) warnOfAbsentConsumers() {
	entries, _ := os.ReadDir(s.cfg.Dir) // It has just been read.
	for _, e := range entries {
		name, ok := strings.CutSuffix(e.Name(), cursorExt)
		if !ok || s.consumers[name] != nil {
			continue
		}
		c := &Consumer{spool: s, name: name}
		if c.load() == nil && len(s.segments) > 0 && s.segments[0].start <= c.cursor && c.cursor < s.end {
			s.cfg.Logger.Warn("events that were waiting for an outlet will not be kept for it, since it is no longer set up",
				"outlet", name, "bytes", s.end-c.cursor)
		}
	}
}

// slowest returns the consumer that is furthest behind. The caller holds s.mu.
func (s *Spool) slowest() *Consumer {
	slowest := s.consumers[archiveConsumer]
	for _, c := range s.consumers {
		if c.cursor < slowest.cursor {
			slowest = c
		}
	}
	return slowest
}

// Next returns the next lines, valid until the following call, or nil if the
// consumer has read all there is.
func (c *Consumer) Next() ([]byte, error) {
	s := c.spool
	for {
		s.mu.Lock()
		i := slices.IndexFunc(s.segments, func(seg segment) bool { return c.next < seg.end })
		if i < 0 {
			s.mu.Unlock()
			return nil, nil
		}
		seg := s.segments[i]
		s.mu.Unlock()

		lines, next, err := c.reader.read(s.cfg.Dir, seg, c.next)
		if err != nil {
			return nil, fmt.Errorf("reading the spool: %w", err)
		}
		if lines != nil {
			c.next = next
			return lines, nil
		}
		s.cfg.Logger.Error("events are lost: passing over damage in the spool", "consumer", c.name,
			"file", segmentPath(s.cfg.Dir, seg.start), "offset", seg.fileOffset(c.next), "bytes", next-c.next)
		s.mu.Lock()
		s.damaged += int64(next - c.next)
		s.mu.Unlock()
		c.next = next
	}
}

// Ready returns a channel that is closed once Next may have more to give.
func (c *Consumer) Ready() <-chan struct{} {
	s := c.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.next < s.end {
		return alwaysReady
	}
	return s.changed.wait()
}

var alwaysReady = func() <-chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// Position returns the point after all that Next has returned.
func (c *Consumer) Position() Position { return c.next }

// Rewind goes back to pos, which Position gave at or after the last commit.
func (c *Consumer) Rewind(pos Position) { c.next = pos }

// Commit declares that everything before pos is dealt with, and deletes the files
// that no consumer needs. If it fails, the only harm is repeats after a restart.
func (c *Consumer) Commit(pos Position) error {
	s := c.spool
	s.mu.Lock()
	c.cursor = max(c.cursor, pos)
	pos = c.cursor
	var spent []segment
	// A segment with no records has the name that the next write will use.
	for floor := s.slowest().cursor; len(s.segments) > 0; s.segments = s.segments[1:] {
		seg := s.segments[0]
		if seg.open || seg.end > floor || seg.start == s.end {
			break
		}
		spent = append(spent, seg)
	}
	s.changed.broadcast()
	s.mu.Unlock()

	// Deleting comes first, because a full disk has no room for the cursor.
	var errs []error
	for _, seg := range spent {
		errs = append(errs, os.Remove(segmentPath(s.cfg.Dir, seg.start)))
	}
	return errors.Join(append(errs, c.save(pos))...)
}

func (c *Consumer) save(pos Position) error {
	if err := blob.WriteFile(c.path(), fmt.Appendln(nil, pos)); err != nil {
		return fmt.Errorf("saving the spool's %s cursor: %w", c.name, err)
	}
	return nil
}

// await returns once c has committed pos. Any goroutine may call it.
func (c *Consumer) await(ctx context.Context, pos Position) error {
	s := c.spool
	for {
		s.mu.Lock()
		done, closed, changed := c.cursor >= pos, s.closed, s.changed.wait()
		s.mu.Unlock()
		switch {
		case done:
			return nil
		case closed:
			return ErrClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
