package faults

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// history is what Scrub told its users, and what the suite did that excuses a difference in time.
type history struct {
	heardPublic, heardSecret atomic.Bool

	mu       sync.Mutex
	results  []*results
	refusals []error
	// skews are when some server's clock was wrong, freezes when some hosts were stopped, and stalls when
	// the machine was too busy to run the suite itself.
	skews, freezes, stalls []period
}

// results are all that one query's watcher was sent.
type results struct {
	query   *scrubv1.Query
	answers []answer // in the order received, so revisions follow what they replace
	rows    []*scrubv1.Row
	end     *scrubv1.End
}

// answer is a window, or a query's whole life.
type answer struct {
	period
	verdict *scrubv1.Completeness // nil for a running total
	tallies map[string]tally      // by host
}

// tally is what an answer says of one host's ticks.
type tally struct{ n, lo, hi, worth int64 }

func (h *history) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *history) open(q *scrubv1.Query) *results {
	r := &results{query: q}
	h.locked(func() { h.results = append(h.results, r) })
	return r
}

func (h *history) refused(err error) { h.locked(func() { h.refusals = append(h.refusals, err) }) }

func (h *history) record(r *results, update *scrubv1.Update) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch result := update.GetResult(); {
	case update.GetEnd() != nil:
		r.end = update.GetEnd()
	case update.GetQuery() != nil:
		r.query = update.GetQuery()
	case result.GetKind() == scrubv1.ResultKind_RESULT_KIND_ROWS:
		r.rows = append(r.rows, result.GetRows()...)
	case result != nil:
		a := answer{period{result.GetWindowStart().AsTime().UnixNano(), result.GetWindowEnd().AsTime().UnixNano()}, result.GetCompleteness(), map[string]tally{}}
		for _, row := range result.GetRows() {
			v := row.GetValues()
			a.tallies[v["host"].GetString_()] = tally{v["n"].GetInt(), v["lo"].GetInt(), v["hi"].GetInt(), v["worth"].GetInt()}
		}
		r.answers = append(r.answers, a)
	}
}

// overhear is shown what hosts send to servers.
func (h *history) overhear(sent []byte) {
	if bytes.Contains(sent, []byte(publicText)) {
		h.heardPublic.Store(true)
	}
	if bytes.Contains(sent, []byte(secretText)) {
		h.heardSecret.Store(true)
	}
}

// begin adds a period to a list, and returns the function that ends it.
func (h *history) begin(list *[]period) (end func()) {
	from := time.Now().UnixNano()
	return func() { h.locked(func() { *list = append(*list, period{from, time.Now().UnixNano()}) }) }
}

func (h *history) measureStalls(ctx context.Context) {
	const nap = 20 * time.Millisecond
	for began := time.Now(); serve.Sleep(ctx, nap); began = time.Now() {
		if time.Since(began) > 5*nap {
			h.locked(func() { h.stalls = append(h.stalls, period{began.UnixNano(), time.Now().UnixNano()}) })
		}
	}
}

// wholeWindowSince returns nil if some window that began after a time is complete and holds all the hosts.
func (h *history) wholeWindowSince(since int64, hosts []string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var latest answer
	for _, r := range h.results {
		for _, a := range r.answers {
			if a.from > since && a.verdict.GetComplete() && !slices.ContainsFunc(hosts, func(host string) bool { return a.tallies[host].n == 0 }) {
				return nil
			}
			if a.from > latest.from {
				latest = a
			}
		}
	}
	return fmt.Errorf("the latest answer, for %v, has %d hosts and the verdict {%v}; the last query refused was %v",
		latest.period, len(latest.tallies), latest.verdict, h.refusals[max(len(h.refusals)-1, 0):])
}

func (h *history) allEnded() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.results {
		if r.end == nil {
			return fmt.Errorf("there is no end to %v", r.query)
		}
	}
	return nil
}

// latest returns the last word on each window, in order of time.
func (r *results) latest() (answers []answer) {
	for _, a := range r.answers {
		i, found := slices.BinarySearchFunc(answers, a.from, func(b answer, from int64) int { return int(b.from - from) })
		if found {
			answers[i] = a
		} else {
			answers = slices.Insert(answers, i, a)
		}
	}
	return answers
}

func life(q *scrubv1.Query) period {
	return period{q.GetStart().AsTime().UnixNano(), q.GetDeadline().AsTime().UnixNano()}
}

// newest returns the id of a lane's latest query.
func (h *history) newest(l *lane) (id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.results {
		if laneOf(r.query) == l {
			id = r.query.GetId()
		}
	}
	return id
}
