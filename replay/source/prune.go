package source

import (
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/blob"
)

const (
	day = 24 * time.Hour
	// longestRequest is how long after its arrival a request may be logged: a
	// little over the longest idle timeout that an AWS balancer allows.
	longestRequest = 70 * time.Minute
	// clockSlack allows for the clocks of a balancer's nodes.
	clockSlack = 5 * time.Minute
)

var (
	balancerFile   = regexp.MustCompile(`_elasticloadbalancing_.*_(\d{8}T\d{4}Z)_`)
	cloudFrontFile = regexp.MustCompile(`^[A-Z0-9]+\.(\d{4}-\d\d-\d\d-\d\d)\.`)
	dayFolder      = regexp.MustCompile(`(?:^|/)(\d{4}/\d\d/\d\d)$`)
	balancerFolder = regexp.MustCompile(`/elasticloadbalancing/[^/]+/(\d{4}(?:/\d\d)?)$`)
	accountFolder  = regexp.MustCompile(`^/?AWSLogs/\d{12}/$`)
)

// pruner decides from its name alone whether a file or folder is worth reading.
type pruner struct {
	from, to   time.Time
	outOfRange int
	example    string
}

func (p *pruner) keep(e blob.Entry) bool {
	location := strings.TrimSuffix(filepath.ToSlash(e.Location), "/")
	name := location[strings.LastIndexByte(location, '/')+1:]
	if holdsNoRequests(location, name) {
		return false
	}
	if p.from.IsZero() && p.to.IsZero() {
		return true
	}
	first, last, dated := fileSpan(name)
	if e.Dir {
		first, last, dated = folderSpan(location)
	}
	if !dated || (p.from.IsZero() || !last.Before(p.from)) && (p.to.IsZero() || first.Before(p.to)) {
		return true
	}
	p.outOfRange++
	p.example = name
	if e.Dir {
		p.example = location
	}
	return false
}

// holdsNoRequests knows hidden files, and what AWS delivers beside access logs.
func holdsNoRequests(location, name string) bool {
	if folder := location[:len(location)-len(name)]; accountFolder.MatchString(folder[max(len(folder)-len("/AWSLogs/123456789012/"), 0):]) {
		return name != "elasticloadbalancing" && !strings.EqualFold(name, "CloudFront")
	}
	return strings.HasPrefix(name, ".") ||
		strings.HasPrefix(name, "conn_log_") || strings.HasPrefix(name, "conn_log.") ||
		strings.HasPrefix(name, "health_check_log_") ||
		strings.HasPrefix(name, "ELB") && strings.HasSuffix(name, "LogTestFile") ||
		strings.Contains(name, "_elasticloadbalancing_") && strings.Contains(name, "_net.")
}

// fileSpan returns when the requests in a file of this name can have arrived.
func fileSpan(name string) (first, last time.Time, ok bool) {
	if m := balancerFile.FindStringSubmatch(name); m != nil {
		end, err := time.Parse("20060102T1504Z", m[1])
		interval := time.Hour
		if strings.Contains(name, "_app.") {
			interval = 5 * time.Minute
		}
		return end.Add(-interval - longestRequest), end.Add(clockSlack), err == nil
	}
	if m := cloudFrontFile.FindStringSubmatch(name); m != nil {
		hour, err := time.Parse("2006-01-02-15", m[1])
		return hour.Add(-longestRequest), hour.Add(time.Hour + longestRequest), err == nil
	}
	return first, last, false
}

// folderSpan is fileSpan for a folder. A day's margin covers late delivery and
// any time zone. A number alone is taken for a year only in a balancer's layout.
func folderSpan(location string) (first, last time.Time, ok bool) {
	m := dayFolder.FindStringSubmatch(location)
	if m == nil {
		if m = balancerFolder.FindStringSubmatch(location); m == nil {
			return first, last, false
		}
	}
	start, err := time.Parse("2006/01/02"[:len(m[1])], m[1])
	var length [3]int // years, months, days
	length[strings.Count(m[1], "/")] = 1
	return start.Add(-day), start.AddDate(length[0], length[1], length[2]).Add(day), err == nil
}
