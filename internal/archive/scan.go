package archive

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/timerange"
)

// A Query chooses events. The zero value chooses all, on every core.
type Query struct {
	Times timerange.Set
	Keys  event.Patterns
	// Workers is how many goroutines are handed events; 0 means GOMAXPROCS. With
	// 1, events come by day, then by file, then as they were written.
	Workers int
	// Progress, if not nil, is kept up to date during the scan.
	Progress *Progress
}

// Progress counts stored bytes.
type Progress struct{ Done, Total atomic.Int64 }

// A Record is one archived event. It, and every slice in it, is valid only until
// the function that it was handed to returns.
type Record struct {
	envelope.View
	Line   []byte // the whole event, without a newline
	File   string
	LineNo int64 // from 1
}

// A Summary accounts for a scan.
type Summary struct {
	Files   int
	Events  int64 // handed out
	Repeats int64 // chosen, but dropped for an id that had been seen
	// Damaged lists the files of which some part could not be read. Unless it is
	// empty, events may be missing.
	Damaged []Damage
}

// Damage is the first fault in a file.
type Damage struct {
	File   string
	Line   int64
	Err    error
	Faults int // in the whole file
}

func (d Damage) Error() string {
	s := fmt.Sprintf("%s is damaged at line %d: %v", d.File, d.Line, d.Err)
	if d.Faults > 1 {
		s += fmt.Sprintf(" (the first of %d faults)", d.Faults)
	}
	return s
}

// A scan is readers, which cut files into pieces, feeding workers, which turn
// pieces into records.
type scan struct {
	Query
	blobs   *blob.Client
	seen    *seen
	pieces  chan piece
	buffers sync.Pool // of *[]byte

	mu      sync.Mutex
	damaged map[string]Damage
}

// Scan calls visit once for each event that q chooses. Calls with the same worker
// number, which is below q.Workers, never overlap, so visit can keep state for
// each without a lock. Scan does not allocate for each event.
//
// Damage does not stop a scan: see [Summary.Damaged]. An error from visit does,
// and is returned as it is.
func (a *Archive) Scan(ctx context.Context, q Query, visit func(worker int, r *Record) error) (Summary, error) {
	files, err := a.Files(ctx, q.Times)
	if err != nil {
		return Summary{}, err
	}
	if q.Workers <= 0 {
		q.Workers = runtime.GOMAXPROCS(0)
	}
	q.Progress = cmp.Or(q.Progress, new(Progress))
	for _, f := range files {
		q.Progress.Total.Add(f.Size)
	}
	s := &scan{Query: q, blobs: &a.blobs, seen: newSeen(), pieces: make(chan piece, 4*q.Workers), damaged: map[string]Damage{}}
	s.buffers.New = func() any { return new([]byte) }

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		defer close(s.pieces)
		return s.readAll(ctx, files)
	})
	workers := make([]worker, q.Workers)
	for i := range workers {
		workers[i] = worker{scan: s, number: i, visit: visit}
		g.Go(func() error { return workers[i].run(ctx) })
	}
	err = g.Wait()
	return s.summary(len(files), workers), err
}

func (s *scan) readAll(ctx context.Context, files []File) error {
	readers := s.Workers
	if readers > 1 && len(files) > 0 && blob.IsS3(files[0].Location) {
		readers = max(readers, 8) // to hide the wait for each first byte
	}
	g, stopped := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(readers, len(files)) {
		g.Go(func() (err error) {
			r := s.newFileReader()
			for i := taken.Add(1); i <= int64(len(files)) && err == nil && stopped.Err() == nil; i = taken.Add(1) {
				err = r.read(stopped, &files[i-1])
			}
			return err
		})
	}
	return cmp.Or(g.Wait(), ctx.Err())
}

func (s *scan) damage(f *File, line int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.damaged[f.Location]
	if d.Faults++; d.Faults == 1 || line < d.Line {
		d.File, d.Line, d.Err = f.Location, line, err
	}
	s.damaged[f.Location] = d
}

func (s *scan) summary(files int, workers []worker) Summary {
	sum := Summary{Files: files}
	for i := range workers {
		sum.Events += workers[i].events
		sum.Repeats += workers[i].repeats
	}
	for _, d := range s.damaged {
		sum.Damaged = append(sum.Damaged, d)
	}
	slices.SortFunc(sum.Damaged, func(a, b Damage) int { return cmp.Compare(a.File, b.File) })
	return sum
}
