// Package publish is the sending end of the event path, for the SDK and the CLI alike. A [Publisher]
// numbers events, queues them in the memory that it is allowed, and sends them in order until a
// collector has acknowledged each. A slow collector fills the queue, and nothing else grows.
package publish

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/event"
)

var (
	// ErrFull is returned for an event that there is no room to queue.
	ErrFull = errors.New("the queue of events is full, because no collector is taking them as fast as they come")
	// ErrClosed is returned once a Publisher takes no more events.
	ErrClosed = errors.New("no more events can be published: the sender is closed")
)

// overhead allows for an event's place in the queue, and for what the allocator rounds up.
func overhead(size int) int { return 64 + size/8 }

// Config sets up a Publisher. All but Take and Release must be set.
type Config struct {
	// Service and Host go in each event.
	Service, Host string
	// Dial is for the collectors, whose addresses replace its own.
	Dial dial.Config
	// Collectors returns their addresses, the preferred one first.
	Collectors func(context.Context) []string
	// MaxBytes bounds the queue. A quarter of it is sent at a time.
	MaxBytes int
	// Take, if set, is asked before the queue grows by n bytes to a total of held, and Release gives them back.
	Take    func(n, held int) bool
	Release func(n int)
	// Report is told how each attempt to send has ended. If it returns an error, Run ends with that.
	Report func(error) error
}

// A Publisher is safe for concurrent use.
type Publisher struct {
	cfg    Config
	sender event.Sender
	added  chan struct{} // wakes Run

	mu      sync.Mutex
	queue   [][]byte // from the first event that has no answer
	held    int
	next    uint64 // the next event's counter
	closed  bool
	refusal error         // of events that no Flush has reported
	stopped error         // why Run ended
	moved   chan struct{} // closed when the queue shrinks or Run ends
}

// New returns a Publisher, which sends nothing until Run.
func New(cfg Config) *Publisher {
	return &Publisher{cfg: cfg, sender: event.NewSender(), added: make(chan struct{}, 1), moved: make(chan struct{})}
}

// Add queues an event whose key is valid and whose data is well-formed. It never waits.
func (p *Publisher) Add(key string, at time.Time, data []byte) error {
	const usualEnvelope = 144
	e := event.Event{Key: key, Time: at, Service: p.cfg.Service, Host: p.cfg.Host, Data: data}
	line := make([]byte, 0, usualEnvelope+len(key)+len(e.Service)+len(e.Host)+len(data))

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errors.Join(ErrClosed, p.stopped)
	}
	// The counter moves only for an event that is queued, since readers remember unbroken runs cheaply.
	line, err := e.AppendNumbered(line, event.ID{Sender: p.sender, Counter: p.next})
	switch size := cost(line); {
	case err != nil:
		return err
	case size > p.cfg.MaxBytes:
		return fmt.Errorf("%w: it takes %d bytes, and this sender may queue %d", event.ErrTooLarge, size, p.cfg.MaxBytes)
	case p.held+size > p.cfg.MaxBytes, p.cfg.Take != nil && !p.cfg.Take(size, p.held+size):
		return ErrFull
	default:
		p.queue, p.held, p.next = append(p.queue, line), p.held+size, p.next+1
	}
	p.wake()
	return nil
}

func cost(line []byte) int { return cap(line) + overhead(cap(line)) }

func (p *Publisher) wake() {
	select {
	case p.added <- struct{}{}:
	default:
	}
}

// AddWait is Add, but waits for room.
func (p *Publisher) AddWait(ctx context.Context, key string, at time.Time, data []byte) error {
	for {
		if err := p.Add(key, at, data); !errors.Is(err, ErrFull) {
			return err
		}
		answered, queued := p.Counts()
		if err := p.await(ctx, min(answered+1, queued)); err != nil {
			return err
		}
	}
}

// Counts returns how many events have been answered for, and how many have ever been queued.
func (p *Publisher) Counts() (answered, queued uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next - uint64(len(p.queue)), p.next
}

// Flush returns nil once a collector has synced every event that was queued before the call.
func (p *Publisher) Flush(ctx context.Context) error {
	_, queued := p.Counts()
	if err := p.await(ctx, queued); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	refusal := p.refusal
	p.refusal = nil
	return refusal
}

// await waits until n events have been answered for.
func (p *Publisher) await(ctx context.Context, n uint64) error {
	for {
		p.mu.Lock()
		answered, stopped, moved := p.next-uint64(len(p.queue)), p.stopped, p.moved
		p.mu.Unlock()
		switch {
		case answered >= n:
			return nil
		case stopped != nil:
			return stopped
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close refuses further events, and has Run return once it has sent the rest.
func (p *Publisher) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.wake()
}

// front returns the events to send next, and whether there will ever be more than those in the queue.
func (p *Publisher) front() (events [][]byte, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := 0
	for size, most := 0, min(p.cfg.MaxBytes/4, batchBytes); n < len(p.queue); n++ {
		if size += len(p.queue[n]); size > most && n > 0 {
			break
		}
	}
	return p.queue[:n:n], !p.closed
}

// settle forgets events from the front, which a collector has taken or refused for good.
func (p *Publisher) settle(events [][]byte, refusal error) {
	size := 0
	for _, line := range events {
		size += cost(line)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.queue[:len(events)])
	if p.queue, p.held = p.queue[len(events):], p.held-size; len(p.queue) == 0 {
		p.queue = nil
	}
	if p.cfg.Release != nil {
		p.cfg.Release(size)
	}
	if p.refusal == nil {
		p.refusal = refusal
	}
	p.moveLocked()
}

func (p *Publisher) moveLocked() {
	close(p.moved)
	p.moved = make(chan struct{})
}
