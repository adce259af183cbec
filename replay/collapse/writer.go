package collapse

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/replay/request"
)

const (
	// maxShared bounds each of a writer's sets of shared values.
	maxShared    = 1 << 16
	maxBatchText = 64 << 10
	// localTargetSize makes a writer spill early if its targets are longer on average.
	localTargetSize = 256
)

// The parts of a key are hashed apart, each with its own seed; the target's is 0.
const (
	siteSeed = 1 + iota
	bodySeed
)

// Writer adds one goroutine's records to a [Builder].
//
// It counts in a bounded index of its own, so that a repeated request takes no
// lock, and spills that into the builder's when it fills. There it knows a
// request by its target as recorded, so a query is sorted once, not on every line.
type Writer struct {
	builder    *Builder
	local      index
	targets    arena // local's
	firstShard int   // where spilling starts, so that writers do not queue behind each other
	tally      request.Tally
	timeline   []event
	byShard    [shardCount][]int32 // local's entries, while spilling
	scratch    []byte

	// Records wait here until there is a batch to look up.
	waiting int
	keys    [batchSize]key
	batch   [batchSize]pending
	text    []byte // the batch's targets and user agents

	// One copy of each value that groups are likely to share.
	recent [32]*site
	sites  map[siteName]*site
	agents map[string]*string
	cloned *request.Record // the last
}

// pending is a record on its way to its group.
type pending struct {
	nanos, line         int64
	latency             time.Duration
	site                *site
	targetLen, agentLen int
	kind                kind
}

// NewWriter returns a writer for one goroutine. All writers must be made before any is used.
func (b *Builder) NewWriter() *Writer {
	w := &Writer{
		builder: b, firstShard: int(bits.Reverse8(uint8(len(b.writers)))) * shardCount / 256,
		sites: make(map[siteName]*site), agents: make(map[string]*string),
	}
	b.writers = append(b.writers, w)
	b.localLimit = max(localGroups/len(b.writers), minLocalGroups)
	return w
}

// Add adds a record, and copies what it keeps of it.
func (w *Writer) Add(r *request.Record) {
	config := &w.builder.config
	s, plain := w.siteOf(r), fitsPacked(r)
	var k key
	if plain && !config.Timeline && !config.samples() {
		k = s.key.with(xxh3.HashString128(r.Target))
	} else if k = w.keyOf(s, r); config.samples() && !config.draws(k, r) {
		w.tally.Skip(NotSampled, r.Origin, 1)
		return
	}
	w.tally.Used++

	p := &w.batch[w.waiting]
	p.nanos, p.line, p.latency, p.site = nanosOf(r.Time), r.Origin.Line, r.Answer.Latency, s
	p.kind = kindOf(r.Answer.Status, r.Answer.By, r.HeadersRecorded)
	if !plain {
		w.count(k, p, "", r)
		return
	}
	p.targetLen, p.agentLen = len(r.Target), len(r.UserAgent)
	w.keys[w.waiting], w.text = k, append(append(w.text, r.Target...), r.UserAgent...)
	if w.waiting++; w.waiting == batchSize || len(w.text) > maxBatchText {
		w.flush()
	}
}

func (w *Writer) flush() {
	keys, text := w.keys[:w.waiting], raw.String(w.text)
	w.local.warm(keys)
	for i, k := range keys {
		p := &w.batch[i]
		w.count(k, p, text, nil)
		text = text[p.targetLen+p.agentLen:]
	}
	w.waiting, w.text = 0, w.text[:0]
}

