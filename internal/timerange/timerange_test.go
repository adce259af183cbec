package timerange

import (
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 11, 26, 23, 0, 0, 0, time.UTC)

func TestParseSet(t *testing.T) {
	for text, want := range map[string]string{
		"2026":                             "2026-01-01 00:00:00 up to 2027-01-01 00:00:00",
		"2024-02":                          "2024-02-01 00:00:00 up to 2024-03-01 00:00:00",
		"2026/1/5":                         "2026-01-05 00:00:00 up to 2026-01-06 00:00:00",
		"2026-11-26+02:00":                 "2026-11-25 22:00:00 up to 2026-11-26 22:00:00",
		"Yesterday..TODAY":                 "2026-11-25 00:00:00 up to 2026-11-27 00:00:00",
		"2h..now":                          "2026-11-26 21:00:00 up to 2026-11-26 23:00:00",
		"-1w1d12h..1.5d ago":               "2026-11-18 11:00:00 up to 2026-11-25 11:00:00",
		"9:30..10:30:15":                   "2026-11-26 09:30:00 up to 2026-11-26 10:30:15",
		"01:00+02:00":                      "2026-11-26 23:00:00 onwards",
		"2026-11-26 10:30 utc..":           "2026-11-26 10:30:00 onwards",
		"..2026-11-26t10:30:00.25-05:00":   "before 2026-11-26 15:30:00.25",
		"..":                               "all time",
		"2026-11-01..2026-11-15, 2026-10,": "2026-10-01 00:00:00 up to 2026-11-16 00:00:00",
		"1h,2025,2025-03":                  "2025-01-01 00:00:00 up to 2026-01-01 00:00:00, 2026-11-26 22:00:00 onwards",
	} {
		set, err := ParseSet([]string{text}, now)
		if got := strings.ReplaceAll(set.String(), " UTC", ""); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"now..2h": "reversed", "today..yesterday": "reversed", "10:30..10:30": "empty", " , ": "no time range",
		"01/02/2026": "not a time", "2026-02-30": "not a time", "10:30 EST": "not a time", "5": "not a time",
		"9999w99999d": "not a time", "-": "not a time",
	} {
		if _, err := ParseSet([]string{text}, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestEndIsExclusive(t *testing.T) {
	r := Range{now, now.Add(time.Hour)}
	if !r.Contains(r.From) || r.Contains(r.To) || r.Overlaps(Range{From: r.To}) || r.Overlaps(Range{To: r.From}) || !r.Overlaps(Range{}) {
		t.Errorf("%v is not half-open", r)
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add("2026-10, 2d..10:30Z")
	f.Fuzz(func(t *testing.T, text string) {
		set, _ := ParseSet([]string{text}, now)
		for _, r := range set {
			if !r.To.IsZero() && !r.To.After(r.From) {
				t.Errorf("%q gave the empty range %v", text, r)
			}
		}
	})
}
