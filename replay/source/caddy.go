package source

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/scrub/scrub/replay/request"
)

// caddyRedacted is what Caddy logs in place of a secret.
const caddyRedacted = "REDACTED"

// caddy parses a line of Caddy's JSON log, in which access lines are mixed with others.
func (p *parser) caddy(line string) *request.Reason {
	if line[0] != '{' || !gjson.Valid(line) {
		return malformed
	}
	var level, ts, logger, req, status, duration gjson.Result
	for key, value := range gjson.Parse(line).ForEach {
		switch key.Str {
		case "level":
			level = value
		case "ts":
			ts = value
		case "logger":
			logger = value
		case "request":
			req = value
		case "status":
			status = value
		case "duration":
			duration = value
		}
	}
	if !strings.HasPrefix(logger.Str, "http.log.access") {
		if level.Exists() && ts.Exists() {
			return notRequest
		}
		return malformed
	}
	logged, ok := p.clock.parse(ts.Str)
	if !ok {
		logged, ok = epoch(ts.String()) // a number in plain decimal, however it was written
	}
	code, answered := statusCode(status.String())
	if !ok || !req.IsObject() || !answered && status.Exists() {
		return malformed
	}
	r := &p.record
	r.Answer.Latency = caddyDuration(duration)
	r.Time = logged.Add(-r.Answer.Latency)
	if answered {
		r.Answer.Status, r.Answer.By = answer(code, true)
	}
	return p.caddyRequest(req)
}

func (p *parser) caddyRequest(req gjson.Result) *request.Reason {
	var method, host, uri string
	var headers gjson.Result
	scheme := "http"
	for key, value := range req.ForEach {
		switch key.Str {
		case "method":
			method = value.Str
		case "host":
			host = value.Str
		case "uri":
			uri = value.Str
		case "headers":
			headers = value
		case "tls":
			scheme = "https"
		}
	}
	if why := p.request(method, uri); why != nil {
		return why
	}
	r := &p.record
	r.Scheme, r.Host = scheme, request.CanonicalHost(scheme, host)
	if r.HeadersRecorded = headers.IsObject(); r.HeadersRecorded {
		r.Headers = make([]request.Header, 0, 16)
		for name, values := range headers.ForEach {
			addCaddyHeader(r, name.Str, values)
		}
	}
	_, forwarded := r.Header("X-Forwarded-Proto")
	r.ForwardedProto = !forwarded
	for param := range strings.SplitSeq(r.Query(), "&") {
		if name, value := cutByte(param, '='); value == caddyRedacted {
			r.Redacted = append(r.Redacted, request.Redaction{Part: request.InQuery, Name: name})
		}
	}
	return nil
}

// addCaddyHeader adds a header's values. Older versions log a secret as an empty list.
func addCaddyHeader(r *request.Record, name string, values gjson.Result) {
	kept := false
	for _, value := range values.ForEach {
		if value.Str != caddyRedacted {
			addHeader(r, name, value.Str)
			kept = true
		}
	}
	if !kept {
		r.Redacted = append(r.Redacted, request.Redaction{Part: request.InHeader, Name: name})
	}
}

// caddyDuration parses seconds, nanoseconds or text. A small whole number could
// be seconds or milliseconds, and is taken as not recorded.
func caddyDuration(d gjson.Result) time.Duration {
	var out time.Duration
	switch {
	case d.Type == gjson.String:
		out, _ = time.ParseDuration(d.Str)
	case strings.ContainsAny(d.Raw, ".eE"):
		out = time.Duration(min(d.Num, 1e9) * float64(time.Second))
	case d.Num >= 1e4:
		out = time.Duration(min(d.Num, 1e18))
	}
	return max(out, 0)
}
