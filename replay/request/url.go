package request

import (
	"slices"
	"strings"
)

// Path returns the HTTP target up to its query, or the gRPC method.
func (r *Record) Path() string {
	if r.Protocol == GRPC {
		return r.Method
	}
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// Query returns what follows the first "?" of the target, not decoded.
func (r *Record) Query() string {
	_, query, _ := strings.Cut(r.Target, "?")
	return query
}

// URL returns the path and the query sorted by name, or the gRPC method. It
// is the same for all requests that collapse together.
func (r *Record) URL() string {
	if r.Protocol == GRPC {
		return r.Method
	}
	if !strings.Contains(r.Target, "?") {
		return r.Target
	}
	if sorted := AppendSorted(make([]byte, 0, 256), r.Target); string(sorted) != r.Target {
		return string(sorted)
	}
	return r.Target
}

// AppendSorted appends target with its parameters sorted by name. Repeats of a
// name keep their order, nothing is decoded, and a "?" with no query is dropped.
func AppendSorted(dst []byte, target string) []byte {
	mark := strings.IndexByte(target, '?')
	if mark < 0 {
		return append(dst, target...)
	}
	query := target[mark+1:]
	if query == "" {
		return append(dst, target[:mark]...)
	}
	type param struct{ name, text string }
	params := make([]param, 0, 16)
	sorted := true
	for more := true; more; {
		var p param
		p.text, query, more = strings.Cut(query, "&")
		p.name, _, _ = strings.Cut(p.text, "=")
		sorted = sorted && (len(params) == 0 || params[len(params)-1].name <= p.name)
		params = append(params, p)
	}
	if sorted {
		return append(dst, target...)
	}
	slices.SortStableFunc(params, func(a, b param) int { return strings.Compare(a.name, b.name) })
	dst = append(dst, target[:mark+1]...)
	for _, p := range params {
		dst = append(append(dst, p.text...), '&')
	}
	return dst[:len(dst)-1]
}

// CanonicalHost returns host in lower case, without the scheme's default port.
// If the scheme is unknown, both 80 and 443 are dropped.
func CanonicalHost(scheme, host string) string {
	if scheme != "https" {
		host = strings.TrimSuffix(host, ":80")
	}
	if scheme != "http" {
		host = strings.TrimSuffix(host, ":443")
	}
	return strings.ToLower(host)
}

// OriginForm returns a target without the scheme and host, if any, that it starts with.
func OriginForm(target string) string {
	scheme, rest, ok := strings.Cut(target, "://")
	if !ok || strings.ContainsAny(scheme, "/?") {
		return target
	}
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		return rest[i:]
	}
	return "/"
}