// count adds p to its group. Either text starts with its target and user
// agent, or full is the caller's record.
func (w *Writer) count(k key, p *pending, text string, full *request.Record) {
	e, isNew := w.local.find(k)
	if isNew {
		*e = entry{key: k}
	}
	e.observe(p.kind, p.latency)
	isFirst := isNew || p.nanos < e.first.nanos ||
		p.nanos == e.first.nanos && e.first.origin().Compare(request.Origin{File: p.site.file, Line: p.line}) > 0
	keepsAnswer, timeline := full != nil && hasComparableAnswer(full), w.builder.config.Timeline
	keepsPlain := full != nil && !keepsAnswer && e.wantsPlain(full)
	if !isFirst && !keepsAnswer && !keepsPlain && !timeline {
		return
	}

	record := packed{nanos: p.nanos, line: p.line, site: p.site, kind: p.kind}
	record.micros = uint32(min(max(p.latency.Microseconds(), 0), math.MaxUint32))
	if full == nil {
		record.target, record.agent = e.first.target, w.agent(text[p.targetLen:][:p.agentLen])
		if target := text[:p.targetLen]; target != record.target {
			record.target = w.targets.keep(target)
		}
	} else {
		w.cloned = full.Clone(w.cloned)
		record.full = w.cloned
	}
	if isFirst {
		e.first = record
	}
	if keepsAnswer {
		e.keepAnswer(record.full)
	}
	if keepsPlain {
		e.overflow().plain = record.full
	}
	if timeline {
		w.timeline = append(w.timeline, event{packed: record, key: k})
	}
	if limit := w.builder.localLimit; w.local.len >= limit || w.targets.size >= limit*localTargetSize {
		w.spill()
	}
}

// keyOf returns the key that r collapses by.
func (w *Writer) keyOf(s *site, r *request.Record) key {
	k := w.sortedKey(s, r.Target)
	if len(r.Body) == 0 && len(r.Messages) == 0 {
		return k
	}
	w.scratch = appendPart(w.scratch[:0], r.Body)
	for _, m := range r.Messages {
		w.scratch = appendPart(w.scratch, m)
	}
	return k.with(xxh3.Hash128Seed(w.scratch, bodySeed))
}

func (w *Writer) sortedKey(s *site, target string) key {
	w.scratch = request.AppendSorted(w.scratch[:0], target)
	return s.key.with(xxh3.Hash128(w.scratch))
}

// appendPart puts a length before part, which keeps it apart from the next.
func appendPart[T string | []byte](dst []byte, part T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// spill moves the writer's groups to the builder, taking each shard's lock once.
func (w *Writer) spill() {
	byShard := &w.byShard
	for i := range w.local.len {
		e := w.local.entry(i)
		if strings.Contains(e.first.target, "&") || strings.HasSuffix(e.first.target, "?") {
			e.key = w.sortedKey(e.first.site, e.first.target)
		}
		byShard[e.key.Hi%shardCount] = append(byShard[e.key.Hi%shardCount], int32(i))
	}
	for n := range shardCount {
		n = (n + w.firstShard) % shardCount
		s := &w.builder.shards[n]
		s.mu.Lock()
		for numbers := range slices.Chunk(byShard[n], batchSize) {
			s.take(&w.local, numbers, &s.targets)
		}
		s.mu.Unlock()
		byShard[n] = byShard[n][:0]
	}
	w.local.reset()
	w.targets.reset(!w.builder.config.Timeline) // a timeline's events keep their targets
}

// ownCopy returns a copy of s, which is kept if that is one already.
func ownCopy(s, kept string) string {
	if s == kept {
		return kept
	}
	return strings.Clone(s)
}

func (w *Writer) agent(name string) *string {
	agent := w.agents[name]
	if agent == nil {
		agent = new(strings.Clone(name))
		share(w.agents, *agent, agent)
	}
	return agent
}

func (w *Writer) siteOf(r *request.Record) *site {
	// Lengths are enough to tell most of a log's few sites apart.
	recent := &w.recent[uint(len(r.Host)*4+len(r.Method)*2+len(r.Scheme))%uint(len(w.recent))]
	if s := *recent; s != nil && s.method == r.Method && s.host == r.Host && s.scheme == r.Scheme &&
		s.file == r.Origin.File && s.protocol == r.Protocol && s.forwardedProto == r.ForwardedProto {
		return s
	}
	name := siteName{r.Method, r.Scheme, r.Host, r.Origin.File, r.Protocol, r.ForwardedProto}
	if *recent = w.sites[name]; *recent == nil {
		name.method, name.scheme, name.host = strings.Clone(r.Method), strings.Clone(r.Scheme), strings.Clone(r.Host)
		w.scratch = appendPart(appendPart(appendPart(append(w.scratch[:0], byte(r.Protocol)), r.Method), r.Scheme), r.Host)
		*recent = &site{name, key(xxh3.Hash128Seed(w.scratch, siteSeed))}
		share(w.sites, name, *recent)
	}
	return *recent
}

func share[K comparable, V any](set map[K]*V, key K, value *V) {
	if len(set) >= maxShared {
		clear(set)
	}
	set[key] = value
}
