// Package choose decides which records a replay may send. With no
// configuration it picks only reads that lost nothing to redaction.
package choose

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/replay/request"
)

// Config holds the conditions that a record must all meet. An empty field sets none.
type Config struct {
	// From and To bound the time of arrival. To is exclusive.
	From, To time.Time
	// Hosts are names or globs. One with no port matches any port.
	Hosts []string
	// Services and Captures are the service names and capture ids to keep. A
	// capture of the calls that a service made is used only if it is named.
	Services, Captures []string
	// Methods are HTTP verbs, gRPC names or globs, and replace the default of
	// reads only. A glob that leaves the whole method name open picks only reads.
	Methods []string
	// AllowWrites lifts the restriction to reads.
	AllowWrites bool
	// Where is a SQL condition on method, host, path, query, status and user_agent.
	Where string
	// SuppliedHeaders names the headers that the sender sets or removes, and
	// that a record can therefore do without.
	SuppliedHeaders []string
}

// Reasons for which a record is not chosen.
var (
	OutOfRange   = request.Reason{Name: "out_of_range", Text: "outside the time range", Flag: "a wider --from and --to"}
	OtherHost    = request.Reason{Name: "other_host", Text: "for other hosts", Flag: "another --host"}
	NoHost       = request.Reason{Name: "no_host", Text: "with no host recorded", Flag: "a run without --host"}
	OtherService = request.Reason{Name: "other_service", Text: "of other services", Flag: "another --service"}
	OtherCapture = request.Reason{Name: "other_capture", Text: "of other captures", Flag: "another --capture"}
	OtherMethod  = request.Reason{Name: "other_method", Text: "with other methods", Flag: "another --method"}
	NotWhere     = request.Reason{Name: "where", Text: "that do not meet --where", Flag: "another --where"}
	Write        = request.Reason{Name: "write", Text: "that may write", Flag: "--allow-writes or --method"}
	Undescribed  = request.Reason{Name: "no_descriptor", Text: "with no descriptor to show that they are reads", Flag: "--method, or a --target that serves gRPC reflection"}
	Override     = request.Reason{Name: "method_override", Text: "with a method-override header", Flag: "--allow-writes"}
	// Outgoing is given with a Flag that names the record's capture.
	Outgoing = request.Reason{Name: "outgoing", Text: "of calls that the service made to others"}
	// RedactedHeader is given with a Flag that names the record's missing headers.
	RedactedHeader = request.Reason{Name: "redacted_header", Text: "that lost a header to redaction"}
	RedactedValue  = request.Reason{Name: "redacted", Text: "whose URL or body was redacted, or not captured whole"}
)

const maxHosts = 1 << 12

// Chooser applies a [Config]. It is for one goroutine.
type Chooser struct {
	config  Config
	hosts   []string
	methods []methodPattern
	where   *condition

	// wanted is the verdict on each host met, up to a bound: logs repeat a few.
	wanted map[string]bool
}

// New checks config and returns a chooser for it.
func New(config Config) (*Chooser, error) {
	c := &Chooser{config: config, wanted: make(map[string]bool)}
	if !config.From.IsZero() && !config.To.IsZero() && !config.From.Before(config.To) {
		return nil, fmt.Errorf("the time range is empty: --from %s is not before --to %s",
			config.From.Format(time.RFC3339), config.To.Format(time.RFC3339))
	}
	for _, host := range config.Hosts {
		if host == "" || strings.Contains(host, "/") {
			return nil, fmt.Errorf("--host %q: want a name such as www.example.com or *.example.com", host)
		}
		c.hosts = append(c.hosts, request.CanonicalHost("", host))
	}
	for _, text := range config.Methods {
		pattern, err := parseMethodPattern(text)
		if err != nil {
			return nil, fmt.Errorf("--method %q: %w", text, err)
		}
		c.methods = append(c.methods, pattern)
	}
	if config.Where != "" {
		var err error
		if c.where, err = newCondition(config.Where); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	return c, nil
}

// Reject returns why r is not chosen, or nil if it is. What the user asked to
// leave out is checked before what is unsafe, so a flag that a reason suggests
// concerns only records that the user wants.
func (c *Chooser) Reject(r *request.Record) *request.Reason {
	config := &c.config
	switch {
	case !config.From.IsZero() && r.Time.Before(config.From), !config.To.IsZero() && !r.Time.Before(config.To):
		return &OutOfRange
	case len(c.hosts) > 0 && r.Host == "":
		return &NoHost
	case len(c.hosts) > 0 && !c.wantsHost(r.Host):
		return &OtherHost
	case len(config.Services) > 0 && !slices.Contains(config.Services, r.Service):
		return &OtherService
	case len(config.Captures) > 0 && !slices.Contains(config.Captures, r.CaptureID):
		return &OtherCapture
	case r.Outgoing && len(config.Captures) == 0:
		why := Outgoing
		why.Flag = "--capture " + r.CaptureID
		return &why
	}
	if c.where != nil {
		if why := c.where.reject(r); why != nil {
			return why
		}
	}
	if why := c.rejectMethod(r); why != nil {
		return why
	}
	if len(r.Redacted) > 0 {
		return c.rejectRedacted(r)
	}
	return nil
}

func (c *Chooser) wantsHost(host string) bool {
	if wanted, met := c.wanted[host]; met {
		return wanted
	}
	name := host
	if strings.Contains(host, ":") {
		if h, _, err := net.SplitHostPort(host); err == nil {
			name = h
		}
	}
	name = bareHost(name)
	wanted := slices.ContainsFunc(c.hosts, func(want string) bool {
		if want == host || bareHost(want) == name {
			return true
		}
		return strings.Contains(want, "*") && (matches(want, name) || matches(want, host))
	})
	if len(c.wanted) < maxHosts {
		c.wanted[strings.Clone(host)] = wanted
	}
	return wanted
}

// bareHost drops an IPv6 address's brackets and a name's final dot.
func bareHost(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(name, "["), "]"), ".")
}

func matches(glob, name string) bool {
	ok, _ := path.Match(glob, name) // a bad pattern matches nothing
	return ok
}

func (c *Chooser) rejectRedacted(r *request.Record) *request.Reason {
	var flags []string
	for _, lost := range r.Redacted {
		if lost.Part != request.InHeader {
			return &RedactedValue
		}
		supplied := slices.ContainsFunc(c.config.SuppliedHeaders, func(name string) bool {
			return strings.EqualFold(name, lost.Name)
		})
		if !supplied {
			flags = append(flags, "--header '"+lost.Name+": VALUE'")
		}
	}
	if flags == nil {
		return nil
	}
	slices.Sort(flags)
	why := RedactedHeader
	why.Flag = strings.Join(slices.Compact(flags), " ")
	return &why
}
