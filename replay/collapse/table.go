// Package collapse groups the chosen records into distinct requests, each with
// one real request to send and the history to score its answer against.
//
// Requests collapse by method, scheme, host, path, query sorted by name, and
// body. Workers feed one [Builder] through a [Writer] each, and the [Table]
// that results is the same however the records were split among them.
package collapse

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/scrub/scrub/replay/request"
)

// MaxAnswers is the most recorded answers that a group keeps for one status.
const MaxAnswers = 4

// Group is a distinct request and its history. Its slices must not be changed.
type Group struct {
	// Request is the one to send: the earliest. Where headers or bodies were
	// recorded, it is the earliest that was answered in full, with a known body if any has one.
	Request request.Record
	// Index is the group's rank among the distinct requests, from 0.
	Index int
	// Count is the number of records that Request stands for.
	Count int64
	// Seen counts the recorded answers, in order of status.
	Seen []Seen
	// Answers are successful answers by the application with their bodies: for
	// each status the earliest few and the latest, in order of time.
	Answers []request.Answer
	// Latency is the mean of the application's recorded latencies, or zero.
	Latency time.Duration
}

// Seen counts the answers of one kind. A status appears more than once in a
// group if its answers differ in the other fields.
type Seen struct {
	Status int
	// By is Application or Other.
	By request.Answerer
	// HeadersRecorded is as in the requests that got these answers.
	HeadersRecorded bool
	Count           int64
}

// Table is the list of requests to send, most often seen first. It is safe for
// concurrent use.
//
// A table built with [Config.Timeline] lists every record instead, in order of
// time. Each row then has that record as its Request, a Count of 1, and the
// Index and history of the group that the record belongs to.
type Table struct {
	groups   []*entry
	timeline []event
	ranks    map[key]int // of the groups, for a timeline
}

// Len returns the number of rows.
func (t *Table) Len() int {
	if t.timeline != nil {
		return len(t.timeline)
	}
	return len(t.groups)
}

// Distinct returns the number of distinct requests.
func (t *Table) Distinct() int { return len(t.groups) }

// Group returns row i. Rows are stored packed, so keep only those in use.
func (t *Table) Group(i int) (g Group) {
	t.unpack(i, &g)
	return g
}

// unpack fills g, which is empty.
func (t *Table) unpack(i int, g *Group) {
	if t.timeline == nil {
		g.Index = i
		t.groups[i].history(g)
		chosen := t.groups[i].toSend()
		chosen.unpack(&g.Request)
		return
	}
	ev := &t.timeline[i]
	g.Index = t.ranks[ev.key]
	t.groups[g.Index].history(g)
	ev.unpack(&g.Request)
	g.Count = 1
}

// All returns the rows in order.
func (t *Table) All() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		for i := range t.Len() {
			if !yield(t.Group(i)) {
				return
			}
		}
	}
}

// history fills in g's counts and answers.
func (e *entry) history(g *Group) {
	if e.timed > 0 {
		g.Latency = time.Duration(e.micros/e.timed) * time.Microsecond
	}
	counters := make([]counter, 0, 8)
	for c := range e.counters {
		g.Count += c.count()
		if kind(c).by() != request.Unrecorded {
			counters = append(counters, c)
		}
	}
	slices.SortFunc(counters, func(a, b counter) int { return cmp.Compare(kind(a), kind(b)) })
	g.Seen = slices.Grow(g.Seen, len(counters))[:len(counters)]
	for i, c := range counters {
		g.Seen[i] = Seen{Status: kind(c).status(), By: kind(c).by(), HeadersRecorded: kind(c).headers(), Count: c.count()}
	}
	if e.more != nil {
		for _, r := range e.more.answered {
			g.Answers = append(g.Answers, r.Answer)
		}
	}
}
