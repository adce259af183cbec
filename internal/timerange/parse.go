package timerange

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// A span is what a time's text names: an instant, where end equals start, or a
// whole day, month or year.
type span struct{ start, end time.Time }

func instant(t time.Time) span { return span{t.UTC(), t.UTC()} }

func period(t time.Time, years, months, days int) span {
	return span{t.UTC(), t.AddDate(years, months, days).UTC()}
}

// ParseTime returns the instant that text names, or the start of the day, month
// or year that it names.
func ParseTime(text string, now time.Time) (time.Time, error) {
	s, err := parseSpan(text, now)
	return s.start, err
}

func parseSpan(text string, now time.Time) (span, error) {
	now = now.UTC()
	s := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	switch s {
	case "NOW":
		return instant(now), nil
	case "TODAY":
		return period(now.Truncate(day), 0, 0, 1), nil
	case "YESTERDAY":
		return period(now.Truncate(day).Add(-day), 0, 0, 1), nil
	}
	if d, ok := parseAgo(strings.ToLower(s)); ok {
		return instant(now.Add(-d)), nil
	}
	if sp, ok := parseCalendar(s, now); ok {
		return sp, nil
	}
	return span{}, fmt.Errorf("%.64q is not a time: write 2026-11-26T10:30:00Z, '2026-11-26 10:30', "+
		"2026-11-26, 2026-11, 2026, 10:30, now, today, yesterday, or how long ago, as in 90m or 2d", text)
}

var agoPattern = regexp.MustCompile(`^-?(?:(\d{1,4})w)?(?:(\d{1,5}(?:\.\d+)?)d)?(\d[\d.a-zµ]*[a-z])?(?: ago)?$`)

// parseAgo reads a Go duration that may begin with weeks and days.
func parseAgo(s string) (time.Duration, bool) {
	m := agoPattern.FindStringSubmatch(s)
	if m == nil || m[1]+m[2]+m[3] == "" {
		return 0, false
	}
	weeks, _ := strconv.ParseFloat(m[1], 64) // absent is 0
	days, _ := strconv.ParseFloat(m[2], 64)
	d, err := time.ParseDuration(fmt.Sprintf("%.9fh%s", (weeks*7+days)*24, m[3]))
	return d, err == nil
}

// Dates with the year last are left out: 01/02/2026 is two different days.
var (
	dateLayouts  = []string{"2006-1-2", "2006/1/2"}
	clockLayouts = []string{"15:04:05", "15:04"}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " Z07", " UTC"}
)

func parseCalendar(s string, now time.Time) (span, bool) {
	parse := func(layouts ...string) (time.Time, bool) {
		for _, layout := range layouts {
			if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
				return t, true
			}
		}
		return time.Time{}, false
	}
	if t, ok := parse("2006"); ok {
		return period(t, 1, 0, 0), true
	}
	if t, ok := parse("2006-1", "2006/1"); ok {
		return period(t, 0, 1, 0), true
	}
	for _, zone := range zoneLayouts {
		for _, date := range dateLayouts {
			if t, ok := parse(date + zone); ok {
				return period(t, 0, 0, 1), true
			}
			for _, clock := range clockLayouts {
				if t, ok := parse(date+"T"+clock+zone, date+" "+clock+zone); ok {
					return instant(t), true
				}
			}
		}
		for _, clock := range clockLayouts {
			if t, ok := parse(clock + zone); ok {
				y, m, d := now.In(t.Location()).Date()
				return instant(t.AddDate(y, int(m)-1, d-1)), true
			}
		}
	}
	return span{}, false
}
