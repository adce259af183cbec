// Package score judges each answer of a replay against what the same request
// got before: its status against the history of statuses, and its body against
// a known one. It does no I/O.
package score

import (
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/request"
)

// Verdict is the judgement on one answer.
type Verdict uint8

// The verdicts, worst first.
const (
	Regressed Verdict = iota // it used to succeed, and now fails
	Error                    // no answer, or a server error that no history excuses
	Changed                  // another status, or another body
	Mixed                    // a client error that was usual, beside successes
	Unscored                 // there is nothing to judge it by
	Fixed                    // it only ever failed, and now succeeds
	Pass

	// Verdicts is how many there are.
	Verdicts = Pass + 1
)

var verdictNames = [Verdicts]string{"regressed", "error", "changed", "mixed", "unscored", "fixed", "pass"}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText gives the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Fails reports whether v fails a run.
func (v Verdict) Fails() bool { return v <= Changed }

// usualPercent is the share of past answers that makes a status usual.
const usualPercent = 5

// History is the statuses that the application gave to one request.
type History struct {
	protocol request.Protocol
	// blind says that the request is sent without the headers that it had.
	blind bool
	// conditional says that it is sent with the headers for which it got a 304.
	conditional bool
	seen        []collapse.Seen
	total       int64
}

// HistoryOf returns the part of a group's history that a replay can be held to.
func HistoryOf(g *collapse.Group) History {
	h := History{protocol: g.Request.Protocol, blind: !g.Request.HeadersRecorded, seen: g.Seen}
	h.conditional = !h.blind && g.Request.Answer.Status == http.StatusNotModified
	for _, s := range g.Seen {
		if h.counts(s) {
			h.total += s.Count
		}
	}
	return h
}

// counts leaves out the answers that the application never gave, and protocol
// upgrades, which a replay does not ask for.
func (h *History) counts(s collapse.Seen) bool {
	return s.By == request.Application && (h.protocol == request.GRPC || s.Status >= http.StatusOK)
}

// Usable reports whether there is anything to judge by.
func (h *History) Usable() bool { return h.total > 0 }

// Add adds an answer to the request as it is sent, such as a baseline's.
func (h *History) Add(status int) {
	s := collapse.Seen{Status: status, By: request.Application, HeadersRecorded: !h.blind, Count: 1}
	if h.counts(s) {
		h.seen = append(h.seen[:len(h.seen):len(h.seen)], s)
		h.total++
	}
}

// String lists the statuses: "200", or "200 (3), 301 (1)".
func (h *History) String() string {
	var order []int
	counts := map[int]int64{}
	for _, s := range h.seen {
		if h.counts(s) {
			if counts[s.Status] == 0 {
				order = append(order, s.Status)
			}
			counts[s.Status] += s.Count
		}
	}
	if len(order) == 1 {
		return h.protocol.StatusText(order[0])
	}
	var parts []string
	for _, status := range order {
		parts = append(parts, fmt.Sprintf("%s (%d)", h.protocol.StatusText(status), counts[status]))
	}
	return strings.Join(parts, ", ")
}

// serverError stands for every status that is one.
const serverError = -1

// fold maps the statuses that count as one to the same number.
func (h *History) fold(status int, blind bool) int {
	if h.protocol == request.GRPC {
		switch codes.Code(status) {
		case codes.Unknown, codes.Internal, codes.Unavailable, codes.DeadlineExceeded, codes.DataLoss:
			return serverError
		}
		return status
	}
	switch {
	case status >= http.StatusInternalServerError:
		return serverError
	case blind && (status == http.StatusNotModified || status == http.StatusPartialContent):
		return http.StatusOK
	}
	return status
}

// Decision is a verdict with its numbers.
type Decision struct {
	Verdict Verdict
	// Match is the share of the history that had the status received.
	Match float64
	// Score is from 0 to 1. It means nothing if the verdict is Unscored.
	Score float64
}

// Decide judges an answer with the given status. bodyDiffers says that a body
// is known, and that the answer's does not agree with it.
func (h *History) Decide(status int, bodyDiffers bool) Decision {
	status = h.fold(status, h.blind)
	var same, successes, serverErrors int64
	for _, s := range h.seen {
		if !h.counts(s) {
			continue
		}
		past := h.fold(s.Status, !s.HeadersRecorded)
		if past == status {
			same += s.Count
		}
		if past == serverError {
			serverErrors += s.Count
		} else if h.protocol.Success(past) {
			successes += s.Count
		}
	}
	var (
		success     = h.protocol.Success(status)
		clientError = !success && status != serverError
		plainOK     = success && status < http.StatusMultipleChoices // 2xx, or gRPC's OK
		asked       = h.conditional && status == http.StatusNotModified
		usual       = same*100 >= h.total*usualPercent || (plainOK || asked) && same > 0
		match       = float64(same) / float64(max(h.total, 1))
	)
	switch {
	case h.total == 0 && status == serverError:
		return Decision{Error, 0, 0}
	case h.total == 0:
		return Decision{Unscored, 0, 0}
	case status == serverError && successes*100 >= h.total*usualPercent:
		return Decision{Regressed, match, 0}
	case clientError && usual && successes > 0:
		return Decision{Mixed, match, match}
	case usual && (!success || !bodyDiffers):
		return Decision{Pass, match, 1}
	case success && serverErrors == h.total:
		return Decision{Fixed, match, 1}
	case status == serverError, clientError && successes > 0:
		return Decision{Regressed, match, 0}
	}
	return Decision{Changed, match, 0}
}
