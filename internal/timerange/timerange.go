// Package timerange reads the times and ranges that people type on the command
// line. It has no clock of its own: callers say what time it is.
package timerange

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Range runs from From up to, but not including, To. A zero bound is open, so
// the zero Range is all of time.
type Range struct{ From, To time.Time }

// Parse resolves the values of --from and --to, either of which may be empty. A
// to that names a day, month or year includes all of it.
func Parse(from, to string, now time.Time) (Range, error) {
	var r Range
	if strings.TrimSpace(from) != "" {
		var err error
		if r.From, err = ParseTime(from, now); err != nil {
			return Range{}, err
		}
	}
	if strings.TrimSpace(to) == "" {
		return r, nil
	}
	last, err := parseSpan(to, now)
	if err != nil {
		return Range{}, err
	}
	r.To = last.end
	switch {
	case r.To.After(r.From):
		return r, nil
	case last.start.Before(r.From):
		return Range{}, fmt.Errorf("the time range is reversed: its start %q (%s) is after its end %q (%s)",
			from, format(r.From), to, format(last.start))
	default:
		return Range{}, fmt.Errorf("the time range is empty: it starts and ends at %s", format(r.To))
	}
}

// Contains reports whether t is in r.
func (r Range) Contains(t time.Time) bool {
	return (r.From.IsZero() || !t.Before(r.From)) && (r.To.IsZero() || t.Before(r.To))
}

// Overlaps reports whether some instant is in both r and o.
func (r Range) Overlaps(o Range) bool {
	return (r.To.IsZero() || o.From.Before(r.To)) && (o.To.IsZero() || r.From.Before(o.To))
}

// String describes r for people, in UTC.
func (r Range) String() string {
	switch {
	case r.From.IsZero() && r.To.IsZero():
		return "all time"
	case r.From.IsZero():
		return "before " + format(r.To)
	case r.To.IsZero():
		return format(r.From) + " onwards"
	}
	return format(r.From) + " up to " + format(r.To)
}

func format(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999 UTC") }

// A Set is a union of ranges. With no members it is all of time.
type Set []Range

// ParseSet reads RANGE arguments. Each holds one or more ranges between commas,
// and a range is A..B, A.., ..B or one time. A day, month or year stands for all
// of itself, and any other lone time for everything since. The result is in
// order, with overlapping ranges merged.
func ParseSet(args []string, now time.Time) (Set, error) {
	var set Set
	for text := range strings.SplitSeq(strings.Join(args, ","), ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		r, err := parseRange(text, now)
		if err != nil {
			return nil, err
		}
		set = append(set, r)
	}
	if len(set) == 0 {
		return nil, errors.New("no time range given: write one such as today, 2026-11 or 2026-11-01..2026-11-15")
	}
	return set.merged(), nil
}

func parseRange(text string, now time.Time) (Range, error) {
	if from, to, ok := strings.Cut(text, ".."); ok {
		return Parse(from, to, now)
	}
	s, err := parseSpan(text, now)
	if s.end.Equal(s.start) {
		return Range{From: s.start}, err
	}
	return Parse(text, text, now)
}

func (s Set) merged() Set {
	slices.SortFunc(s, func(a, b Range) int { return a.From.Compare(b.From) })
	out := s[:1]
	for _, r := range s[1:] {
		switch last := &out[len(out)-1]; {
		case last.To.IsZero():
		case r.From.After(last.To):
			out = append(out, r)
		case r.To.IsZero() || r.To.After(last.To):
			last.To = r.To
		}
	}
	return out
}

// Contains reports whether t is in s.
func (s Set) Contains(t time.Time) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(r Range) bool { return r.Contains(t) })
}

// Covers reports whether all of o, which has both its bounds, is in one range of s.
func (s Set) Covers(o Range) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(r Range) bool { return r.Contains(o.From) && r.Contains(o.To.Add(-1)) })
}

// Overlaps reports whether some instant is in both s and o.
func (s Set) Overlaps(o Range) bool { return len(s) == 0 || slices.ContainsFunc(s, o.Overlaps) }

// String describes s for people, in UTC.
func (s Set) String() string {
	if len(s) == 0 {
		return Range{}.String()
	}
	parts := make([]string, len(s))
	for i, r := range s {
		parts[i] = r.String()
	}
	return strings.Join(parts, ", ")
}
