package redact

import (
	"net/url"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// Target cuts the secret parameters out of an HTTP request's target, and any user and password. It
// lists parameters by their decoded names.
func (r *Redactor) Target(target string, omitted *Omissions) (kept string, failure Reason) {
	if !strings.ContainsAny(target, "?;@") {
		return target, Kept
	}
	s := r.begin(*omitted)
	omit := func(name string) {
		if !s.omitted.Add(name, Secret) {
			s.fail(TooLarge)
		}
	}
	path, query, hasQuery := strings.Cut(target, "?")
	if scheme, rest, absolute := strings.Cut(path, "://"); absolute && !strings.HasPrefix(path, "/") {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			path = scheme + "://" + rest[at+1:]
			omit("userinfo")
		}
	}
	kept = s.cutFromPath(path, omit)
	if left := s.cutParameters(query, "&", omit); hasQuery && (left != "" || query == "") {
		kept += "?" + left
	}
	*omitted, failure = s.end()
	return kept, failure
}

// MaskQuery replaces the values of a query's secret parameters with schema.Redacted.
func (r *Redactor) MaskQuery(query string) string {
	s := r.begin(nil)
	defer s.end()
	var masked []byte
	at, copied := 0, 0
	for parameter := range strings.SplitSeq(query, "&") {
		if _, secret := s.secretParameter(parameter); secret {
			masked = append(append(masked, query[copied:at+strings.IndexByte(parameter, '=')+1]...), schema.Redacted...)
			copied = at + len(parameter)
		}
		at += len(parameter) + 1
	}
	if masked == nil {
		return query
	}
	return string(masked) + query[copied:]
}

// Path cuts secret parameters, such as ";jsessionid=1", out of the segments of a URL's path.
func (r *Redactor) Path(path string) string {
	if strings.IndexByte(path, ';') < 0 {
		return path
	}
	s := r.begin(nil)
	defer s.end()
	return s.cutFromPath(path, func(string) {})
}

func (s *search) cutFromPath(path string, omit func(name string)) string {
	if strings.IndexByte(path, ';') < 0 {
		return path
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = s.cutParameters(segment, ";", omit)
	}
	return strings.Join(segments, "/")
}

// Form cuts each secret parameter out of a URL-encoded form.
func (r *Redactor) Form(data []byte, omitted *Omissions) (kept []byte, failure Reason) {
	form := raw.String(data)
	// Many clients call any body a form. These bytes mark one that is something else.
	if strings.ContainsAny(strings.TrimRight(form, "\r\n"), "\"<{\r\n\x00") || !strings.Contains(form, "=") {
		return nil, Unparsed
	}
	s := r.begin(*omitted)
	left := s.cutParameters(form, "&", func(name string) {
		s.push(step{name: name})
		s.omit(Secret)
		s.pop()
	})
	*omitted, failure = s.end()
	return data[:copy(data, left)], failure
}

// cutParameters returns list without its secret parameters, each of which takes one separator with it.
func (s *search) cutParameters(list, separator string, omit func(name string)) string {
	var kept []string // nil until something is cut
	at := 0
	for parameter := range strings.SplitSeq(list, separator) {
		name, secret := s.secretParameter(parameter)
		switch {
		case secret:
			if omit(name); kept == nil && at > 0 {
				kept = []string{list[:at-1]}
			} else if kept == nil {
				kept = []string{}
			}
		case kept != nil:
			kept = append(kept, parameter)
		}
		at += len(parameter) + 1
	}
	if kept == nil {
		return list
	}
	return strings.Join(kept, separator)
}

func (s *search) secretParameter(parameter string) (name string, secret bool) {
	name, value, _ := strings.Cut(parameter, "=")
	if value == "" {
		return "", false
	}
	name = unescape(name)
	if s.secretName(name) || schema.IsOpaqueKey(name, value) || strings.ContainsAny(name, "[].") && s.secrets.HasParameter(name) || s.hides(unescape(value)) {
		return name, true
	}
	if strings.ContainsAny(value, "=%") {
		_, nested := s.secrets.RedactQuery(parameter)
		secret = nested != nil
	}
	return name, secret
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
