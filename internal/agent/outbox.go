package agent

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// outbox holds batches until a collector acknowledges them. Queries take turns to send, so that one
// with a flood of rows cannot make another's windows late.
type outbox struct {
	// ready wakes the report loop.
	ready signal

	mu     sync.Mutex
	queues []*queue
	turn   int
}

// queue is one query's batches, oldest first. It is guarded by the outbox's lock.
type queue struct {
	id      string
	account *account
	entries []entry
	// sent is how many entries have gone out on the current stream.
	sent int
	// onDrained, if set, is told when no entry is left.
	onDrained signal
}

type entry struct {
	batch *scrubv1.Batch
	// size is the credit that the batch uses, and cost the memory.
	size uint64
	cost int
}

func (o *outbox) open(q *queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queues = append(o.queues, q)
}

func (o *outbox) close(q *queue) {
	o.discard(q)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queues = slices.DeleteFunc(o.queues, func(other *queue) bool { return other == q })
}

// push adds a batch, and takes over cost bytes of the queue's account.
func (o *outbox) push(q *queue, b *scrubv1.Batch, cost int) {
	e := entry{b, uint64(proto.Size(b)), cost}
	o.mu.Lock()
	defer o.mu.Unlock()
	q.entries = append(q.entries, e)
	o.ready.send()
}

func (o *outbox) discard(q *queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range q.entries {
		q.account.release(e.cost)
	}
	q.entries, q.sent = nil, 0
}

// backlog reports whether q has batches that have not gone out.
func (o *outbox) backlog(q *queue) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return q.sent < len(q.entries)
}

// drained reports whether q is empty, and arranges for wake to be told when it becomes so.
func (o *outbox) drained(q *queue, wake signal) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	q.onDrained = wake
	return len(q.entries) == 0
}

// empty reports whether every batch has been acknowledged.
func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !slices.ContainsFunc(o.queues, func(q *queue) bool { return len(q.entries) > 0 })
}

// rewind makes every batch due again, for a new stream.
func (o *outbox) rewind() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, q := range o.queues {
		q.sent = 0
	}
}

// take returns the batches of the next message and the credit that they use. If a batch is due that
// credit does not cover, it returns the demand to make.
func (o *outbox) take(credit uint64) (batches []*scrubv1.Batch, used uint64, demand *scrubv1.Demand) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.gatheringLocked() {
		return nil, 0, nil
	}
	for idle := 0; idle < len(o.queues) && used < 4*batchBytes; o.turn++ {
		q := o.queues[o.turn%len(o.queues)]
		if idle++; q.sent == len(q.entries) {
			continue
		}
		e := q.entries[q.sent]
		if used+e.size > credit {
			return batches, used, &scrubv1.Demand{Least: used + e.size - credit, Most: used + o.unsentLocked() - credit}
		}
		batches, used = append(batches, e.batch), used+e.size
		q.sent, idle = q.sent+1, 0
	}
	return batches, used, nil
}

// gatheringLocked reports whether what is due is small, and should wait for the answer to what has gone.
// A collector makes a trip to Redis for each message, so small ones that came faster than that would
// queue up, and the host would fall ever further behind.
func (o *outbox) gatheringLocked() bool {
	var due uint64
	inFlight := false
	for _, q := range o.queues {
		inFlight = inFlight || q.sent > 0
		for _, e := range q.entries[q.sent:] {
			if due += e.size; due >= batchBytes {
				return false
			}
		}
	}
	return inFlight
}

func (o *outbox) unsentLocked() (size uint64) {
	for _, q := range o.queues {
		for _, e := range q.entries[q.sent:] {
			size += e.size
		}
	}
	return size
}

// acknowledge forgets the batches that acks name.
func (o *outbox) acknowledge(acks []*scrubv1.Ack) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, ack := range acks {
		for _, q := range o.queues {
			if q.id == ack.GetQueryId() {
				q.forget(ack.GetSequence())
			}
		}
	}
}

func (q *queue) forget(sequence uint64) {
	i := slices.IndexFunc(q.entries[:q.sent], func(e entry) bool { return e.batch.GetSequence() == sequence })
	if i < 0 {
		return
	}
	q.account.release(q.entries[i].cost)
	// Acknowledgements come nearly in order, so it is the few entries in front that move.
	copy(q.entries[1:], q.entries[:i])
	q.entries[0] = entry{}
	if q.entries, q.sent = q.entries[1:], q.sent-1; len(q.entries) == 0 && q.onDrained != nil {
		q.onDrained.send()
	}
}
