package score

import (
	"time"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/diff"
)

// Result is one request of a replay, with what came of it.
type Result struct {
	collapse.Group
	Endpoint *Endpoint
	// History is what the status is judged by: the recorded answers, or if none
	// is usable, the baseline's.
	History History

	// Err says why there was no answer. If it is nil, Status is the answer's.
	Err    error
	Status int
	// Message is the text of a gRPC status. It may hold anything.
	Message string
	// Diffs are the ways in which the body differs from the known one.
	Diffs []diff.Field
	// Compared says that there was a body to compare with.
	Compared bool
	// Uncompared says that a baseline should have given a body to compare with,
	// and that neither it nor the recordings did.
	Uncompared bool
	// Now is how long the answer took. Before is how long the baseline's took,
	// or with no baseline the recorded ones on average. Zero is unknown.
	Now, Before time.Duration

	Decision
}

// Settle sets the decision, by the noise that is known now.
func (r *Result) Settle() {
	if r.Err != nil {
		r.Decision = Decision{Verdict: Error}
		return
	}
	if len(r.Diffs) > 0 {
		r.Diffs = r.Endpoint.Noise.Filter(r.Diffs)
	}
	r.Decision = r.History.Decide(r.Status, len(r.Diffs) > 0)
}

// BodyLeftOut reports whether a success was judged by its status alone because a capture left its body out.
func (r *Result) BodyLeftOut() bool {
	own := &r.Request.Answer
	return r.Err == nil && !r.Compared && r.Request.Protocol.Success(r.Status) && own.Status == r.Status &&
		!own.BodyRecorded && len(own.Redacted) > 0
}

// StatusText returns the status received, or "" if there was no answer.
func (r *Result) StatusText() string {
	if r.Err != nil {
		return ""
	}
	return r.Request.Protocol.StatusText(r.Status)
}
