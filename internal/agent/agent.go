// Package agent is the host's end of Scrub: it holds leases from the control plane, runs the leased
// queries on the events that a Tap is given, and ships batches to collectors.
//
// The caller's goroutine only ever filters an event and adds it to a buffer. It never waits for the
// network or for memory: when a collector is slow, batches queue up to the memory limit, and events
// past it are dropped and counted.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Config says who the host is and what it may spend. Every field must be set.
type Config struct {
	Host       *scrubv1.HostInfo
	Dial       dial.Config
	MaxBytes   int
	MaxQueries int
	// CPU is the number of cores that queries may use. It may be infinite.
	CPU    float64
	Logger *slog.Logger
}

// Binding tells the engine where to find one of a plan's inputs in a stream's events, or refuses it.
type Binding func(*scrubv1.Input) (engine.Input, error)

// stream is a registered stream.
type stream struct {
	tap    *Tap
	schema *scrubv1.StreamSchema
	hash   string
	bind   Binding
}

// Agent is one host. It is safe for concurrent use.
type Agent struct {
	cfg      Config
	epoch    time.Time // the zero of the agent's monotonic clock
	memory   memory
	held     account // for calls in flight
	governor governor
	outbox   outbox
	events   publishing

	// streamsChanged wakes the lease loop.
	streamsChanged signal
	collectors     atomic.Pointer[[]string]
	stagger        stagger
	// leaving is closed when the host has nothing more to send, and may say goodbye.
	leaving  chan struct{}
	left     chan struct{}
	cancel   context.CancelFunc
	ctx      context.Context
	loops    sync.WaitGroup
	flushers sync.WaitGroup
	close    func() error

	mu      sync.Mutex
	closed  bool
	streams map[string]*stream
	// queries are those in the last lease set, and history is all that could yet come back in one.
	queries    map[string]*query
	history    map[string]*history
	requestIDs bool
	control    link
	collector  link
}

// link is the state of the connection to one kind of server.
type link struct {
	up  bool
	err error
	// logged is set once an outage has been logged.
	logged bool
}

// closeTimeout bounds the time that Close spends on flushing, and goodbyeTimeout that on leaving.
const (
	closeTimeout   = 3 * time.Second
	goodbyeTimeout = time.Second
)

// Start starts an agent. It does not wait for the network.
func Start(cfg Config) *Agent {
	a := &Agent{
		cfg:            cfg,
		epoch:          time.Now(),
		streamsChanged: newSignal(),
		leaving:        make(chan struct{}),
		left:           make(chan struct{}),
		streams:        map[string]*stream{},
		queries:        map[string]*query{},
		history:        map[string]*history{},
	}
	a.memory.init(cfg.MaxBytes)
	a.held.memory = &a.memory
	a.governor.init(cfg.CPU, a.now)
	a.outbox.ready = newSignal()
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.close = sync.OnceValue(a.shutDown)
	a.loops.Go(a.holdLeases)
	a.loops.Go(a.report)
	return a
}

// now reads the agent's monotonic clock, in nanoseconds.
func (a *Agent) now() int64 { return int64(time.Since(a.epoch)) }

// Register makes a stream known to the control plane, and runs its queries on tap. A stream whose
// schema has an error is listed, but runs nothing.
func (a *Agent) Register(tap *Tap, s *scrubv1.StreamSchema, bind Binding) error {
	hash, err := schema.Hash(s)
	if err != nil {
		return fmt.Errorf("describing the stream %q: %w", s.GetName(), err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.streams[s.GetName()] != nil {
		return fmt.Errorf("there is already a stream named %q", s.GetName())
	}
	a.streams[s.GetName()] = &stream{tap: tap, schema: s, hash: hash, bind: bind}
	tap.forwardIDs(a.requestIDs)
	a.streamsChanged.send()
	a.wakeTracesLocked()
	return nil
}

func (a *Agent) snapshotStreams() map[string]*stream {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.streams)
}

// Status is the state of an agent at one moment.
type Status struct {
	Connected bool
	Err       error
	Queries   int
	Bytes     int
}

// Status returns the agent's state.
func (a *Agent) Status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := Status{Connected: a.control.up, Err: errors.Join(a.control.err, a.collector.err, a.events.link.err), Bytes: int(a.memory.used.Load())}
	for _, q := range a.queries {
		if q.tapped.Load() {
			s.Queries++
		}
	}
	return s
}

// setLink records that a link works, or why it does not. Each outage is logged once.
func (a *Agent) setLink(l *link, err error) {
	a.mu.Lock()
	news := err != nil && !l.logged && !a.closed
	*l = link{up: err == nil, err: err, logged: err != nil}
	a.mu.Unlock()
	if news {
		a.cfg.Logger.Warn("scrub: the service is not affected, and Scrub keeps trying", "error", err)
	}
}

// Close stops every query, sends what they hold within a time limit, and leaves the fleet.
func (a *Agent) Close() error { return a.close() }

func (a *Agent) shutDown() error {
	a.mu.Lock()
	a.closed = true
	a.applyLocked(&scrubv1.LeaseSet{}, clock{}, 0)
	a.mu.Unlock()

	timeout := time.AfterFunc(closeTimeout, a.cancel)
	a.flushers.Wait()
	flushed := a.ctx.Err() == nil
	unsent := a.finishPublishing()
	if close(a.leaving); timeout.Stop() && a.Status().Connected {
		timeout.Reset(goodbyeTimeout)
		<-a.left
		timeout.Stop()
	}
	a.cancel()
	a.loops.Wait()
	a.setLink(&a.control, errors.New("the host is closed"))
	if !flushed {
		return errors.Join(unsent, fmt.Errorf("no collector took the last results within %v, so their queries will be marked incomplete", closeTimeout))
	}
	return unsent
}

// signal wakes one goroutine. Signals sent while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
