// Package redact cuts the secrets out of what a capture records: protobuf messages, JSON, forms and
// URLs. It works on encoded bytes, in place, so the application's own values are never touched, and
// what holds no secret stays byte for byte. Which names are secret is package schema's decision.
package redact

import (
	"slices"
	"strings"
	"sync"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Reason says why something was left out.
type Reason = scrubv1.CaptureOmissionReason

// The reasons. Kept is none.
const (
	Kept          = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_UNSPECIFIED
	Secret        = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_SECRET
	TooLarge      = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_TOO_LARGE
	Unparsed      = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_UNPARSED
	UnknownFields = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_UNKNOWN_FIELDS
	Unfinished    = scrubv1.CaptureOmissionReason_CAPTURE_OMISSION_REASON_UNFINISHED
)

const (
	// A document past one of these limits is left out whole.
	maxDepth     = 100
	maxOmissions = 128
	maxPathBytes = 256
	// A search remembers its verdicts on names of up to maxNameBytes, by a hash of nameBits.
	nameBits, maxNameBytes = 9, 48
)

// An Omission is something that was cut out. Path is spelled as scrubv1.CaptureOmission says.
type Omission struct {
	Path   string
	Reason Reason
}

// Omissions lists each distinct omission once.
type Omissions []Omission

// Add lists an omission, and reports false if there is no room for it.
func (o *Omissions) Add(path string, reason Reason) bool {
	if slices.Contains(*o, Omission{path, reason}) {
		return true
	}
	if len(*o) == maxOmissions || len(path) > maxPathBytes {
		return false
	}
	*o = append(*o, Omission{strings.Clone(strings.ToValidUTF8(path, "\uFFFD")), reason})
	return true
}

// A Redactor applies one list of secret names. It is safe for concurrent use.
//
// Its methods that take data return the part of it that is left, and add what they cut to a list.
// With any reason but Kept, nothing of the data may be used.
type Redactor struct {
	secrets  schema.Secrets
	messages sync.Map // protoreflect.MessageDescriptor to *message
	searches sync.Pool
}

// New returns a Redactor that cuts out secrets.
func New(secrets schema.Secrets) *Redactor { return &Redactor{secrets: secrets} }

// search is one pass over one document.
type search struct {
	*Redactor
	names [1 << nameBits]verdict

	omitted Omissions
	// path leads to the value being read. Its steps may point into the document.
	path    []step
	depth   int
	failure Reason
}

type verdict struct {
	name   string
	secret bool
	role   schema.Role
}

type step struct {
	name    string
	element bool
}

func (r *Redactor) begin(omitted Omissions) *search {
	s, ok := r.searches.Get().(*search)
	if !ok {
		s = &search{Redactor: r}
	}
	s.omitted = omitted
	return s
}

func (s *search) end() (Omissions, Reason) {
	omitted, failure := s.omitted, s.failure
	clear(s.path[:cap(s.path)])
	s.omitted, s.path, s.depth, s.failure = nil, s.path[:0], 0, Kept
	s.searches.Put(s)
	return omitted, failure
}

func (s *search) fail(why Reason) {
	if s.failure == Kept {
		s.failure = why
	}
}

func (s *search) push(to step) { s.path = append(s.path, to) }

func (s *search) pop() { s.path = s.path[:len(s.path)-1] }

// descend enters a nested value, unless the search has failed. The caller then lowers depth again.
func (s *search) descend() bool {
	if s.depth++; s.depth > maxDepth {
		s.fail(Unparsed)
	}
	return s.failure == Kept
}

// omit lists the value being read.
func (s *search) omit(why Reason) {
	path := make([]byte, 0, maxPathBytes)
	for i, step := range s.path {
		if i > 0 {
			path = append(path, '.')
		}
		if step.element {
			path = append(path, '*')
		}
		for j := 0; j < len(step.name) && len(path) <= maxPathBytes; j++ {
			if c := step.name[j]; c == '.' || c == '*' || c == '\\' {
				path = append(path, '\\')
			}
			path = append(path, step.name[j])
		}
	}
	if !s.omitted.Add(string(path), why) {
		s.fail(TooLarge)
	}
}

func (s *search) secretName(name string) bool {
	secret, _ := s.judge(name)
	return secret
}

func (s *search) secretLabel(label string) bool {
	return s.secretName(label) && s.secrets.HasLabel(label, false)
}

// judge is Secrets.Has and RoleOf, which are slow beside a look-up, and are asked the same again and again.
func (s *search) judge(name string) (secret bool, role schema.Role) {
	if name == "" || len(name) > maxNameBytes {
		return s.secrets.Has(name), schema.RoleOf(name)
	}
	first, last := raw.Words(name[max(len(name)-16, 0):])
	const golden = 0x9e3779b97f4a7c15
	known := &s.names[(first*golden+last+uint64(len(name)))*golden>>(64-nameBits)]
	if known.name != name {
		*known = verdict{strings.Clone(name), s.secrets.Has(name), schema.RoleOf(name)}
	}
	return known.secret, known.role
}

// hides reports whether text holds a URL or JSON with a secret in it.
func (s *search) hides(text string) bool {
	if (strings.IndexByte(text, '=') >= 0 || strings.IndexByte(text, '@') >= 0) && s.secrets.RedactURL(text) != text {
		return true
	}
	if !opensJSON(text) {
		return s.secrets.HoldsSecretMember(text)
	}
	inner := s.begin(nil)
	inner.depth = s.depth + maxDepth/10
	tooDeep := inner.depth > maxDepth/2
	if !tooDeep {
		(&scanner{search: inner, data: text}).document()
	}
	found, failure := inner.end()
	return tooDeep || len(found) > 0 || failure == TooLarge || failure == Secret ||
		failure == Unparsed && s.secrets.HoldsSecretMember(text)
}

// Headers calls keep with each value of the headers or metadata that holds no secret, and its name
// in lower case, which is valid only during the call. It lists the others.
func (r *Redactor) Headers(headers map[string][]string, omitted *Omissions, keep func(name, value string)) (failure Reason) {
	s := r.begin(*omitted)
	lower := make([]byte, 0, 64)
	for name, values := range headers {
		lower = append(lower[:0], name...)
		for i, c := range lower {
			if 'A' <= c && c <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		switch name := raw.String(lower); {
		case strings.HasPrefix(name, ":"):
		case !s.secretName(name) && !slices.ContainsFunc(values, s.hides):
			for _, value := range values {
				keep(name, value)
			}
		case !s.omitted.Add(name, Secret):
			s.fail(TooLarge)
		}
	}
	*omitted, failure = s.end()
	return failure
}
