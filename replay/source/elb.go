package source

import (
	"time"

	"github.com/scrub/scrub/replay/request"
)

// elb parses a line of a Classic Load Balancer's log:
//
//	time name client backend t1 t2 t3 status backend_status in out "request" "agent" cipher protocol
//
// Old lines stop after the request.
func (p *parser) elb(line string) *request.Reason {
	s := scanner{rest: line}
	var ok bool
	if p.record.Time, ok = p.clock.parse(s.word()); !ok {
		return malformed
	}
	_, why := p.balancerFields(&s, quoteEscapes)
	return why
}

// balancerFields parses what both kinds of balancer log, from the name to the
// user agent. It returns the three durations as logged.
func (p *parser) balancerFields(s *scanner, escapes string) (times [3]string, why *request.Reason) {
	s.skip(3)
	times = [3]string{s.word(), s.word(), s.word()}
	sent, received := s.word(), s.word()
	s.skip(2)
	line, closed := s.quoted()
	status, answered := statusCode(sent)
	if !closed || !answered && sent != "-" {
		return times, malformed
	}
	if why := p.requestLine(p.unescape(line, escapes)); why != nil {
		return times, why
	}
	r := &p.record
	r.ForwardedProto = r.Scheme != ""
	agent, _ := s.quoted()
	r.UserAgent = p.unescape(optional(agent), escapes)
	if answered {
		r.Answer.Status, r.Answer.By = answer(status, sent == received)
		r.Answer.Latency = seconds(times[1])
	}
	return times, nil
}

func total(times [3]string) time.Duration {
	return seconds(times[0]) + seconds(times[1]) + seconds(times[2])
}
