// Package report sums up the results of a replay by endpoint, and writes them
// for people and for programs: as text, JSON, CSV, JUnit and one HTML page.
//
// Everything that it writes has its secrets masked, and keeps text that came
// from a request or an answer as text.
package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
)

// Report is the outcome of a replay. As JSON it is the summary.
type Report struct {
	Target   string `json:"target,omitempty"`
	Baseline string `json:"baseline,omitempty"`

	// Read is Used plus all of Skipped.
	Read    int64            `json:"read"`
	Used    int64            `json:"used"`
	Skipped map[string]int64 `json:"skipped"`
	// Tally has the same counts, with what to tell a person about them.
	Tally    request.Tally `json:"-"`
	Distinct int           `json:"distinct"`
	// Planned is the number of requests to send: Distinct, or Used if they follow
	// the recorded schedule. It is more than Sent if the run was cut short.
	Planned int `json:"planned"`
	Stats

	// Failure says why the run fails its check. It is empty if it passes.
	Failure string `json:"failure,omitempty"`
	// Incomplete lists the ways in which less was checked than was asked.
	Incomplete []string `json:"incomplete,omitempty"`

	Started time.Time `json:"started,omitzero"`
	// Seconds is how long sending took.
	Seconds float64 `json:"seconds"`
	// LagMillis is the furthest that a request fell behind the recorded schedule.
	LagMillis *float64 `json:"max_lag_ms,omitempty"`
	// Endpoints is worst first.
	Endpoints []*Endpoint `json:"endpoints"`
}

// Stats sums up a set of results.
type Stats struct {
	Sent int64 `json:"sent"`
	// Traffic is the number of records that the requests sent stand for.
	Traffic  int64                   `json:"traffic"`
	Verdicts map[score.Verdict]int64 `json:"verdicts"`
	// Score is the mean score, weighted by traffic, or nil if nothing was scored.
	Score *float64 `json:"score"`
	// Before is the baseline's latency, or else the recorded one. Either is nil if unknown.
	Before *Latency `json:"latency_before,omitempty"`
	Now    *Latency `json:"latency_now,omitempty"`
}

// Failed returns the number of results with a verdict that fails.
func (s *Stats) Failed() (n int64) {
	for verdict, count := range s.Verdicts {
		if verdict.Fails() {
			n += count
		}
	}
	return n
}

// Worst returns the worst verdict. Unscored is the worst only if it is alone.
func (s *Stats) Worst() score.Verdict {
	for v := range score.Verdicts {
		if s.Verdicts[v] > 0 && v != score.Unscored {
			return v
		}
	}
	return score.Unscored
}

// Endpoint is the results of one gRPC method or HTTP route.
type Endpoint struct {
	Name    string        `json:"endpoint"`
	Verdict score.Verdict `json:"verdict"`
	Stats
	// Problems is most traffic first. OtherFailures counts the failures that there
	// was no room to tell apart.
	Problems      []*Problem     `json:"problems,omitempty"`
	OtherFailures int64          `json:"other_failures,omitempty"`
	Ignored       []diff.Ignored `json:"ignored,omitempty"`
}

// Problem is the failures of an endpoint that look alike.
type Problem struct {
	Verdict  score.Verdict `json:"verdict"`
	Requests int64         `json:"requests"`
	Traffic  int64         `json:"traffic"`
	// Examples are the first few in the order of sending. There is at least one.
	Examples []Example `json:"examples"`
}

// Example is one failure.
type Example struct {
	// Request is the verb and the URL, or the gRPC method.
	Request string `json:"request"`
	// Cause is the error or the change of status. It is empty if only the body differs.
	Cause string       `json:"cause,omitempty"`
	Diffs []diff.Field `json:"diffs,omitempty"`
	// Reproduce is a curl or grpcurl command.
	Reproduce string `json:"reproduce"`
}

// check returns why the run fails, or "". With no least score, any failing verdict fails it.
func (r *Report) check(minScore *float64) string {
	if minScore == nil {
		if failed := r.Failed(); failed > 0 {
			return fmt.Sprintf("%s of %s failed", humanize.Comma(failed), count(r.Sent, "request"))
		}
		return ""
	}
	if r.Score != nil && *r.Score < *minScore {
		return fmt.Sprintf("the score, %s, is below %g", scoreText(r.Score), *minScore)
	}
	for _, e := range r.Endpoints {
		if e.Failed() == e.Sent {
			return "every request to " + e.Name + " failed"
		}
	}
	return ""
}
