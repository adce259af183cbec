package collapse

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/replay/request"
)

const (
	// batchSize is how many records a writer gathers before it takes the shards' locks.
	batchSize = 512
	// batchSpan bounds the lines that a batch covers, and so the blocks of input
	// that its strings hold in memory when few records are chosen.
	batchSpan = 16 * batchSize
	// maxShared bounds each of a writer's sets of shared values.
	maxShared = 1 << 16
)

// Writer adds one goroutine's records to a [Builder].
type Writer struct {
	builder  *Builder
	tally    request.Tally
	timeline []event

	key       []byte
	batches   [1 << shardBits][]pending
	queued    int
	batchLine int64

	// One copy of each value that groups are likely to share.
	site   *site
	sites  map[site]*site
	agents map[string]*string
}

// pending is a record on its way to a shard. Its strings are still the source's.
type pending struct {
	key           xxh3.Uint128
	nanos, line   int64
	latency       time.Duration
	target, agent string
	site          *site
	kind          kind
}

// NewWriter returns a writer for one goroutine. Calls must not be concurrent.
func (b *Builder) NewWriter() *Writer {
	w := &Writer{builder: b, site: new(site), sites: make(map[site]*site), agents: make(map[string]*string)}
	b.writers = append(b.writers, w)
	return w
}

// Add adds a record, and copies what it keeps of it.
func (w *Writer) Add(r *request.Record) {
	key := w.hash(r)
	if !w.sampled(key, r) {
		w.tally.Skip(NotSampled, r.Origin, 1)
		return
	}
	w.tally.Used++
	p := pending{
		key: key, nanos: nanosOf(r.Time), line: r.Origin.Line, latency: r.Answer.Latency,
		target: r.Target, agent: r.UserAgent, site: w.siteOf(r),
		kind: kindOf(r.Answer.Status, r.Answer.By, r.HeadersRecorded),
	}
	i := key.Hi >> (64 - shardBits)
	if !fitsPacked(r) {
		// Merging at once spares copying the many records that no group keeps.
		s := &w.builder.shards[i]
		s.mu.Lock()
		w.merge(s.find(key), &p, r)
		s.mu.Unlock()
		return
	}
	if w.queued == batchSize || uint64(p.line-w.batchLine) > batchSpan {
		w.flush()
		w.batchLine = p.line
	}
	w.batches[i] = append(w.batches[i], p)
	w.queued++
}

// hash returns the hash of what requests collapse by. Lengths keep the parts apart.
func (w *Writer) hash(r *request.Record) xxh3.Uint128 {
	key := append(w.key[:0], byte(r.Protocol))
	key = appendPart(appendPart(appendPart(key, r.Method), r.Scheme), r.Host)
	key = appendPart(key, r.Body)
	key = binary.AppendUvarint(key, uint64(len(r.Messages)))
	for _, m := range r.Messages {
		key = appendPart(key, m)
	}
	w.key = request.AppendSorted(key, r.Target)
	return xxh3.Hash128(w.key)
}

func appendPart[T string | []byte](key []byte, part T) []byte {
	return append(binary.AppendUvarint(key, uint64(len(part))), part...)
}

func (w *Writer) sampled(key xxh3.Uint128, r *request.Record) bool {
	config := &w.builder.config
	if config.Sample <= 0 || config.Sample >= 1 {
		return true
	}
	draw := key.Hi << shardBits
	if config.Timeline {
		var b [16]byte
		binary.LittleEndian.PutUint64(b[:], uint64(nanosOf(r.Time)))
		binary.LittleEndian.PutUint64(b[8:], uint64(r.Origin.Line))
		draw = xxh3.HashSeed(b[:], key.Lo)
	}
	return float64(draw) < config.Sample*(1<<64)
}

func (w *Writer) flush() {
	for i, batch := range w.batches {
		if len(batch) == 0 {
			continue
		}
		s := &w.builder.shards[i]
		s.mu.Lock()
		for j := range batch {
			w.merge(s.find(batch[j].key), &batch[j], nil)
		}
		s.mu.Unlock()
		clear(batch)
		w.batches[i] = batch[:0]
	}
	w.queued = 0
}

// merge adds p to its group. full is the caller's record, if p cannot stand for it.
func (w *Writer) merge(e *entry, p *pending, full *request.Record) {
	isFirst, timeline := e.count == 0 || p.before(&e.first), w.builder.config.Timeline
	keepsAnswer := full != nil && hasComparableAnswer(full)
	if isFirst || timeline || keepsAnswer {
		record := w.pack(p, e, full)
		if isFirst {
			e.first = record
		}
		if keepsAnswer {
			e.keepAnswer(record.full)
		}
		if timeline {
			w.timeline = append(w.timeline, event{record, e})
		}
	}
	e.observe(p.kind, p.latency)
}

func (p *pending) before(other *packed) bool {
	if p.nanos != other.nanos {
		return p.nanos < other.nanos
	}
	return request.Origin{File: p.site.file, Line: p.line}.Compare(other.origin()) < 0
}

// pack returns p with strings of its own, or those of its group if they are the same.
func (w *Writer) pack(p *pending, e *entry, full *request.Record) packed {
	out := packed{nanos: p.nanos, line: p.line, latency: p.latency, site: p.site, kind: p.kind}
	if full != nil {
		out.full = full.Clone()
		return out
	}
	if out.target = e.first.target; out.target != p.target {
		out.target = strings.Clone(p.target)
	}
	if out.agent = w.agents[p.agent]; out.agent == nil {
		out.agent = new(strings.Clone(p.agent))
		share(w.agents, *out.agent, out.agent)
	}
	return out
}

func (w *Writer) siteOf(r *request.Record) *site {
	s := site{r.Method, r.Scheme, r.Host, r.Origin.File, r.ForwardedProto}
	if s == *w.site {
		return w.site
	}
	if w.site = w.sites[s]; w.site == nil {
		w.site = &site{strings.Clone(s.method), strings.Clone(s.scheme), strings.Clone(s.host), s.file, s.forwardedProto}
		share(w.sites, *w.site, w.site)
	}
	return w.site
}

func share[K comparable, V any](set map[K]*V, key K, value *V) {
	if len(set) >= maxShared {
		clear(set)
	}
	set[key] = value
}
