package collector

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// deliveryPause is how often a collector looks for queries with INTO that have ended.
const deliveryPause = 100 * time.Millisecond

// deliveries lets a query's End mean that its events are in the archive. Before a collector spools
// any, it puts its spool's name on the query in Redis. Once the query has ended it uploads the spool
// and takes the name off, and watchers wait until no name is left.
type deliveries struct {
	sink   *Sink
	store  *store.Store
	mirror *registry.Mirror
	// name is the same for every collector that runs on this spool.
	name string

	// appending is held for reading from the naming to the sync, and for writing to take a name off.
	appending sync.RWMutex
	mu        sync.Mutex
	named     map[string]*scrubv1.QueryRecord
}

func (s *Server) newDeliveries(dataDir string) *deliveries {
	machine, _ := os.Hostname() // The name is still of use without it.
	if absolute, err := filepath.Abs(dataDir); err == nil {
		dataDir = absolute
	}
	name := "the spool in " + dataDir + " on " + machine
	return &deliveries{sink: s.sink, store: s.store, mirror: s.mirror, name: name, named: map[string]*scrubv1.QueryRecord{}}
}

// append syncs some of a query's events to the spool.
func (d *deliveries) append(ctx context.Context, q *scrubv1.QueryRecord, lines []byte) error {
	d.appending.RLock()
	defer d.appending.RUnlock()
	d.remember(q)
	if err := d.store.SetSpooled(ctx, q, d.name, true); err != nil {
		return err
	}
	return d.sink.append(ctx, lines, !q.GetPlan().GetCapture())
}

func (d *deliveries) remember(q *scrubv1.QueryRecord) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.named[q.GetId()] = q
}

// run delivers the events of ended queries until ctx ends.
func (d *deliveries) run(ctx context.Context) {
	for inherited := false; serve.Sleep(ctx, deliveryPause); {
		// An earlier process on this spool may have left its name on any query.
		if !inherited && d.mirror.Work().Stale == nil {
			inherited = true
			for _, q := range d.mirror.Queries() {
				if q.GetPlan().GetInto() != "" {
					d.remember(q)
				}
			}
		}
		d.deliver(ctx, func(id string) bool { return !d.mirror.Query(id).RunsAt(time.Now()) })
	}
}

// deliver uploads the spool, if it has the events of a query that is due, and takes its name off those.
func (d *deliveries) deliver(ctx context.Context, due func(id string) bool) {
	d.mu.Lock()
	ended := maps.Clone(d.named)
	d.mu.Unlock()
	if maps.DeleteFunc(ended, func(id string, _ *scrubv1.QueryRecord) bool { return !due(id) }); len(ended) == 0 {
		return
	}
	d.exclusively(func() {
		maps.DeleteFunc(d.named, func(id string, _ *scrubv1.QueryRecord) bool { return ended[id] != nil })
	})
	err := d.sink.Flush(ctx)
	d.exclusively(func() {
		ctx, cancel := context.WithTimeout(ctx, stallTime)
		defer cancel()
		for id, q := range ended {
			if d.named[id] == nil && (err != nil || d.store.SetSpooled(ctx, q, d.name, false) != nil) {
				d.named[id] = q
			}
		}
	})
}

func (d *deliveries) exclusively(change func()) {
	d.appending.Lock()
	defer d.appending.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// leave takes the spool's name off every query. It is for when the sink has stopped, and does
// nothing unless that left it empty.
func (d *deliveries) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallTime)
	defer cancel()
	d.deliver(ctx, func(string) bool { return true })
}
