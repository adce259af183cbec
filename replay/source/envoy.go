package source

import (
	"time"

	"github.com/scrub/scrub/replay/request"
)

// envoy parses Envoy's default format:
//
//	[time] "request" status flags in out ms upstream_ms "forwarded_for" "agent" "id" "authority" "upstream"
//
// Istio's has more fields after the flags and at the end. Neither escapes anything.
func (p *parser) envoy(line string) *request.Reason {
	if line[0] != '[' {
		return malformed
	}
	front, stamp, rest := cutTime(line)
	r := &p.record
	var ok bool
	if r.Time, ok = p.clock.parse(stamp); !ok || front != "" {
		return malformed
	}
	s := scanner{rest: rest, literal: true}
	text, closed := s.quoted()
	status, ok := statusCode(s.word())
	if !closed || !ok {
		return malformed
	}
	if why := p.requestLine(text); why != nil {
		return why
	}
	flags := s.word()
	for isBytesIn := false; !isBytesIn && s.rest != ""; {
		_, isBytesIn = number(s.field())
	}
	s.skip(1)
	millis, _ := number(s.word())
	upstreamMillis := s.word()
	s.field()
	r.UserAgent = optional(s.field())
	s.field()
	if authority, closed := s.quoted(); closed && r.Host == "" {
		r.Host = request.CanonicalHost("", optional(authority))
	}
	upstream := s.field()
	local := upstreamMillis == "-" && (flags != "-" || upstream == "-")
	r.Answer.Status, r.Answer.By = answer(status, !local)
	r.Answer.Latency = time.Duration(min(millis, 1e12)) * time.Millisecond
	return nil
}
