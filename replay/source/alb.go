package source

import (
	"strings"

	"github.com/scrub/scrub/replay/request"
)

// alb parses a line of an Application Load Balancer's log. It is a type, a
// Classic line whose time is that of the response, and then:
//
//	target_group "trace" "sni" "certificate" priority arrival ...
func (p *parser) alb(line string) *request.Reason {
	s := scanner{rest: line}
	switch s.word() {
	case "http", "https", "h2", "h3", "grpcs", "ws", "wss":
	case "tls":
		return networkBalancer(s)
	default:
		return malformed
	}
	responded := s.word()
	times, why := p.balancerFields(&s, hexEscapes)
	if why != nil {
		return why
	}
	s.rest = s.rest[max(strings.IndexByte(s.rest, '"'), 0):]
	s.quoted()
	s.quoted()
	s.quoted()
	s.word()
	var ok bool
	if p.record.Time, ok = p.clock.parse(s.word()); ok {
		return nil
	}
	if p.record.Time, ok = p.clock.parse(responded); !ok {
		return malformed
	}
	p.record.Time = p.record.Time.Add(-total(times))
	return nil
}

// networkBalancer recognises a Network Load Balancer's line, which logs a connection.
func networkBalancer(s scanner) *request.Reason {
	s.skip(2)
	if strings.HasPrefix(s.word(), "net/") {
		return notRequest
	}
	return malformed
}
