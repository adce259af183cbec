package render

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Captures shows how the captures of some streams are going, and then what they recorded.
type Captures struct {
	stderr Output

	mu       sync.Mutex
	footer   footer
	captures []*Capture
}

// A Capture takes the updates of one stream's query. Different ones may be used at once.
type Capture struct {
	all      *Captures
	stream   string
	id       string
	progress *scrubv1.Progress
	end      *scrubv1.End
	noted    []string
}

// NewCaptures returns a view with no captures yet.
func NewCaptures(stderr Output) *Captures {
	return &Captures{stderr: stderr, footer: footer{out: stderr}}
}

// Add adds the query that records a stream.
func (v *Captures) Add(stream string, q *scrubv1.Query) *Capture {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := &Capture{all: v, stream: stream, id: q.GetId(), progress: &scrubv1.Progress{TimeLeft: q.GetTimeLeft()}}
	v.captures = append(v.captures, c)
	return c
}

// Update shows one update.
func (c *Capture) Update(u *scrubv1.Update) error {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if p := u.GetProgress(); p != nil {
		c.progress = p
		for _, news := range slices.Concat(p.GetWarnings(), hostLines(p.GetRejected(), p.GetHostsRejected()), losses(p.GetEvents())) {
			c.noteOnce(news)
		}
	}
	if u.GetEnd() != nil {
		c.end = u.GetEnd()
		if c.end.GetStored() == 0 {
			c.noteOnce(fmt.Sprintf(`no call was recorded; "scrub why %s" says why not`, c.id))
		}
	}
	c.all.redraw()
	return nil
}

// losses are worth knowing long before the end of an hour's capture.
func losses(events *scrubv1.EventCounts) (news []string) {
	if events.GetThrottledRate() > 0 {
		news = append(news, "hosts are recording only a sample, to stay within their CPU share")
	}
	if events.GetDropped() > 0 {
		news = append(news, "hosts are dropping calls, to stay within their memory limit")
	}
	return news
}

// Lost shows that the connection broke.
func (c *Capture) Lost(cause error) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.noteOnce(fmt.Sprintf("lost the control plane (%v); trying again", cause))
}

func (c *Capture) noteOnce(text string) {
	if !slices.Contains(c.noted, text) {
		c.noted = append(c.noted, text)
		c.all.footer.erase()
		fmt.Fprintf(c.all.stderr, "%s: %s\n", c.stream, textout.Safe(text))
	}
}

func (v *Captures) redraw() {
	width, _ := v.stderr.Size()
	if width == 0 {
		return
	}
	var lines []string
	for _, c := range v.captures {
		left := "finishing"
		if c.progress.GetTimeLeft() != nil && c.end == nil {
			left = Span(c.progress.GetTimeLeft().AsDuration()) + " left"
		}
		line := []rune(strings.Join([]string{c.stream, count(c.progress.GetEvents().GetPassed(), "call"), count(c.progress.GetHosts(), "host"), left}, separator))
		lines = append(lines, styled(faint, string(line[:min(len(line), width-1)])))
	}
	v.footer.draw(lines)
}

// Close takes the progress down. The methods below are for after it.
func (v *Captures) Close() { v.footer.erase() }

// Listing has a row for each capture.
func (v *Captures) Listing() *Listing {
	listing := NewListing("capture", "stream", "calls", "seen", "hosts", "complete")
	for _, c := range v.captures {
		verdict := c.end.GetCompleteness()
		listing.Add(Text(c.id), Text(c.stream), Int(int64(c.end.GetStored())), Int(int64(verdict.GetEvents().GetSeen())),
			Int(int64(verdict.GetHosts())), &scrubv1.Value{Kind: &scrubv1.Value_Bool{Bool: verdict.GetComplete()}})
	}
	return listing
}

// Recorded returns the ids of the captures that hold any calls.
func (v *Captures) Recorded() (ids []string) {
	for _, c := range v.captures {
		if c.end.GetStored() > 0 {
			ids = append(ids, c.id)
		}
	}
	return ids
}

// Shortfall says why the captures lack calls that were asked for, or is empty if they do not.
func (v *Captures) Shortfall() string {
	var parts []string
	for _, c := range v.captures {
		if verdict := c.end.GetCompleteness(); !verdict.GetComplete() {
			parts = append(parts, "the capture of "+c.stream+" is incomplete"+indented(whyIncomplete(verdict)))
		}
	}
	return strings.Join(parts, "\n")
}
