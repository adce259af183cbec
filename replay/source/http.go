package source

import (
	"net/http"
	"strings"

	"github.com/scrub/scrub/replay/request"
)

// tunnel is the reason for a CONNECT, which asks for a connection, not a resource.
var tunnel = &request.Reason{Name: "tunnel", Text: "that open a tunnel (CONNECT)"}

// requestLine fills the record from "GET /path HTTP/1.1". The target may hold spaces.
func (p *parser) requestLine(line string) *request.Reason {
	s := scanner{rest: line}
	method := s.word()
	target := s.rest
	if n := len(target) - len(" HTTP/1.1"); n >= 0 && target[n:n+len(" HTTP/")] == " HTTP/" {
		target = target[:n]
	} else if n := strings.LastIndexByte(target, ' '); n >= 0 {
		// Only HTTP/0.9 names no protocol, and its targets hold no spaces.
		if !strings.HasPrefix(target[n:], " HTTP/") {
			return notRequest
		}
		target = target[:n]
	}
	return p.request(method, target)
}

// request fills the record from a method and a target, which may be a whole URL.
// It does not use net/url, which refuses or rewrites targets that servers accept.
func (p *parser) request(method, target string) *request.Reason {
	r := &p.record
	if method != http.MethodGet && !isMethod(method) {
		return notRequest
	}
	r.Method, r.Target = method, target
	switch {
	case method == http.MethodConnect:
		return tunnel
	case target != "" && target[0] == '/', target == "*" && method == http.MethodOptions:
		return nil
	case target != "" && (target[0] == ' ' || target[len(target)-1] == ' '):
		return p.request(method, strings.Trim(target, " "))
	}
	if n := len(p.site.prefix); n == 0 || len(target) <= n || target[n] != '/' || target[:n] != p.site.prefix {
		if !p.setSite(target) {
			return notRequest
		}
	}
	r.Scheme, r.Host, r.Target = p.site.scheme, p.site.host, target[len(p.site.prefix):]
	if !strings.HasPrefix(r.Target, "/") {
		r.Target = "/" + r.Target
	}
	return nil
}

// site is the scheme and host that a URL starts with.
type site struct{ prefix, scheme, host string }

const maxSites = 1 << 12

// setSite makes url's site the current one, and reports whether it has one.
func (p *parser) setSite(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	authority, _ := cutByte(rest, '/')
	authority, _ = cutByte(authority, '?')
	prefix := url[:len(url)-len(rest)+len(authority)]
	var known bool
	if p.site, known = p.sites[prefix]; known {
		return true
	}
	prefix = strings.Clone(prefix)
	scheme, authority, _ := strings.Cut(prefix, "://")
	// A balancer writes "http://host:80-" when there was no path to log.
	if scheme = httpScheme(scheme); scheme == "" || rest == "" || strings.HasSuffix(authority, "-") {
		return false
	}
	p.site = site{prefix, scheme, request.CanonicalHost(scheme, authority[strings.LastIndexByte(authority, '@')+1:])}
	if p.sites == nil || len(p.sites) == maxSites {
		p.sites = make(map[string]site)
	}
	p.sites[prefix] = p.site
	return true
}

// httpScheme returns "http" or "https" for the names that logs give them, or else "".
func httpScheme(name string) string {
	switch strings.ToLower(name) {
	case "http", "ws":
		return "http"
	case "https", "wss", "grpcs":
		return "https"
	}
	return ""
}

func isMethod(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c|0x20)-'a' >= 26 && (i == 0 || c != '-' && c != '_') {
			return false
		}
	}
	return s != ""
}

// answer records a status. Zero and 499 are what servers log when no answer was
// sent. A 101 is no history either: it answered an Upgrade, which is not replayed.
func answer(status int, byApplication bool) (int, request.Answerer) {
	if !byApplication || status < http.StatusOK || status == 499 {
		return status, request.Other
	}
	return status, request.Application
}

// addHeader adds a recorded request header to r, in whichever field holds it.
func addHeader(r *request.Record, name, value string) {
	switch {
	case strings.EqualFold(name, "Host"), name == ":authority":
		r.Host = request.CanonicalHost(r.Scheme, value)
	case name == "" || name[0] == ':':
	case strings.EqualFold(name, "User-Agent"):
		r.UserAgent = value
		fallthrough
	default:
		r.Headers = append(r.Headers, request.Header{Name: name, Value: value})
	}
}

// hasBody reports whether an answer can have a body.
func hasBody(method string, status int) bool {
	return method != http.MethodHead && status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}
