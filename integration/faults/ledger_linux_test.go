package faults

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sort"
	"time"
)

// entry is a host's own record of one tick. It never passes through Scrub.
type entry struct {
	// before and after bracket the calls to Log, on the machine's true clock.
	before, after int64
	// lanes has a bit for each stream that some query was reading throughout the call.
	lanes int
	// bytes is the memory that queries then held.
	bytes int
	// published is set if Publish took the tick too. All that was published before flushed is acknowledged.
	published bool
	flushed   int64
}

const entryFormat = "%s %d %d %d %d %t %d\n"

func (e entry) write(w io.Writer, host string) {
	fmt.Fprintf(w, entryFormat, host, e.before, e.after, e.lanes, e.bytes, e.published, e.flushed)
}

func (e entry) readBy(l *lane) bool { return e.lanes&(1<<l.index()) != 0 }

// ledger holds each host's entries, indexed by tick. A host that was killed may lack its last one.
type ledger map[string][]entry

// read adds a file's entries, or only those in its last bytes if tail is not zero.
func (l ledger) read(path string, tail int) error {
	text, err := os.ReadFile(path)
	if tail > 0 {
		_, text, _ = bytes.Cut(text[max(len(text)-tail, 0):], []byte("\n"))
	}
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var host string
		var e entry
		if _, err := fmt.Sscanf(string(line), entryFormat, &host, &e.before, &e.after, &e.lanes, &e.bytes, &e.published, &e.flushed); err != nil {
			return fmt.Errorf("%s has %q: %w", path, line, err)
		}
		l[host] = append(l[host], e)
	}
	return err
}

// period is a stretch of time, in nanoseconds since the Unix epoch.
type period struct{ from, to int64 }

func (p period) widen(d time.Duration) period { return period{p.from - int64(d), p.to + int64(d)} }
func (p period) overlaps(o period) bool       { return p.from < o.to && o.from < p.to }

func (p period) String() string { return clockTime(p.from) + ".." + clockTime(p.to) }

func clockTime(t int64) string { return time.Unix(0, t).UTC().Format("15:04:05.000") }

// around returns the entries within a period with the one on either side, or nil if there is no such one.
func around(entries []entry, p period) []entry {
	i := sort.Search(len(entries), func(i int) bool { return entries[i].after >= p.from })
	j := sort.Search(len(entries), func(i int) bool { return entries[i].before > p.to })
	if i == 0 || j == len(entries) {
		return nil
	}
	return entries[i-1 : j+1]
}
