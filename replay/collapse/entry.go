package collapse

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/replay/request"
)

// entry is a group, packed. What every record touches comes first, so that it
// shares a cache line.
type entry struct {
	key    xxh3.Uint128
	count  int64
	micros int64 // the sum of the recorded latencies
	timed  int64 // how many there were
	seen   [2]counter
	first  packed
	more   *overflow
	rank   int32
}

// overflow holds what most groups from access logs have no need of.
type overflow struct {
	seen     []counter
	answered []*request.Record // by time; see keepAnswer
}

// kind packs a status with who gave it and whether headers were recorded.
type kind uint16

const maxStatus = 1<<13 - 1

func kindOf(status int, by request.Answerer, headers bool) kind {
	k := kind(min(uint(status), maxStatus))<<3 | kind(by&3)<<1
	if headers {
		k |= 1
	}
	return k
}

func (k kind) status() int          { return int(k >> 3) }
func (k kind) by() request.Answerer { return request.Answerer(k >> 1 & 3) }
func (k kind) headers() bool        { return k&1 != 0 }

// counter is a kind in the low 16 bits and a count above them. Zero is unused.
type counter uint64

const counterOne = 1 << 16

func (c counter) seen() Seen {
	k := kind(c)
	return Seen{Status: k.status(), By: k.by(), HeadersRecorded: k.headers(), Count: int64(c / counterOne)}
}

func (e *entry) counters() []counter {
	if e.more == nil {
		return e.seen[:]
	}
	return slices.Concat(e.seen[:], e.more.seen)
}

func (e *entry) overflow() *overflow {
	if e.more == nil {
		e.more = new(overflow)
	}
	return e.more
}

// observe adds one record's answer to the history.
func (e *entry) observe(k kind, latency time.Duration) {
	e.count++
	if latency > 0 && k.by() == request.Application {
		e.micros += latency.Microseconds()
		e.timed++
	}
	if bump(e.seen[:], k) {
		return
	}
	if more := e.overflow(); !bump(more.seen, k) {
		more.seen = append(more.seen, counterOne|counter(k))
	}
}

func bump(counters []counter, k kind) bool {
	for i, c := range counters {
		if c == 0 || kind(c) == k {
			counters[i] = (c + counterOne) | counter(k)
			return true
		}
	}
	return false
}

func hasComparableAnswer(r *request.Record) bool {
	return r.Answer.BodyRecorded && r.Answer.By == request.Application && r.Protocol.Success(r.Answer.Status)
}

// keepAnswer offers a record whose answer can be compared. For each status the
// earliest few are kept, and the latest: a clock in an answer may not tick
// among the first.
func (e *entry) keepAnswer(r *request.Record) {
	more := e.overflow()
	at, _ := slices.BinarySearchFunc(more.answered, r, func(a, b *request.Record) int {
		return cmp.Or(a.Time.Compare(b.Time), a.Origin.Compare(b.Origin))
	})
	more.answered = slices.Insert(more.answered, at, r)
	same := make([]int, 0, MaxAnswers+1)
	for i, kept := range more.answered {
		if kept.Answer.Status == r.Answer.Status {
			same = append(same, i)
		}
	}
	if len(same) > MaxAnswers {
		drop := same[MaxAnswers-1]
		more.answered = slices.Delete(more.answered, drop, drop+1)
	}
}

// packed is a record in a quarter of the space, for one from an access log.
type packed struct {
	nanos   int64
	line    int64
	latency time.Duration
	target  string
	agent   *string
	site    *site
	full    *request.Record // set if the other fields cannot hold the record
	kind    kind
}

// site is what many records have in common.
type site struct {
	method, scheme, host, file string
	forwardedProto             bool
}

// noTime stands for a time that was not recorded.
const noTime = math.MinInt64

func nanosOf(t time.Time) int64 {
	if t.IsZero() {
		return noTime
	}
	return t.UnixNano()
}

// fitsPacked reports whether r has nothing that a packed record would lose.
func fitsPacked(r *request.Record) bool {
	a := &r.Answer
	return r.Protocol == request.HTTP && !a.BodyRecorded &&
		len(r.Headers)|len(r.Body)|len(r.Redacted)|len(r.Service)|len(r.CaptureID)|len(r.Route)|len(a.Headers)|len(a.Redacted) == 0
}

func (p *packed) origin() request.Origin { return request.Origin{File: p.site.file, Line: p.line} }

// compare orders records by time, then origin.
func (p *packed) compare(other *packed) int {
	if p.nanos != other.nanos {
		return cmp.Compare(p.nanos, other.nanos)
	}
	return p.origin().Compare(other.origin())
}

func (p *packed) record() request.Record {
	if p.full != nil {
		return *p.full
	}
	r := request.Record{
		Method: p.site.method, Scheme: p.site.scheme, Host: p.site.host, ForwardedProto: p.site.forwardedProto,
		Target: p.target, UserAgent: *p.agent, HeadersRecorded: p.kind.headers(), Origin: p.origin(),
		Answer: request.Answer{By: p.kind.by(), Status: p.kind.status(), Latency: p.latency},
	}
	if p.nanos != noTime {
		r.Time = time.Unix(0, p.nanos).UTC()
	}
	return r
}

// event is one record of a timeline.
type event struct {
	packed
	entry *entry
}
