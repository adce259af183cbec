package send

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/scrub/scrub/replay/request"
)

// perHop are the headers that describe one connection or one message's framing.
var perHop = []string{
	"connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer",
	"transfer-encoding", "upgrade", "http2-settings", "expect", "content-length", "host",
}

// perCall is the metadata that a gRPC transport sets for itself.
var perCall = []string{"content-type", "grpc-timeout", "grpc-encoding", "grpc-accept-encoding", "grpc-message-type", "grpc-previous-rpc-attempts"}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return len(n) == len(name) && strings.EqualFold(n, name) })
}

// ParseHeader reads "Name: value". The value of a name that ends in "-bin" is
// given in base64, as it is to grpcurl. Errors do not repeat the value.
func ParseHeader(text string) (request.Header, error) {
	name, value, ok := strings.Cut(text, ":")
	h := request.Header{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)}
	switch {
	case !ok || !httpguts.ValidHeaderFieldName(h.Name):
		return h, errors.New("want 'Name: value'")
	case !httpguts.ValidHeaderFieldValue(h.Value):
		return h, fmt.Errorf("the value of %s has a control character", h.Name)
	case listed(perHop, h.Name) && !strings.EqualFold(h.Name, "host") && h.Value != "":
		return h, fmt.Errorf("%s belongs to the connection, and cannot be set", h.Name)
	case IsBinary(h.Name):
		if _, err := decodeBinary(h.Value); err != nil {
			return h, fmt.Errorf("the value of %s must be in base64", h.Name)
		}
	}
	return h, nil
}

// IsBinary reports whether gRPC metadata of this name holds bytes.
func IsBinary(name string) bool {
	return len(name) > 4 && strings.EqualFold(name[len(name)-4:], "-bin")
}

func decodeBinary(value string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
}

// HostOf returns the Host header or the authority that r is sent with.
func (c *Config) HostOf(r *request.Record) string {
	if host, _ := request.Lookup(c.Headers, "host"); host != "" {
		return host
	}
	if c.KeepHost && httpguts.ValidHostHeader(r.Host) {
		return cmp.Or(r.Host, c.Target.Authority)
	}
	return c.Target.Authority
}

// HeadersOf returns the headers or metadata that r is sent with, apart from the
// host and the framing. Binary metadata comes as raw bytes.
func (c *Config) HeadersOf(r *request.Record) iter.Seq[request.Header] {
	return func(yield func(request.Header) bool) { c.eachHeader(r, yield) }
}

func (c *Config) eachHeader(r *request.Record, yield func(request.Header) bool) {
	grpc := r.Protocol == request.GRPC
	connection, _ := r.Header("connection")
	recorded := func(h request.Header) bool {
		_, replaced := request.Lookup(c.Headers, h.Name)
		if replaced || !sendable(h.Name, grpc) ||
			connection != "" && httpguts.HeaderValuesContainsToken([]string{connection}, h.Name) {
			return true
		}
		if binary := grpc && IsBinary(h.Name); !binary && !httpguts.ValidHeaderFieldValue(h.Value) {
			h.Value = withoutControls(h.Value)
		}
		return yield(h)
	}
	for _, h := range r.Headers {
		if !recorded(h) {
			return
		}
	}
	// A log keeps these two beside the headers, or in place of them.
	implied := func(name, value string, known bool) bool {
		if !known {
			return true
		}
		_, present := r.Header(name)
		return present || recorded(request.Header{Name: name, Value: value})
	}
	if !implied("User-Agent", r.UserAgent, r.UserAgent != "") || !implied("X-Forwarded-Proto", r.Scheme, r.ForwardedProto) {
		return
	}
	for _, h := range c.Headers {
		if grpc && IsBinary(h.Name) {
			raw, _ := decodeBinary(h.Value) // ParseHeader has checked it
			h.Value = string(raw)
		}
		if h.Value != "" && sendable(h.Name, grpc) && !yield(h) {
			return
		}
	}
}

func sendable(name string, grpc bool) bool {
	return httpguts.ValidHeaderFieldName(name) && !listed(perHop, name) && (!grpc || !listed(perCall, name))
}

// withoutControls turns the bytes that would end a header into spaces.
func withoutControls(value string) string {
	b := []byte(value)
	for i, c := range b {
		if c < ' ' && c != '\t' || c == 0x7f {
			b[i] = ' '
		}
	}
	return strings.TrimSpace(string(b))
}

// AppendTarget appends a recorded target as it goes in a request line. Only
// spaces and control bytes, which would end the line, are escaped. A target
// that names a host loses it, since servers prefer it to the Host header.
func AppendTarget(b []byte, target string) []byte {
	if !strings.HasPrefix(target, "/") && target != "*" {
		if target = request.OriginForm(target); !strings.HasPrefix(target, "/") {
			b = append(b, '/')
		}
	}
	copied := 0
	for i := range len(target) {
		if c := target[i]; c <= ' ' || c == 0x7f {
			b = fmt.Appendf(append(b, target[copied:i]...), "%%%02X", c)
			copied = i + 1
		}
	}
	return append(b, target[copied:]...)
}
