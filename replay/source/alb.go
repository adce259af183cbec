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
	s := scanner{line}
	switch s.word() {
	case "http", "https", "h2", "h3", "grpcs", "ws", "wss":
	case "tls":
		return networkBalancer(s)
	default:
		return malformed
	}
	responded, ok := p.clock.parse(s.word())
	if !ok {
		return malformed
	}
	times, why := p.balancerFields(&s, hexEscapes)
	if why != nil {
		return why
	}
	s.skip(3)
	for range 3 {
		s.field()
	}
	s.skip(1)
	if p.record.Time, ok = p.clock.parse(s.word()); !ok {
		p.record.Time = responded.Add(-total(times))
	}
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
