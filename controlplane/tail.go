package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	maxTails, maxTailPatterns = 64, 100
	// tailBytes is how far a tail may fall behind before it misses events.
	tailBytes = 16 << 20
	// tailMessageBytes is where a message of events is ended.
	tailMessageBytes = 256 << 10
	// tailSilence is how long a collector may leave a tail's orders unanswered before the tail is told.
	tailSilence = 5 * time.Second
)

// A tail holds the events that its reader has yet to take. It always keeps up with Redis: when the
// reader does not, the oldest events make way and are counted.
type tail struct {
	wake chan struct{}

	mu         sync.Mutex
	started    bool // every collector has answered, or had its time
	collectors map[string]*tailSource
	events     []string
	bytes      int
	missed     uint64
	warnings   []string
}

// A tailSource is what a tail knows of one collector.
type tailSource struct {
	feed, matched uint64
	heard         time.Time // or else first expected
	warned        bool
}

func (c control) TailEvents(request *scrubv1.TailEventsRequest, stream scrubv1.ControlService_TailEventsServer) error {
	if _, err := event.ParsePatterns(request.GetPatterns()...); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if len(request.GetPatterns()) > maxTailPatterns {
		return status.Errorf(codes.InvalidArgument, "a tail has at most %d patterns", maxTailPatterns)
	}
	defer c.tails.Add(-1)
	if c.tails.Add(1) > maxTails {
		return status.Errorf(codes.ResourceExhausted, "%d tails are running on this control plane, which is the limit", maxTails)
	}
	auth.Audit(stream.Context(), "tail", "patterns", request.GetPatterns())

	t := &tail{wake: make(chan struct{}, 1), collectors: map[string]*tailSource{}}
	order := &scrubv1.TailOrder{Id: rand.Text(), Patterns: request.GetPatterns()}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	tasks.Go(func() { c.store.TailBatches(ctx, order.GetId(), t.add) })
	tasks.Go(func() { c.keepOrdering(ctx, order, t) })
	for first := true; ; {
		select {
		case <-t.wake:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.stopping:
			return serve.ErrStopping
		}
		if response := t.next(first); response != nil {
			if err := stream.Send(response); err != nil {
				return err
			}
			first = false
			notify(t.wake)
		}
	}
}

// keepOrdering repeats a tail's order, for collectors that are new or have missed it, and at last withdraws it.
func (s *Server) keepOrdering(ctx context.Context, order *scrubv1.TailOrder, t *tail) {
	send := func(ctx context.Context, order *scrubv1.TailOrder) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = s.store.OrderTail(ctx, order) // The collectors' silence tells of a failure.
	}
	for pause := 5 * time.Millisecond; serve.Sleep(ctx, pause); pause = min(2*pause, time.Second) {
		t.review(s.mirror.Collectors(), time.Now())
		send(ctx, order)
	}
	send(context.WithoutCancel(ctx), &scrubv1.TailOrder{Id: order.GetId(), Stop: true})
}

// review starts the tail once the collectors have answered, and warns of those that do not.
func (t *tail) review(collectors []*scrubv1.Collector, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer notify(t.wake)
	settled := true
	for _, c := range collectors {
		from := t.source(c.GetId(), now)
		if now.Sub(from.heard) > tailSilence && !from.warned {
			from.warned = true
			t.warn(fmt.Sprintf("the collector at %s does not answer through Redis, so its events are not shown", c.GetAddress()))
		}
		settled = settled && (from.feed != 0 || from.warned)
	}
	if !t.started && len(collectors) == 0 {
		t.warn("no collector is running, so no event can come yet")
	}
	t.started = t.started || settled
}

func (t *tail) source(collector string, now time.Time) *tailSource {
	if t.collectors[collector] == nil {
		t.collectors[collector] = &tailSource{heard: now}
	}
	return t.collectors[collector]
}

func (t *tail) warn(warning string) {
	const most = 100 // for a reader that has stalled
	if len(t.warnings) < most {
		t.warnings = append(t.warnings, warning)
	}
}

func (t *tail) add(batch *scrubv1.TailBatch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer notify(t.wake)
	now := time.Now()
	from := t.source(batch.GetCollector(), now)
	if from.feed != batch.GetFeed() {
		if from.feed, from.matched = batch.GetFeed(), 0; t.started {
			t.warn("a collector has joined the tail; any events that it took just before are not shown")
		}
	}
	from.heard, from.warned = now, false
	before := batch.GetMatched() - uint64(len(batch.GetEvents()))
	if before < from.matched {
		return // Redis was sent it twice.
	}
	t.missed, from.matched = t.missed+before-from.matched, batch.GetMatched()
	for _, e := range batch.GetEvents() {
		t.events, t.bytes = append(t.events, e), t.bytes+len(e)
	}
	for t.bytes > tailBytes {
		t.pop()
		t.missed++
	}
}

func (t *tail) pop() string {
	e := t.events[0]
	t.events[0], t.events, t.bytes = "", t.events[1:], t.bytes-len(e)
	return e
}

// next takes the message that is due, if one is. The first has no events.
func (t *tail) next(first bool) *scrubv1.TailEventsResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.started || !first && len(t.events)+len(t.warnings) == 0 && t.missed == 0 {
		return nil
	}
	response := &scrubv1.TailEventsResponse{Missed: t.missed, Warnings: t.warnings}
	t.missed, t.warnings = 0, nil
	for floor := t.bytes - tailMessageBytes; !first && len(t.events) > 0 && t.bytes > floor; {
		response.Events = append(response.Events, t.pop())
	}
	return response
}
