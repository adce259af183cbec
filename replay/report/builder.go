package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/send"
)

// What is kept of an endpoint's failures.
const (
	maxProblems = 25
	maxExamples = 3
	maxDiffs    = 50
)

// Builder sums up results in memory that does not grow with their number. It is
// for one goroutine at a time.
type Builder struct {
	sending   *send.Config
	endpoints []endpointSum
}

type endpointSum struct {
	*score.Endpoint
	sum
	problems      map[string]*problemSum
	otherFailures int64
	bodiesLeftOut int64
}

type sum struct {
	verdicts        [score.Verdicts]int64
	traffic, scored int64
	points          float64
	before, now     latencies
}

type problemSum struct {
	Problem
	examples []score.Result // by index
}

// NewBuilder returns a builder for results of these endpoints, sent in this way.
func NewBuilder(endpoints []*score.Endpoint, sending *send.Config) *Builder {
	b := &Builder{sending: sending, endpoints: make([]endpointSum, len(endpoints))}
	for i, e := range endpoints {
		b.endpoints[i].Endpoint = e
	}
	return b
}

// Add takes a settled result, and does not keep the pointer.
func (b *Builder) Add(r *score.Result) {
	e := &b.endpoints[r.Endpoint.Index]
	e.verdicts[r.Verdict]++
	e.traffic += r.Count
	if r.Verdict != score.Unscored {
		e.scored += r.Count
		e.points += r.Score * float64(r.Count)
	}
	e.before.add(r.Before)
	e.now.add(r.Now)
	if r.BodyLeftOut() {
		e.bodiesLeftOut++
	}
	if r.Verdict.Fails() {
		e.addFailure(r)
	}
}

func (e *endpointSum) addFailure(r *score.Result) {
	key := signature(r)
	p := e.problems[key]
	if p == nil {
		if len(e.problems) == maxProblems {
			e.otherFailures++
			return
		}
		if e.problems == nil {
			e.problems = map[string]*problemSum{}
		}
		p = &problemSum{Problem: Problem{Verdict: r.Verdict}}
		e.problems[key] = p
	}
	p.Requests++
	p.Traffic += r.Count
	at, repeat := slices.BinarySearchFunc(p.examples, r.Index, func(x score.Result, index int) int { return cmp.Compare(x.Index, index) })
	if at < maxExamples && !repeat {
		p.examples = slices.Insert(p.examples, at, *r)
		p.examples = p.examples[:min(len(p.examples), maxExamples)]
	}
}

// signature is the same for failures that look alike.
func signature(r *score.Result) string {
	if r.Err != nil {
		// Digits would tell ports apart.
		return strings.Map(func(c rune) rune {
			if '0' <= c && c <= '9' {
				return -1
			}
			return c
		}, r.Err.Error())
	}
	parts := []string{r.Verdict.String() + strconv.Itoa(r.Status)}
	for _, d := range r.Diffs {
		parts = append(parts, d.Pattern+" "+d.Kind.String())
	}
	slices.Sort(parts[1:])
	return strings.Join(parts, "\n")
}

// Finish adds the results to r, and checks them: against a least score, unless
// that is nil.
func (b *Builder) Finish(r *Report, minScore *float64) {
	var all sum
	for i := range b.endpoints {
		if e := &b.endpoints[i]; e.traffic > 0 {
			all.merge(&e.sum)
			r.Endpoints = append(r.Endpoints, b.endpoint(e))
		}
	}
	slices.SortFunc(r.Endpoints, func(x, y *Endpoint) int {
		return cmp.Or(cmp.Compare(x.Verdict, y.Verdict), cmp.Compare(y.lost(), x.lost()),
			cmp.Compare(y.Traffic, x.Traffic), cmp.Compare(x.Name, y.Name))
	})
	r.Stats = all.stats()
	r.Failure = r.check(minScore)
}

// lost is about how much traffic an endpoint gets wrong.
func (e *Endpoint) lost() float64 {
	if e.Score == nil {
		return 0
	}
	return (1 - *e.Score) * float64(e.Traffic)
}

func (b *Builder) endpoint(e *endpointSum) *Endpoint {
	out := &Endpoint{Name: e.Name, Stats: e.stats(), OtherFailures: e.otherFailures, Ignored: e.Noise.List()}
	out.Verdict = out.Worst()
	if e.bodiesLeftOut > 0 {
		why := "not captured for " + count(e.bodiesLeftOut, "request") + " (--baseline compares it)"
		out.Ignored = append(out.Ignored, diff.Ignored{Pattern: diff.WholeBody, What: "all", Why: diff.Why(why)})
	}
	problems := slices.SortedFunc(maps.Values(e.problems), func(x, y *problemSum) int {
		return cmp.Or(cmp.Compare(y.Traffic, x.Traffic), cmp.Compare(x.examples[0].Index, y.examples[0].Index), cmp.Compare(x.Verdict, y.Verdict))
	})
	for _, p := range problems {
		for i := range p.examples {
			r := &p.examples[i]
			p.Examples = append(p.Examples, Example{
				Request: requestText(&r.Request), Cause: cause(r),
				Diffs: r.Diffs[:min(len(r.Diffs), maxDiffs)], Reproduce: Reproduce(b.sending, &r.Request),
			})
		}
		out.Problems = append(out.Problems, &p.Problem)
	}
	return out
}

func requestText(r *request.Record) string {
	if r.Protocol == request.GRPC {
		return r.Method
	}
	return r.Method + " " + urlOf(r)
}

// cause tells what is wrong with a failure other than its body.
func cause(r *score.Result) string {
	if r.Err != nil {
		return mask.Text(r.Err.Error())
	}
	if len(r.Diffs) > 0 {
		return ""
	}
	text := "status " + r.StatusText()
	if r.Message != "" {
		text += fmt.Sprintf(" (%.200s)", mask.Text(r.Message))
	}
	if r.History.Usable() {
		text += ", was " + r.History.String()
	}
	return text
}

func (s *sum) merge(other *sum) {
	for v, n := range other.verdicts {
		s.verdicts[v] += n
	}
	s.traffic, s.scored, s.points = s.traffic+other.traffic, s.scored+other.scored, s.points+other.points
	s.before.merge(other.before)
	s.now.merge(other.now)
}

func (s *sum) stats() Stats {
	stats := Stats{Traffic: s.traffic, Verdicts: map[score.Verdict]int64{}, Before: s.before.summary(), Now: s.now.summary()}
	for v, n := range s.verdicts {
		if n > 0 {
			stats.Verdicts[score.Verdict(v)] = n
			stats.Sent += n
		}
	}
	if s.scored > 0 {
		stats.Score = new(s.points / float64(s.scored))
	}
	return stats
}
