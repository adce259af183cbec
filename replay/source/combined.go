package source

import (
	"net/netip"
	"strings"

	"github.com/scrub/scrub/replay/request"
)

// nginxClosed is what nginx logs when it is told to hang up without answering.
const nginxClosed = 444

// combined parses the common and combined formats of nginx and Apache:
//
//	[vhost] client ident user [time] "request" status bytes ["referer" "agent"] ...
//
// The client may be a list of addresses, and the user may hold spaces.
func (p *parser) combined(line string) *request.Reason {
	// Nearly every line starts with one client and no user, and so has no virtual host.
	const anonymous, stampSize = "- - [", len("02/Jan/2006:15:04:05 -0700")
	front, rest := cutByte(line, ' ')
	var stamp string
	usual := len(rest) > len(anonymous)+stampSize+len(`] "`) &&
		rest[:len(anonymous)] == anonymous && rest[len(anonymous)+stampSize:][:len(`] "`)] == `] "`
	if usual {
		stamp, rest = rest[len(anonymous):][:stampSize], rest[len(anonymous)+stampSize+len("] "):]
	} else {
		front, stamp, rest = cutTime(line)
	}
	r := &p.record
	var ok bool
	if r.Time, ok = p.clock.parse(stamp); !ok || front == "" {
		return malformed
	}
	s := scanner{rest: rest}
	text, closed := s.quoted()
	status, ok := statusCode(s.word())
	if !closed || !ok {
		return malformed
	}
	if why := p.requestLine(p.unescape(text, apacheEscapes)); why != nil {
		return why
	}
	r.Answer.Status, r.Answer.By = answer(status, status != nginxClosed)
	if !usual && r.Host == "" {
		r.Scheme, r.Host = p.virtualHost(front)
	}
	s.skip(1)
	if _, closed := s.quoted(); closed {
		agent, _ := s.quoted()
		r.UserAgent = p.unescape(optional(agent), apacheEscapes)
	}
	return nil
}

// cutTime splits a line around the bracketed field that comes before a quote.
func cutTime(line string) (front, stamp, rest string) {
	for open := 0; ; open++ {
		n := strings.IndexByte(line[open:], '[')
		if n < 0 {
			return "", "", ""
		}
		open += n
		// No timestamp is longer, and the bound keeps a line of brackets linear.
		near := line[open+1 : min(open+48, len(line))]
		if end := strings.IndexByte(near, ']'); end > 0 && near[0]-'0' <= 9 && strings.HasPrefix(near[end:], `] "`) {
			return line[:open], near[:end], line[open+end+3:]
		}
	}
}

// virtualHost returns the site that leads the fields before the time, if one does.
func (p *parser) virtualHost(front string) (scheme, host string) {
	s := scanner{rest: front}
	field, client := s.word(), s.word()
	if client == "-" || s.word() == "" || s.word() == "" {
		return "", ""
	}
	if v := &p.vhost; field != v.field {
		v.field = strings.Clone(field)
		v.scheme, v.host = parseVirtualHost(v.field)
	}
	// With more fields than four, the second must show that it is the client.
	if p.vhost.host == "" || s.rest != "" && !isAddress(strings.Trim(client, `",`)) {
		return "", ""
	}
	return p.vhost.scheme, p.vhost.host
}

func parseVirtualHost(field string) (scheme, host string) {
	if len(field) < 2 || field == "unknown" || strings.ContainsAny(field, `",/`) || isAddress(field) {
		return "", ""
	}
	switch {
	case strings.HasSuffix(field, ":443"):
		scheme = "https"
	case strings.HasSuffix(field, ":80"):
		scheme = "http"
	}
	return scheme, request.CanonicalHost(scheme, field)
}

func isAddress(s string) bool {
	_, err := netip.ParseAddr(strings.Trim(s, "[]"))
	return err == nil
}
