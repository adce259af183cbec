package eventsql

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// groupBytes is what all workers together gather before they merge.
	groupBytes = 128 << 20
	// rowBytes is what one worker gathers of plain rows, and rowsEvery how many events it lets go by
	// before it shows those that it has.
	rowBytes  = 512 << 10
	rowsEvery = 1 << 16
	// bufferBytes allows for a Buffer itself.
	bufferBytes = 512
	// cachedGroups is about as many groups as fit a core's cache.
	cachedGroups = 2048
	ripeRows     = 512
)

// A tally accounts for events.
type tally struct {
	seen, sampledOut, passed, added, failed uint64
	failure                                 string
	last                                    int64 // the latest pane of an added event
}

func (t *tally) add(o tally) {
	*t = tally{t.seen + o.seen, t.sampledOut + o.sampledOut, t.passed + o.passed, t.added + o.added,
		t.failed + o.failed, cmp.Or(t.failure, o.failure), max(t.last, o.last)}
}

func (t *tally) fail(failure string) { t.failed, t.failure = t.failed+1, cmp.Or(t.failure, failure) }

// A worker is to the archive what a host is to a stream: it filters events, and gathers them in Buffers.
type worker struct {
	run  *run
	row  *Row
	rows engine.RowReader
	tally
	buffers    map[int64]*buffer // by pane
	latest     *buffer
	used, room int
}

type buffer struct {
	*engine.Buffer
	pane   int64
	events uint64
}

func newWorker(r *run) *worker {
	w := &worker{run: r, row: NewRow(), buffers: map[int64]*buffer{}, room: min(groupBytes, r.WindowBytes/2) / r.Workers}
	if w.last = math.MinInt64; r.Plan.GetGrouping() == nil {
		w.room = rowBytes
	}
	return w
}

func (w *worker) take(record *archive.Record) error {
	r, frame := w.run, &w.row.Frame
	if w.seen++; w.used > w.room || r.streams && w.seen%rowsEvery == 0 {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if r.rate < 1 && rand.Float64() >= r.rate {
		w.sampledOut++
		return nil
	}
	if w.row.Set(&record.View); !r.program.Screen(frame.Event) {
		return nil
	}
	if verdict := r.program.Stage(frame.Event, frame); !verdict.IsTrue() {
		if verdict.Failed() {
			w.passed++
			w.fail(verdict.Text())
		}
		return nil
	}
	var nth uint64
	if r.limit != math.MaxUint64 {
		nth = r.taken.Add(1)
	}
	if nth <= r.limit {
		w.add(r.windows.paneOf(record.Time))
	}
	switch {
	case nth > 0 && nth >= r.limit:
		return errLimit
	case w.latest != nil && w.isRipe(w.latest):
		return w.handOn(w.latest)
	}
	return nil
}

// add puts the row in a pane, unless that is for another pass.
func (w *worker) add(pane int64) {
	w.passed++
	w.added++
	if w.latest == nil || w.latest.pane != pane {
		if w.last = max(w.last, pane); !w.run.windows.wants(pane) {
			return
		}
		if w.latest = w.buffers[pane]; w.latest == nil {
			w.reserve(bufferBytes)
			w.latest = &buffer{Buffer: w.run.program.NewBuffer(engine.Stratum{Rate: w.run.rate}, w.reserve), pane: pane}
			w.buffers[pane] = w.latest
		}
	}
	w.latest.events++
	if outcome := w.latest.Add(w.row.Frame.Event, &w.row.Frame); outcome != engine.Added {
		w.fail(outcome.Failure())
	}
}

// isRipe reports whether b is better handed on than filled further. Rows gain nothing by waiting. Nor do
// groups that are outgrowing the cache with hardly one met twice: a Table finds those more quickly.
func (w *worker) isRipe(b *buffer) bool {
	if w.run.Plan.GetGrouping() == nil {
		return b.events == ripeRows
	}
	return b.Groups() == cachedGroups && b.events < cachedGroups+cachedGroups/32
}

// reserve never refuses, since the worker makes room before its next event.
func (w *worker) reserve(n int) bool {
	w.used += n
	return true
}

// flush hands on all that the worker has gathered.
func (w *worker) flush() error {
	for pane, b := range w.buffers {
		delete(w.buffers, pane)
		if err := w.handOn(b); err != nil {
			return err
		}
	}
	w.latest, w.used = nil, 0
	return nil
}

// handOn empties b into its window, or to the caller if the plan streams.
func (w *worker) handOn(b *buffer) error {
	chunks, events := b.Encode(), b.events
	defer b.Reset()
	if b.events = 0; events == 0 {
		return nil
	}
	if !w.run.streams {
		return w.run.windows.merge(b.pane, chunks, events)
	}
	for _, chunk := range chunks {
		if err := w.run.send(&scrubv1.Result{Kind: scrubv1.ResultKind_RESULT_KIND_ROWS}, chunk.Data, &w.rows); err != nil {
			return err
		}
	}
	return nil
}
