package collapse

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/scrub/scrub/replay/request"
)

// entry is a group, packed into two cache lines. Counting a repeat touches
// only the first.
type entry struct {
	key    key
	micros int64 // the sum of the recorded latencies
	timed  int64 // how many there were
	seen   [3]counter
	first  packed
	more   *overflow
}

// overflow holds what most groups from access logs have no need of.
type overflow struct {
	seen     []counter
	answered []*request.Record // by time; see keepAnswer
	// plain is the earliest record with a plain success whose body is not known.
	plain *request.Record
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

func (c counter) count() int64 { return int64(c / counterOne) }

// counters yields the counters in use.
func (e *entry) counters(yield func(counter) bool) {
	for _, c := range e.seen {
		if c == 0 || !yield(c) {
			return
		}
	}
	if e.more != nil {
		slices.Values(e.more.seen)(yield)
	}
}

func (e *entry) count() (n int64) {
	for c := range e.counters {
		n += c.count()
	}
	return n
}

func (e *entry) overflow() *overflow {
	if e.more == nil {
		e.more = new(overflow)
	}
	return e.more
}

// observe adds one record's answer to the history.
func (e *entry) observe(k kind, latency time.Duration) {
	if latency > 0 && k.by() == request.Application {
		e.micros += latency.Microseconds()
		e.timed++
	}
	if kind(e.seen[0]) == k && e.seen[0] != 0 {
		e.seen[0] += counterOne
		return
	}
	c := e.add(counterOne | counter(k))
	if c.count() > e.seen[0].count() { // so that the test above is the one that usually passes
		*c, e.seen[0] = e.seen[0], *c
	}
}

// add adds c to the counter of its kind, and returns that counter.
func (e *entry) add(c counter) *counter {
	into := counterFor(e.seen[:], kind(c))
	if into == nil {
		into = counterFor(e.overflow().seen, kind(c))
	}
	if into == nil {
		e.more.seen = append(e.more.seen, 0)
		into = &e.more.seen[len(e.more.seen)-1]
	}
	*into = *into&^(counterOne-1) + c
	return into
}

// counterFor returns the counter of kind k or an unused one, if there is either.
func counterFor(counters []counter, k kind) *counter {
	for i, c := range counters {
		if c == 0 || kind(c) == k {
			return &counters[i]
		}
	}
	return nil
}

// merge adds another part of the same group, whose target is borrowed.
func (e *entry) merge(other *entry) {
	e.micros += other.micros
	e.timed += other.timed
	for c := range other.counters {
		e.add(c)
	}
	if other.first.compare(&e.first) < 0 {
		target := ownCopy(other.first.target, e.first.target)
		e.first = other.first
		e.first.target = target
	}
	if other.more != nil {
		for _, r := range other.more.answered {
			e.keepAnswer(r)
		}
		if r := other.more.plain; r != nil && e.wantsPlain(r) {
			e.overflow().plain = r
		}
	}
}

func byTime(a, b *request.Record) int {
	return cmp.Or(a.Time.Compare(b.Time), a.Origin.Compare(b.Origin))
}

// gotPlainSuccess reports whether r was answered in full: with OK, or a 2xx that is not for a range.
func gotPlainSuccess(r *request.Record) bool {
	status := r.Answer.Status
	return r.Answer.By == request.Application && r.Protocol.Success(status) &&
		status < http.StatusMultipleChoices && status != http.StatusPartialContent
}

func (e *entry) wantsPlain(r *request.Record) bool {
	return gotPlainSuccess(r) && (e.more == nil || e.more.plain == nil || byTime(r, e.more.plain) < 0)
}

// toSend picks the request that stands for the group. Headers can make one a poor
// choice: a conditional request would only bring its 304 again, whatever the build.
func (e *entry) toSend() packed {
	if e.more == nil {
		return e.first
	}
	switch i := slices.IndexFunc(e.more.answered, gotPlainSuccess); {
	case i >= 0:
		return packed{full: e.more.answered[i]}
	case e.more.plain != nil:
		return packed{full: e.more.plain}
	case len(e.more.answered) > 0:
		return packed{full: e.more.answered[0]}
	}
	return e.first
}

func hasComparableAnswer(r *request.Record) bool {
	return r.Answer.BodyRecorded && r.Answer.By == request.Application && r.Protocol.Success(r.Answer.Status)
}

// keepAnswer offers a record whose answer can be compared. For each status the
// earliest few are kept, and the latest: a clock in an answer may not tick
// among the first.
func (e *entry) keepAnswer(r *request.Record) {
	more := e.overflow()
	at, _ := slices.BinarySearchFunc(more.answered, r, byTime)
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

// packed is a record in a fraction of the space, for one from an access log.
type packed struct {
	nanos  int64
	line   int64
	target string
	agent  *string
	site   *site
	full   *request.Record // set if the other fields cannot hold the record
	micros uint32          // the latency, up to 71 minutes
	kind   kind
}

// site is what many records have in common.
type site struct {
	siteName
	key key // its part of their keys
}

type siteName struct {
	method, scheme, host, file string
	protocol                   request.Protocol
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
		len(r.Headers)|len(r.Body)|len(r.Messages)|len(r.Redacted)|len(r.Service)|len(r.CaptureID)|len(r.Route)|len(a.Headers)|len(a.Redacted) == 0
}

func (p *packed) origin() request.Origin { return request.Origin{File: p.site.file, Line: p.line} }

// compare orders records by time, then origin.
func (p *packed) compare(other *packed) int {
	if p.nanos != other.nanos {
		return cmp.Compare(p.nanos, other.nanos)
	}
	return p.origin().Compare(other.origin())
}

// unpack fills r, which is empty.
func (p *packed) unpack(r *request.Record) {
	if p.full != nil {
		*r = *p.full
		return
	}
	r.Method, r.Scheme, r.Host, r.ForwardedProto = p.site.method, p.site.scheme, p.site.host, p.site.forwardedProto
	r.Target, r.UserAgent, r.HeadersRecorded, r.Origin = p.target, *p.agent, p.kind.headers(), p.origin()
	r.Answer.By, r.Answer.Status, r.Answer.Latency = p.kind.by(), p.kind.status(), time.Duration(p.micros)*time.Microsecond
	if p.nanos != noTime {
		r.Time = time.Unix(0, p.nanos).UTC()
	}
}

// event is one record of a timeline.
type event struct {
	packed
	key key // of its group
}
