package agent

import (
	"slices"
	"time"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// batchBytes is the size up to which small chunks are joined into one batch.
	batchBytes = 64 << 10
	// batchOverhead bounds the memory of a queued batch, apart from its data.
	batchOverhead = 512
	// maxTopRows is the largest LIMIT for which a host sorts its rows before it sends them.
	maxTopRows = 1000
)

// flush turns the time from the last flush up to to into batches, at least one for each window.
func (q *query) flush(to int64, last bool) {
	if q.flushedAt = to; to <= q.from {
		return
	}
	upTo := q.windowOf(to - 1)
	if !q.running {
		upTo = to // Nothing may be left behind.
	}
	parts := q.collect(upTo)
	q.spread(parts)
	if len(parts) == 0 && q.from < q.lateFor {
		q.blurredTo = 0 // No event came while the flusher was late, so none was misplaced.
	}
	for q.from < to {
		end := q.edgeAfter(q.from, to)
		var due []*part
		parts = slices.DeleteFunc(parts, func(p *part) bool {
			taken := p.window < end || end == to
			if taken {
				due = append(due, p)
			}
			return taken
		})
		q.send(due, end, q.from < q.blurredTo, last && end == to)
		q.from = end
	}
}

// spread chooses how many shards the processors start on. A shard for each saves moving cache lines
// between cores, but repeats every group, so it is worth it only where groups are few beside events.
// Rows stay on one shard, and so in order, unless callers meet.
func (q *query) spread(parts []*part) {
	const eventsPerGroup = 32
	var events, groups uint64
	for _, p := range parts {
		events, groups = events+p.passed, max(groups, uint64(p.buffer.Groups()))
	}
	shards := uint64(1)
	if groups > 0 {
		shards = min(max(events/groups/eventsPerGroup, 1), uint64(len(q.shards)))
		if room := uint64(q.account.share() / 4); uint64(parts[0].buffer.Reserved())*shards > room {
			shards = max(room/uint64(parts[0].buffer.Reserved()), 1)
		}
	}
	for i := range q.hints {
		if shard := uint32(uint64(i) % shards); q.hints[i].Load() != shard {
			q.hints[i].Store(shard)
		}
	}
}

// send queues parts as the batches of the span from q.from to end.
func (q *query) send(parts []*part, end int64, blurred, last bool) {
	var chunks []engine.Chunk
	var sum tally
	reserved, level := 0, uint32(0)
	for _, p := range parts {
		chunks = append(chunks, p.buffer.Encode()...)
		reserved, level = reserved+p.buffer.Reserved(), max(level, p.level)
		sum.add(p.tally)
	}
	// The answer must allow for events that were left out at a rate at which none was kept.
	sampledOut := q.sampledOut.Total() - q.outBefore
	if highest := q.spend.highest.Swap(q.spend.level.Load()); sampledOut > 0 && highest > level {
		level = highest
		chunks = append(chunks, q.newBuffer(level).Encode()...)
	}
	q.buffered.Add(int64(-reserved))
	chunks = joinSmall(q.topRows(chunks))
	if len(chunks) == 0 {
		chunks = []engine.Chunk{{}}
	}

	// Each batch needs a span of its own, so that the loss of any shows as a gap.
	var batches []*scrubv1.Batch
	for _, c := range chunks {
		from := q.from + int64(len(batches))
		if from == end || len(c.Data) > scrubv1.MaxBatchBytes-batchOverhead {
			sum.dropped += c.Rows
			q.capture.lostBatch()
			c = engine.Chunk{}
		}
		if from < end {
			batches = append(batches, &scrubv1.Batch{QueryId: q.id, From: from, To: from + 1, Data: c.Data, Rows: c.Rows})
		}
	}
	final := batches[len(batches)-1]
	final.To, final.Last, final.Counters = end, last, q.counters(sum, sampledOut, level, blurred)

	// The batches take over the buffers' memory, so that events cannot take it in between.
	for _, b := range batches {
		cost := cap(b.GetData()) + batchOverhead
		if cost > reserved && !q.account.reserveSpare(cost-reserved) {
			q.capture.lostBatch()
			continue
		}
		reserved = max(reserved-cost, 0)
		b.Sequence = q.history.sequence.Add(1)
		q.agent.outbox.push(&q.queue, b, cost)
		if b.GetRows() > 0 {
			q.rowsSent, q.rowsAt = q.rowsSent+b.GetRows(), end
			q.spend.charge(time.Duration(len(b.GetData())) * byteCost)
		}
	}
	q.account.release(reserved)
}

func (q *query) counters(sum tally, sampledOut uintptr, level uint32, blurred bool) *scrubv1.Counters {
	seen := q.tap.events()
	c := &scrubv1.Counters{
		Seen: uint64(seen - q.seenBefore), SampledOut: uint64(sampledOut), Passed: sum.passed,
		Dropped: sum.dropped, Failed: sum.failed, Failure: sum.failure, Blurred: blurred,
	}
	if q.plan.GetFilter() == nil { // This is exact, where the tap also counts an event that the query just missed.
		c.Seen = c.GetPassed() + c.GetSampledOut()
	}
	if level > 0 {
		c.ThrottledRate = q.rateAt(level)
	}
	q.seenBefore, q.outBefore = seen, q.outBefore+sampledOut
	return c
}

// topRows keeps, of rows to be sorted, only those that could be within the LIMIT.
func (q *query) topRows(chunks []engine.Chunk) []engine.Chunk {
	var rows, bytes uint64
	for _, c := range chunks {
		rows, bytes = rows+c.Rows, bytes+uint64(len(c.Data))
	}
	limit := q.plan.GetLimit()
	if q.streams || q.plan.GetGrouping() != nil || limit == 0 || limit > maxTopRows || rows <= 2*limit || bytes/rows*limit > batchBytes {
		return chunks
	}
	table, err := engine.NewTable(q.plan, engine.Limits{})
	for _, c := range chunks {
		if err != nil || table.Merge(c.Data) != nil {
			return chunks
		}
	}
	return []engine.Chunk{{Data: table.Encode(), Rows: limit}}
}

// joinSmall joins neighbouring chunks while they fit in batchBytes.
func joinSmall(chunks []engine.Chunk) (joined []engine.Chunk) {
	for len(chunks) > 0 {
		n, size := 1, len(chunks[0].Data)
		for ; n < len(chunks) && size+len(chunks[n].Data) <= batchBytes; n++ {
			size += len(chunks[n].Data)
		}
		c := chunks[0]
		if n > 1 {
			c = engine.Chunk{Data: make([]byte, 0, size)}
			for _, small := range chunks[:n] {
				c.Data, c.Rows = append(c.Data, small.Data...), c.Rows+small.Rows
			}
		}
		joined, chunks = append(joined, c), chunks[n:]
	}
	return joined
}
