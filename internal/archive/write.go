package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/event"
)

const (
	compressionLevel = 2
	// maxPending bounds the uncompressed lines of a batch that spans many days.
	maxPending = 8 << 20
	// parallelPuts is how many days of a batch are stored at once.
	parallelPuts = 4
)

// A Batch gathers events in memory, compressed, and stores them as one file for
// each day. It is for one goroutine.
type Batch struct {
	archive *Archive
	days    map[time.Time]*dayFile
	pending int // bytes of lines that are not yet in a block
	stored  int // bytes of blocks
	z       *gzip.Writer
	scratch bytes.Buffer
}

type dayFile struct {
	start  time.Time // of the first event added
	blocks [][]byte
	header blockHeader // of the block being filled
	lines  []byte
	done   bool // it is in the archive
}

// NewBatch returns an empty batch.
func (a *Archive) NewBatch() *Batch {
	z, _ := gzip.NewWriterLevel(nil, compressionLevel) // fails only on a bad level
	return &Batch{archive: a, days: map[time.Time]*dayFile{}, z: z}
}

// Size returns how many bytes the batch holds.
func (b *Batch) Size() int { return b.pending + b.stored }

// Add copies in lines that [event.Event.AppendLine] made. Readers will trust
// their form, so nothing else may be added. A line that plainly is something else
// is left out, and the first such is returned as an error once the rest are in.
func (b *Batch) Add(lines []byte) (firstErr error) {
	var v envelope.View
	var f *dayFile
	var day time.Time
	for line := range bytes.Lines(lines) {
		if line[len(line)-1] != '\n' || len(line) > event.MaxCaptureSize+1 || v.ParseTrusted(line[:len(line)-1]) != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("cannot archive %.64q: it is not an event", line))
			continue
		}
		t := v.Time.UTC()
		if d := t.Truncate(24 * time.Hour); f == nil || !d.Equal(day) {
			if day, f = d, b.days[d]; f == nil {
				f = &dayFile{start: t}
				b.days[d] = f
			}
		}
		f.add(line, t.Unix())
		if b.pending += len(line); b.pending >= maxPending {
			b.sealAll()
		} else if len(f.lines) >= blockSize {
			b.seal(f)
		}
	}
	return firstErr
}

func (f *dayFile) add(line []byte, second int64) {
	h := &f.header
	if h.lines == 0 {
		h.first, h.last = second, second
	}
	h.lines, h.first, h.last = h.lines+1, min(h.first, second), max(h.last, second)
	f.lines = append(f.lines, line...)
}

func (b *Batch) seal(f *dayFile) {
	if len(f.lines) == 0 {
		return
	}
	block := deflateBlock(b.z, &b.scratch, f.header, f.lines)
	b.pending, b.stored = b.pending-len(f.lines), b.stored+len(block)
	f.blocks, f.header, f.lines = append(f.blocks, block), blockHeader{}, f.lines[:0]
	if len(b.days) > 2 { // an import of many days must not keep a buffer for each
		f.lines = nil
	}
}

func (b *Batch) sealAll() {
	for _, f := range b.days {
		b.seal(f)
	}
}

// Commit stores the batch and empties it. After an error it may be called again:
// a file that did arrive is replaced by itself.
func (b *Batch) Commit(ctx context.Context) error {
	b.sealAll()
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelPuts)
	for _, f := range b.days {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			data := bytes.Join(f.blocks, nil)
			f.blocks = [][]byte{data}
			if err := b.archive.blobs.Put(ctx, b.archive.locate(f.start, data), data); err != nil {
				return err
			}
			f.done = true
			return nil
		})
	}
	err := g.Wait()
	for day, f := range b.days {
		if f.done {
			delete(b.days, day)
			b.stored -= len(f.blocks[0])
		}
	}
	return err
}

// locate names a file so that a day's files sort by their first events.
func (a *Archive) locate(start time.Time, data []byte) string {
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("%s-%x.jsonl.gz", start.Format("150405.000000"), sum[:12])
	return blob.Join(a.root, start.Format(dayLayout), name)
}

// Write stores events at once, as one file for each day.
func (a *Archive) Write(ctx context.Context, events ...event.Event) error {
	b := a.NewBatch()
	var line []byte
	for i := range events {
		var err error
		if line, err = events[i].AppendLine(line[:0]); err != nil {
			return err
		}
		if err := b.Add(line); err != nil {
			return err
		}
	}
	return b.Commit(ctx)
}
