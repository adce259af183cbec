package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// evidence is a finished run.
type evidence struct {
	*history
	ledger   ledger
	queries  []*scrubv1.Query
	archived map[tickID]int
}

// complain notes a breach.
type complain func(format string, args ...any)

const (
	exactness     = "3: an answer is exact or says what is missing"
	deduplication = "4: no batch is counted twice"
)

// checkers are by guarantee. Guarantee 9 is checked during the run, by awaitRecovery.
var checkers = map[string]func(*evidence, complain){
	"1: Scrub never hurts its host":       (*evidence).checkHostsUnharmed,
	"2: no query outlives its deadline":   (*evidence).checkDeadlines,
	exactness:                             (*evidence).checkExactness,
	deduplication:                         (*evidence).checkNoRepeats,
	"5: an acknowledged event survives":   (*evidence).checkArchive,
	"6: a secret does not leave its host": (*evidence).checkSecrecy,
}

// breaches runs every checker, and returns the complaints of those that have any.
func (e *evidence) breaches() map[string][]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := map[string][]string{}
	for name, check := range checkers {
		check(e, func(format string, args ...any) { found[name] = append(found[name], fmt.Sprintf(format, args...)) })
	}
	return found
}

// slack is how far a host's idea of a query's time may be from the truth: the delay on a link, and more
// if a clock was wrong or the machine was busy at about that time. Counts are given no slack.
func (e *evidence) slack(p period) time.Duration {
	near := p.widen(time.Minute)
	slack := 500*time.Millisecond + 2*maxLinkDelay
	if slices.ContainsFunc(e.skews, p.widen(2*clockSkew).overlaps) {
		slack += clockSkew
	}
	var worst int64
	for _, stall := range e.stalls {
		if stall.overlaps(near) {
			worst = max(worst, stall.to-stall.from)
		}
	}
	return slack + 4*time.Duration(worst)
}

func (e *evidence) checkHostsUnharmed(complain complain) {
	for host, entries := range e.ledger {
		for seq, tick := range entries {
			if tick.bytes > hostMaxBytes {
				complain("%s held %d bytes at tick %d", host, tick.bytes, seq)
			}
			call := period{tick.before, tick.after}
			if took := time.Duration(call.to - call.from); took > time.Second && took > e.slack(call) && !slices.ContainsFunc(e.freezes, call.overlaps) {
				complain("Log held up %s for %v", host, call)
			}
		}
	}
}

func (e *evidence) checkDeadlines(complain complain) {
	// A host that has been frozen needs a moment to notice the time.
	const moment = int(time.Second / tickEvery / 2)
	for _, l := range lanes {
		var lives []period
		for _, q := range e.queries {
			if laneOf(q) == l {
				lives = append(lives, life(q).widen(e.slack(life(q))))
			}
		}
		for host, entries := range e.ledger {
			overrun := 0
			for _, tick := range entries {
				if overrun++; !tick.readBy(l) || slices.ContainsFunc(lives, period{tick.before, tick.after + 1}.overlaps) {
					overrun = 0
				}
				if overrun == moment {
					complain("%s was still reading %s at %s, when no query was running", host, l.stream, clockTime(tick.before))
				}
			}
		}
	}
}

// checkNoRepeats holds for every answer, complete or not.
func (e *evidence) checkNoRepeats(complain complain) {
	for _, r := range e.results {
		for _, a := range r.answers {
			for host, t := range a.tallies {
				if t.n > t.hi-t.lo+1 || t.n == t.hi-t.lo+1 && t.worth != worthOf(t.lo, t.hi) {
					complain("query %s, %v: %s has %+v, which no set of distinct ticks gives", r.query.GetId(), a.period, host, t)
				}
			}
		}
		// A reader may be sent again the rows that Redis lost after sending them. What is stored has them once.
		if strings.Contains(fmt.Sprint(r.end.GetCompleteness().GetReasons()), "Redis") {
			continue
		}
		seen := map[string]bool{}
		for _, row := range r.rows {
			name := fmt.Sprint(row.GetValues()["host"].GetString_(), " ", row.GetValues()["seq"].GetInt())
			if seen[name] {
				complain("query %s has the row %s twice", r.query.GetId(), name)
			}
			seen[name] = true
		}
	}
}

func worthOf(lo, hi int64) (sum int64) {
	for seq := lo; seq <= hi; seq++ {
		sum += worth(seq)
	}
	return sum
}

func (e *evidence) checkSecrecy(complain complain) {
	if e.heardSecret.Load() {
		complain("a host sent the password to a server")
	}
}
