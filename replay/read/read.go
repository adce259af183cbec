// Package read is the front half of a replay. It reads sources on parallel
// workers, chooses among their records and collapses them into the table of
// requests to send, accounting for every record on the way.
package read

import (
	"context"
	"fmt"
	"runtime"

	"github.com/scrub/scrub/replay/choose"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/request"
)

// Config says which records to use. The zero value collapses all the reads.
type Config struct {
	Choose   choose.Config
	Collapse collapse.Config
	// Workers is the number of sinks that a source is given; 0 means GOMAXPROCS.
	// It does not affect the result.
	Workers int
	// Progress, if not nil, is kept up to date.
	Progress *request.Progress
}

// Result is what was read.
type Result struct {
	Table *collapse.Table
	Tally request.Tally
}

// heapFloor is allocated and never touched, so it takes no real memory. It keeps
// the collector from running each time that a young table doubles, when there
// is nothing to free and every store of a parser would pay for a barrier.
const heapFloor = 48 << 20

// Run reads the sources in turn. If ctx ends or a source fails, it returns the
// error together with the result so far. For a bad config the result is nil.
func Run(ctx context.Context, config Config, sources ...request.Source) (*Result, error) {
	if s := config.Collapse.Sample; !(s >= 0 && s <= 1) {
		return nil, fmt.Errorf("--sample %g%%: want a share from 0 to 100%%", s*100)
	}
	if config.Collapse.Limit < 0 {
		return nil, fmt.Errorf("--limit %d: want a positive number", config.Collapse.Limit)
	}
	if config.Workers <= 0 {
		config.Workers = runtime.GOMAXPROCS(0)
	}
	if config.Progress == nil {
		config.Progress = new(request.Progress)
	}
	defer runtime.KeepAlive(make([]byte, heapFloor))
	builder := collapse.NewBuilder(config.Collapse)
	workers := make([]*worker, config.Workers)
	sinks := make([]request.Sink, config.Workers)
	for i := range workers {
		chooser, err := choose.New(config.Choose)
		if err != nil {
			return nil, err
		}
		workers[i] = &worker{chooser: chooser, writer: builder.NewWriter(), progress: config.Progress}
		sinks[i] = workers[i]
	}

	var err error
	for _, source := range sources {
		if err = source.Read(ctx, sinks, config.Progress); err != nil {
			break
		}
	}
	result := new(Result)
	result.Table, result.Tally = builder.Finish()
	for _, w := range workers {
		result.Tally.Merge(&w.tally)
		config.Progress.Records.Add(w.unreported)
	}
	return result, err
}

// worker is the sink that takes one goroutine's records through choose and collapse.
type worker struct {
	chooser    *choose.Chooser
	writer     *collapse.Writer
	tally      request.Tally
	progress   *request.Progress
	unreported int64
	_          [64]byte // keeps workers off each other's cache lines
}

func (w *worker) Add(r *request.Record) {
	if why := w.chooser.Reject(r); why != nil {
		w.Skip(*why, r.Origin)
		return
	}
	w.writer.Add(r)
	w.count()
}

func (w *worker) Skip(why request.Reason, at request.Origin) {
	w.tally.Skip(why, at, 1)
	w.count()
}

func (w *worker) Damaged(at request.Origin, err error) {
	w.tally.Damaged = append(w.tally.Damaged, request.Damage{At: at, Err: err})
}

func (w *worker) count() {
	if w.unreported++; w.unreported == 1024 {
		w.progress.Records.Add(w.unreported)
		w.unreported = 0
	}
}
