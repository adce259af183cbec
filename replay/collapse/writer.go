package collapse

import (
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/replay/request"
)

// maxShared bounds each of a writer's sets of shared values.
const maxShared = 1 << 16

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
	builder  *Builder
	local    index
	tally    request.Tally
	timeline []event
	scratch  []byte

	// One copy of each value that groups are likely to share.
	recent [32]*site
	sites  map[siteName]*site
	agents map[string]*string
}

// NewWriter returns a writer for one goroutine. All writers must be made before any is used.
func (b *Builder) NewWriter() *Writer {
	w := &Writer{builder: b, sites: make(map[siteName]*site), agents: make(map[string]*string)}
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

	e, isNew := w.local.find(k)
	if isNew {
		*e = entry{key: k}
	}
	nanos, kind := nanosOf(r.Time), kindOf(r.Answer.Status, r.Answer.By, r.HeadersRecorded)
	e.observe(kind, r.Answer.Latency)
	isFirst := isNew || nanos < e.first.nanos || nanos == e.first.nanos && r.Origin.Compare(e.first.origin()) < 0
	keepsAnswer := !plain && hasComparableAnswer(r)
	if !isFirst && !keepsAnswer && !config.Timeline {
		return
	}

	record := packed{nanos: nanos, line: r.Origin.Line, latency: r.Answer.Latency, site: s, kind: kind}
	if plain {
		record.target, record.agent = ownCopy(r.Target, e.first.target), w.agent(r.UserAgent)
	} else {
		record.full = r.Clone()
	}
	if isFirst {
		e.first = record
	}
	if keepsAnswer {
		e.keepAnswer(record.full)
	}
	if config.Timeline {
		w.timeline = append(w.timeline, event{packed: record, key: k})
	}
	if w.local.len >= w.builder.localLimit {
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
	var byShard [shardCount][]*entry
	for i := range w.local.len {
		e := w.local.entry(i)
		if strings.Contains(e.first.target, "?") {
			e.key = w.sortedKey(e.first.site, e.first.target)
		}
		byShard[e.key.Hi%shardCount] = append(byShard[e.key.Hi%shardCount], e)
	}
	for i, entries := range byShard {
		s := &w.builder.shards[i]
		s.mu.Lock()
		for _, e := range entries {
			if into, isNew := s.find(e.key); isNew {
				*into = *e
			} else {
				into.merge(e)
			}
		}
		s.mu.Unlock()
	}
	w.local.reset()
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
