package source

import (
	"strings"
	"time"
)

// clock parses timestamps. Neighbouring lines nearly always share a date, so
// only the time of day is parsed for each.
type clock struct {
	date, zone string // of the last timestamp
	midnight   int64  // Unix seconds
}

const commonLayout = "2/Jan/2006:15:04:05 -0700"

// otherLayouts are the rarer spellings. One without a zone is in UTC.
var otherLayouts = []string{
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006-01-02T15:04:05",
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05 -0700",
	"2006-01-02 15:04:05",
	"2006/01/02 15:04:05",
	commonLayout,
	"2/Jan/2006:15:04:05 -07:00",
	"2/Jan/2006:15:04:05",
	"2/Jan/2006 15:04:05",
}

// parse parses a timestamp in any spelling that logs use.
func (c *clock) parse(s string) (time.Time, bool) {
	var t time.Time
	var ok bool
	switch {
	case len(s) == len("02/Jan/2006:15:04:05 -0700") && s[11] == ':':
		t, ok = c.at("02/Jan/2006 -0700", s[:11], s[20:], s[12:20])
	case len(s) >= len("2006-01-02T15:04:05Z") && s[10] == 'T' && s[len(s)-1] == 'Z':
		t, ok = c.utc(s[:10], s[11:len(s)-1])
	}
	if ok || len(s) < len("2/Jan/2006:15:04:05") || len(s) > 40 || s[0]-'0' > 9 {
		return t, ok
	}
	for _, layout := range otherLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t.UTC(), plausible(t)
		}
	}
	return t, false
}

// utc parses a date such as 2006-01-02 with a time of day.
func (c *clock) utc(date, timeOfDay string) (time.Time, bool) {
	return c.at(time.DateOnly, date, "", timeOfDay)
}

// at parses a time of day, 15:04:05 with any fraction. layout is for date+zone.
func (c *clock) at(layout, date, zone, s string) (time.Time, bool) {
	if date != c.date || zone != c.zone || date == "" {
		midnight, err := time.Parse(layout, date+zone)
		if err != nil || !plausible(midnight) {
			return time.Time{}, false
		}
		*c = clock{strings.Clone(date), strings.Clone(zone), midnight.Unix()}
	}
	if len(s) < 8 || s[2] != ':' || s[5] != ':' {
		return time.Time{}, false
	}
	hour, minute, second := twoDigits(s[0], s[1]), twoDigits(s[3], s[4]), twoDigits(s[6], s[7])
	var part time.Duration
	ok := len(s) == 8
	if !ok && s[8] == '.' {
		part, ok = fraction(s[9:])
	}
	return time.Unix(c.midnight+hour*3600+minute*60+second, int64(part)).UTC(), ok && hour < 24 && minute < 60 && second <= 60
}

// twoDigits returns 100 if either byte is not a digit.
func twoDigits(tens, ones byte) int64 {
	if tens-'0' > 9 || ones-'0' > 9 {
		return 100
	}
	return int64(tens-'0')*10 + int64(ones-'0')
}

// plausible reports whether t fits in Unix nanoseconds with room to spare.
func plausible(t time.Time) bool { return t.Year() >= 1969 && t.Year() < 2200 }

// epoch parses a Unix time in seconds, or in milli-, micro- or nanoseconds.
// Its size tells which, for any time after 1973.
func epoch(s string) (time.Time, bool) {
	whole, digits := cutByte(s, '.')
	for len(whole) > 11 {
		whole, digits = whole[:len(whole)-3], whole[len(whole)-3:]+digits
	}
	sec, ok := number(whole)
	part, partOK := fraction(digits)
	t := time.Unix(sec, int64(part)).UTC()
	return t, ok && (partOK || digits == "") && plausible(t)
}
