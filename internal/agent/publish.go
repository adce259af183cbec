package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/publish"
)

// publishing is what a host has for the events that it publishes. It is idle until the first.
type publishing struct {
	publisher atomic.Pointer[publish.Publisher]
	running   sync.WaitGroup
	link      link // guarded by Agent.mu
}

// Publish queues an event whose key is valid and whose data is well-formed JSON.
func (a *Agent) Publish(key string, data []byte) error {
	p := a.events.publisher.Load()
	if p == nil {
		if p = a.startPublishing(); p == nil {
			return publish.ErrClosed
		}
	}
	return p.Add(key, time.Now(), data)
}

// startPublishing returns nil if the agent has closed without ever publishing.
func (a *Agent) startPublishing() *publish.Publisher {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.events.publisher.Load(); p != nil || a.closed {
		return p
	}
	p := publish.New(publish.Config{
		Service: a.cfg.Host.GetService(), Host: a.cfg.Host.GetName(), Dial: a.cfg.Dial,
		Collectors: a.awaitCollectors, MaxBytes: int(a.memory.pool / 2),
		Take: a.memory.takeForEvents, Release: a.memory.releaseForEvents,
		Report: func(err error) error {
			if err != nil {
				err = fmt.Errorf("publishing events: %w", err)
			}
			a.setLink(&a.events.link, err)
			return nil
		},
	})
	a.events.publisher.Store(p)
	a.events.running.Go(func() { _ = p.Run(a.ctx) }) // Flush and Close tell of what is unsent.
	return p
}

// awaitCollectors gives a host that has just started a moment to hear of them.
func (a *Agent) awaitCollectors(ctx context.Context) []string {
	for pause := time.Millisecond; a.collectors.Load() == nil && pause < time.Second; pause += pause / 2 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
	return a.rankCollectors()
}

// Flush waits until a collector has synced every event that was published before the call.
func (a *Agent) Flush(ctx context.Context) error {
	p := a.events.publisher.Load()
	if p == nil {
		return nil
	}
	err := p.Flush(ctx)
	switch answered, queued := p.Counts(); {
	case err == nil || errors.Is(err, publish.ErrRefused):
		return err
	case a.ctx.Err() != nil:
		return fmt.Errorf("the host closed with %d published events that no collector had acknowledged", queued-answered)
	default:
		return errors.Join(fmt.Errorf("%d events are still queued: %w", queued-answered, err), a.Status().Err)
	}
}

// finishPublishing refuses more events, and sends the rest until the agent's context ends.
func (a *Agent) finishPublishing() error {
	if p := a.events.publisher.Load(); p != nil {
		p.Close()
		a.events.running.Wait()
	}
	return a.Flush(a.ctx)
}

// takeForEvents takes n bytes for the queue of events, which then holds held. The queue has at most half
// of the pool, so it cannot starve queries. Nor can they starve it: when they have filled the pool, it
// may have most of the spare.
func (m *memory) takeForEvents(n, held int) bool {
	limit := m.pool
	if int64(held) <= (m.ceiling-m.pool)/4*3 {
		limit = m.ceiling
	}
	return m.events.take(n, limit)
}

func (m *memory) releaseForEvents(n int) { m.events.release(n) }
