package eventsql

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/timerange"
)

const (
	// tableFrom is the size at which a pane's chunks are merged. Most panes of a fine WINDOW never
	// reach it, and take far less room as they are.
	tableFrom = 64 << 10
	// paneBytes allows for a pane itself.
	paneBytes = 160
)

// windows holds what one pass has gathered. Time is cut into panes, numbered from the Unix epoch. A
// window is named by its last pane, which without EVERY is its only one. With no WINDOW, all is pane 0.
type windows struct {
	query        *Query
	width, panes int64 // of a pane, in microseconds; in a window
	// The pass is for the windows from start up to horizon, which comes nearer if they do not fit.
	start   int64
	horizon atomic.Int64

	mu      sync.Mutex
	held    map[int64]*pane
	bytes   int
	crowded bool  // the horizon has come nearer
	kept    int64 // if so, the panes from the first that is held up to it
}

type pane struct {
	data   []byte
	table  *engine.Table // once there is one, data is empty
	events uint64
}

func (p *pane) size() int {
	if p.table != nil {
		return paneBytes + p.table.Bytes()
	}
	return paneBytes + cap(p.data)
}

func (w *windows) open(start, horizon int64) {
	w.start, w.held, w.bytes, w.crowded = start, map[int64]*pane{}, 0, false
	w.horizon.Store(horizon)
}

func (w *windows) paneOf(t time.Time) int64 {
	if w.width == 0 {
		return 0
	}
	micros := t.UnixMicro()
	if micros < 0 {
		micros -= w.width - 1
	}
	return micros / w.width
}

func (w *windows) wants(pane int64) bool { return pane > w.start-w.panes && pane < w.horizon.Load() }

// period returns the span of the window that ends with a pane, cut to the query's range.
func (w *windows) period(last int64) timerange.Range {
	p := w.query.Times
	if w.width == 0 {
		return p
	}
	if from := time.UnixMicro((last + 1 - w.panes) * w.width).UTC(); p.From.IsZero() || from.After(p.From) {
		p.From = from
	}
	if to := time.UnixMicro((last + 1) * w.width).UTC(); p.To.IsZero() || to.Before(p.To) {
		p.To = to
	}
	return p
}

// merge adds what a worker gathered for a pane. It is safe for concurrent use.
func (w *windows) merge(number int64, chunks []engine.Chunk, events uint64) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.wants(number) {
		return nil
	}
	p := w.held[number]
	if p == nil {
		p = &pane{}
		w.held[number] = p
	} else {
		w.bytes -= p.size()
	}
	p.events += events
	for _, chunk := range chunks {
		if p.table != nil {
			err = p.table.Merge(chunk.Data)
		} else if p.data = append(p.data, chunk.Data...); len(p.data) > tableFrom {
			p.table, err = w.merged(p)
			p.data = nil
		}
		if err != nil {
			return err
		}
	}
	if w.bytes += p.size(); w.bytes > w.query.WindowBytes {
		w.shed()
	}
	return nil
}

// shed leaves the latest panes for another pass, but never those of the first window.
func (w *windows) shed() {
	numbers := slices.Sorted(maps.Keys(w.held))
	first := max(numbers[0], w.start)
	for _, number := range slices.Backward(numbers) {
		if number <= first || w.bytes <= w.query.WindowBytes/4*3 {
			return
		}
		w.bytes -= w.held[number].size()
		delete(w.held, number)
		w.horizon.Store(number)
		w.crowded, w.kept = true, number-first
	}
}

// due lists, in order, the windows of this pass that have events.
func (w *windows) due() (lasts []int64) {
	if w.width == 0 {
		return []int64{0}
	}
	next, end := w.start, w.horizon.Load()
	if to := w.query.Times.To; !to.IsZero() {
		end = min(end, w.paneOf(to.Add(-time.Nanosecond))+1)
	}
	for _, number := range slices.Sorted(maps.Keys(w.held)) {
		for next = max(next, number); next < min(number+w.panes, end); next++ {
			lasts = append(lasts, next)
		}
	}
	return lasts
}

// table returns a window's table, and how many events its last pane has. Windows must be taken in order.
func (w *windows) table(last int64) (table *engine.Table, events uint64, err error) {
	var parts []*pane
	for number := last + 1 - w.panes; number <= last; number++ {
		if p := w.held[number]; p != nil {
			parts = append(parts, p)
		}
	}
	if p := w.held[last]; p != nil {
		events = p.events
	}
	delete(w.held, last+1-w.panes)
	if w.panes == 1 && len(parts) == 1 && parts[0].table != nil {
		return parts[0].table, events, nil
	}
	table, err = w.merged(parts...)
	return table, events, err
}

func (w *windows) merged(parts ...*pane) (*engine.Table, error) {
	table, err := engine.NewTable(w.query.Plan, w.query.Limits)
	for i := 0; i < len(parts) && err == nil; i++ {
		if p := parts[i]; p.table != nil {
			p.data, p.table = p.table.Encode(), nil
		}
		err = table.Merge(parts[i].data)
	}
	return table, err
}
