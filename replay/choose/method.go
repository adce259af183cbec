package choose

import (
	"errors"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scrub/scrub/replay/request"
)

// overrideHeaders make many frameworks treat a request as another method.
var overrideHeaders = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}

// methodPattern is one --method.
type methodPattern struct {
	service string // empty if the pattern is a bare verb or method name
	name    string
	open    bool // name has no literal character, so the user named no method
}

var onlyWildcards = regexp.MustCompile(`^([*?]|\[(\\.|[^]\\])*\])*$`)

// parseMethodPattern accepts GET, Get*, shop.Cart/Get, /shop.Cart/*, Cart/Get
// and shop.Cart, which stands for the whole service.
func parseMethodPattern(text string) (methodPattern, error) {
	if _, err := path.Match(text, ""); err != nil {
		return methodPattern{}, err
	}
	var p methodPattern
	text = strings.TrimPrefix(text, "/")
	switch service, name, ok := strings.Cut(text, "/"); {
	case ok:
		p.service, p.name = service, name
	case strings.Contains(text, "."):
		p.service, p.name = text, "*"
	default:
		p.name = text
	}
	if p.name == "" || strings.ContainsAny(text, ", ") || strings.Contains(p.name, "/") {
		return p, errors.New("want one HTTP verb, gRPC name or glob, such as POST or 'shop.Cart/Get*'; repeat the flag for more")
	}
	p.open = onlyWildcards.MatchString(p.name)
	return p, nil
}

func (p methodPattern) matches(protocol request.Protocol, method string) bool {
	if protocol == request.HTTP {
		return p.service == "" && (strings.EqualFold(p.name, method) || matches(p.name, method))
	}
	service, name, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	short := service[strings.LastIndexByte(service, '.')+1:]
	return matches(p.name, name) && (p.service == "" || matches(p.service, service) || matches(p.service, short))
}

// match reports whether any pattern matches method, and whether one names it.
func (c *Chooser) match(protocol request.Protocol, method string) (matched, named bool) {
	for _, p := range c.methods {
		if p.matches(protocol, method) {
			matched, named = true, named || !p.open
		}
	}
	return matched || len(c.methods) == 0, named
}

func (c *Chooser) rejectMethod(r *request.Record) *request.Reason {
	if len(c.methods) == 0 && len(r.Headers) == 0 && r.Method == http.MethodGet {
		return nil // nearly every line of an access log
	}
	matched, named := c.match(r.Protocol, r.Method)
	switch {
	case !matched:
		return &OtherMethod
	case c.config.AllowWrites:
		return nil
	case !named && r.Protocol == request.GRPC && r.Descriptor == nil:
		return &Undescribed
	case !named && !isRead(r):
		return &Write
	case r.Protocol == request.HTTP && slices.ContainsFunc(r.Headers, c.overrides):
		return &Override
	}
	return nil
}

// overrides reports whether h turns its request into a method that the user did not name.
func (c *Chooser) overrides(h request.Header) bool {
	// CGI-style servers read "_" in a header's name as "-".
	name := strings.ReplaceAll(h.Name, "_", "-")
	if !slices.ContainsFunc(overrideHeaders, func(o string) bool { return strings.EqualFold(o, name) }) {
		return false
	}
	_, named := c.match(request.HTTP, h.Value)
	return !named
}

func isRead(r *request.Record) bool {
	if r.Protocol == request.HTTP {
		return r.Method == http.MethodGet || r.Method == http.MethodHead
	}
	options, _ := r.Descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}
