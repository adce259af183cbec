package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// patience is how long a collector may leave batches unanswered before the host tries another. It
	// is well within the grace of a window, and doubles while every collector is as slow.
	patience    = 2 * time.Second
	maxPatience = 30 * time.Second
	// hangUpAfter is how long a stream with nothing to send stays open.
	hangUpAfter = 30 * time.Second
	// returnAfter is how long a host stays with a stand-in before it tries its first choice again.
	returnAfter = time.Minute
)

var errSilent = errors.New("it does not answer")

// report delivers the outbox, to one collector at a time, until the agent closes.
func (a *Agent) report() {
	var backoff dial.Backoff
	for failures, wait := 0, patience; a.ctx.Err() == nil; {
		ranked := a.rankCollectors()
		if len(ranked) == 0 || a.outbox.empty() {
			select {
			case <-a.outbox.ready:
			case <-a.ctx.Done():
			}
			continue
		}
		r := reporter{agent: a, addr: ranked[failures%len(ranked)], ranked: ranked, patience: wait}
		err := r.run()
		if r.delivered {
			backoff.Reset()
			wait = patience
		}
		if err == nil {
			failures = 0
			continue
		}
		if errors.Is(err, errSilent) {
			wait = min(2*wait, maxPatience)
		}
		// A stream that worked and then ended is no fault: collectors come and go.
		if failures++; !r.delivered && failures >= len(ranked) {
			a.setLink(&a.collector, fmt.Errorf("sending to the collector at %s: %w", r.addr, explain(err)))
		}
		if failures%len(ranked) == 0 {
			backoff.Wait(a.ctx)
		}
	}
}

// reporter is one stream to one collector.
type reporter struct {
	agent *Agent
	addr  string
	// ranked are the collectors as they last were.
	ranked   []string
	patience time.Duration
	// delivered is set once the collector has acknowledged a batch.
	delivered bool

	credit   uint64
	demanded bool
}

// run sends until the stream fails. It returns nil if it ends the stream by choice.
func (r *reporter) run() error {
	a := r.agent
	cfg := a.cfg.Dial
	cfg.Addr = r.addr
	conn, err := dial.New(cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	var receiver sync.WaitGroup
	defer receiver.Wait()
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer cancel(nil)

	// The watchdog also frees a Send that flow control has blocked. With nowhere else to go, it leaves
	// a dead connection to gRPC's keepalive.
	watchdog := time.AfterFunc(r.patience, func() {
		if len(a.rankCollectors()) > 1 || !slices.Contains(a.rankCollectors(), r.addr) {
			cancel(errSilent)
		}
	})
	defer watchdog.Stop()

	stream, err := scrubv1.NewCollectorServiceClient(conn).Report(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	responses := receive(ctx, &receiver, stream.Recv, cancel)
	a.outbox.rewind()
	return r.pump(ctx, stream, responses, watchdog)
}

func (r *reporter) pump(ctx context.Context, stream scrubv1.CollectorService_ReportClient, responses <-chan *scrubv1.ReportResponse, watchdog *time.Timer) error {
	a := r.agent
	idle := time.NewTimer(hangUpAfter)
	defer idle.Stop()
	waiting, collectors, opened := true, (*[]string)(nil), a.now()
	for request := (&scrubv1.ReportRequest{Host: a.cfg.Host}); ; request = r.next() {
		if request != nil {
			if !waiting {
				waiting = true
				watchdog.Reset(r.patience)
			}
			// After io.EOF, the reason comes from the receiver.
			if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
				return cmp.Or(context.Cause(ctx), err)
			}
			if len(request.GetBatches()) > 0 {
				a.outbox.ready.send() // There may be more.
			}
		}
		select {
		case response := <-responses:
			r.handle(response)
			if waiting = !a.outbox.empty(); waiting {
				watchdog.Reset(r.patience)
			} else {
				watchdog.Stop()
				idle.Reset(hangUpAfter)
			}
		case <-a.outbox.ready:
		case <-idle.C:
			if a.outbox.empty() {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if latest := a.collectors.Load(); latest != collectors {
			ranked := a.rankCollectors()
			if shouldMove(r.addr, r.ranked, ranked) {
				return nil
			}
			collectors, r.ranked = latest, ranked
		}
		if !waiting && len(r.ranked) > 0 && r.addr != r.ranked[0] && a.now()-opened > int64(returnAfter) {
			return nil
		}
	}
}

// next returns the message to send now, if there is one.
func (r *reporter) next() *scrubv1.ReportRequest {
	batches, used, demand := r.agent.outbox.take(r.credit)
	if r.credit -= used; r.demanded {
		demand = nil
	}
	if batches == nil && demand == nil {
		return nil
	}
	r.demanded = r.demanded || demand != nil
	return &scrubv1.ReportRequest{Batches: batches, Demand: demand}
}

func (r *reporter) handle(response *scrubv1.ReportResponse) {
	if response.GetCredit() > 0 {
		r.credit, r.demanded = r.credit+response.GetCredit(), false
	}
	r.agent.outbox.acknowledge(response.GetAcks())
	if len(response.GetAcks()) > 0 && !r.delivered {
		r.delivered = true
		r.agent.setLink(&r.agent.collector, nil)
	}
}

// receive starts a goroutine, owned by group, that passes on what recv gives. An error cancels ctx.
func receive[M any](ctx context.Context, group *sync.WaitGroup, recv func() (M, error), cancel context.CancelCauseFunc) <-chan M {
	messages := make(chan M)
	group.Go(func() {
		for {
			m, err := recv()
			if err != nil {
				cancel(err)
				return
			}
			select {
			case messages <- m:
			case <-ctx.Done():
				return
			}
		}
	})
	return messages
}
