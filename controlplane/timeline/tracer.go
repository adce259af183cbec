// Package timeline turns what hosts say during a trace into a timeline for each request. It has no
// network and no clock: the control plane hands it notes and the time, and sends what comes out.
//
// Hosts announce matches. The Tracer follows the first few, by naming them in every round until all
// hosts have answered one that came well after the request was last seen running. Each answer also says
// what its host may have lacked, and that becomes the timeline's verdict.
package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// roundEvery is the time between rounds.
	roundEvery = int64(200 * time.Millisecond)
	// tail is how long a request is followed after it was last seen running.
	tail = int64(500 * time.Millisecond)
	// longestFollow bounds the wait for a request that goes on running.
	longestFollow = int64(30 * time.Second)

	// maxFollowed is how many requests are followed at once, and maxBytes what they may hold in all.
	maxFollowed, maxBytes = 4096, 64 << 20
	// A timeline has at most this many events and bytes, which keeps it within one gRPC message.
	maxEvents, maxTimelineBytes = 2000, 2 << 20
)

// Tracer is the state of one trace. Times are nanoseconds since the Unix epoch. It is not safe for
// concurrent use.
type Tracer struct {
	limit int
	grace int64

	hosts    map[string]*host // by incarnation
	followed map[uint64]*request
	// known has the key of every request that has been followed.
	known map[uint64]bool
	bytes int
	// early are timelines of requests that began before the trace. They only fill places left at the end.
	early []*scrubv1.Timeline

	round                    uint64
	roundAt                  int64
	sent, flawed, unfollowed int
}

// host is what the trace knows of one host.
type host struct {
	info *scrubv1.HostInfo
	// answer is its latest, and events how many have come from it.
	answer *scrubv1.TraceAnswer
	events uint64
	// attached is when it was last known to be in the fleet, and present whether it still is.
	attached  int64
	present   bool
	rejection string
	// asked is when it was first asked something that it has not answered, or zero.
	asked int64
}

// request is one that is being followed.
type request struct {
	*scrubv1.TraceMatch
	since  int64
	events []event
	bytes  int
	// first is the first round that named it.
	first uint64
	// running is when it was last seen running, and on which host. last is the round that all hosts must
	// answer, which is zero until one has come long enough after that.
	running   int64
	runningOn *host
	last      uint64
	// forgetful is the host that had let go of the most when it was first asked.
	forgetful *host
	forgot    int64
	faults    map[*host]string
	cut       bool
}

// New returns a Tracer that wants limit timelines, and waits for a silent host for grace.
func New(limit int, grace time.Duration) *Tracer {
	return &Tracer{
		limit: limit, grace: int64(grace),
		hosts: map[string]*host{}, followed: map[uint64]*request{}, known: map[uint64]bool{},
	}
}

func (t *Tracer) host(info *scrubv1.HostInfo) *host {
	h := t.hosts[info.GetIncarnation()]
	if h == nil {
		h = &host{info: info}
		t.hosts[info.GetIncarnation()] = h
	}
	return h
}

// SetFleet says which hosts the trace is leased to now, and which of them have refused it.
func (t *Tracer) SetFleet(fleet []*scrubv1.HostInfo, rejected []*scrubv1.MissingHost, now int64) {
	reasons := map[[2]string]string{}
	for _, h := range rejected {
		reasons[[2]string{h.GetService(), h.GetName()}] = h.GetReason()
	}
	for _, h := range t.hosts {
		if h.present {
			h.attached, h.present = now, false
		}
	}
	for _, info := range fleet {
		h := t.host(info)
		h.attached, h.present, h.rejection = now, true, reasons[[2]string{info.GetService(), info.GetName()}]
	}
}

// Add takes a note. A match from after the time until is passed over.
func (t *Tracer) Add(note *scrubv1.TraceNote, until, now int64) {
	h := t.host(note.GetHost())
	switch news := note.GetNews().(type) {
	case *scrubv1.TraceNote_Match:
		if news.Match.GetAt() <= until {
			t.follow(news.Match, now)
		}
	case *scrubv1.TraceNote_Event:
		h.events++
		t.keep(h, news.Event)
	case *scrubv1.TraceNote_Answer:
		t.hear(h, news.Answer, now)
	}
}

func (t *Tracer) follow(match *scrubv1.TraceMatch, now int64) {
	switch {
	case t.known[match.GetKey()]:
	case len(t.followed) >= min(t.limit-t.sent, maxFollowed):
		t.unfollowed++
	default:
		t.known[match.GetKey()] = true
		t.followed[match.GetKey()] = &request{TraceMatch: match, since: now, running: now, faults: map[*host]string{}}
	}
}

func (t *Tracer) keep(h *host, e *scrubv1.TraceEvent) {
	r, size := t.followed[e.GetKey()], proto.Size(e)+proto.Size(h.info)
	switch {
	case r == nil:
	case len(r.events) >= maxEvents || r.bytes+size > maxTimelineBytes || t.bytes+size > maxBytes:
		r.cut = true
	default:
		r.events, r.bytes, t.bytes = append(r.events, newEvent(h, e)), r.bytes+size, t.bytes+size
	}
}

func (t *Tracer) hear(h *host, answer *scrubv1.TraceAnswer, now int64) {
	for _, r := range t.followed {
		switch {
		case r.first == 0 || r.first > answer.GetRound():
		case answer.GetEvents() != h.events:
			r.faults[h] = "sent events that did not arrive"
		case h.answer.GetRound() >= r.first && answer.GetForgot() > h.answer.GetAt():
			r.faults[h] = overran
		case h.answer.GetRound() < r.first && answer.GetForgot() > r.forgot:
			r.forgetful, r.forgot = h, answer.GetForgot()
		}
	}
	for _, key := range answer.GetOpen() {
		if r := t.followed[key]; r != nil {
			r.running, r.runningOn, r.last = now, h, 0
		}
	}
	h.answer, h.events, h.asked = answer, answer.GetEvents(), 0
}

// Round returns the next round to put to the hosts, or nil if none is due.
func (t *Tracer) Round(now int64) *scrubv1.TraceRound {
	if len(t.followed) == 0 || now < t.roundAt+roundEvery {
		return nil
	}
	t.round, t.roundAt = t.round+1, now
	for _, r := range t.followed {
		if r.first = cmp.Or(r.first, t.round); r.last == 0 && now >= r.running+tail {
			r.last = t.round
		}
	}
	for _, h := range t.hosts {
		h.asked = cmp.Or(h.asked, now)
	}
	return &scrubv1.TraceRound{Number: t.round, Keys: slices.Collect(maps.Keys(t.followed))}
}

// Finished returns the timelines that have nothing more to wait for, in the order of their matches.
func (t *Tracer) Finished(now int64) []*scrubv1.Timeline {
	answered := t.round // by every host that is worth waiting for
	for _, h := range t.hosts {
		if h.present && h.rejection == "" && (h.asked == 0 || now-h.asked < t.grace) {
			answered = min(answered, h.answer.GetRound())
		}
	}
	return t.finish(func(r *request) bool { return r.last != 0 && r.last <= answered || now-r.since > longestFollow })
}

// Rest returns, once the trace has ended, the timelines that were left.
func (t *Tracer) Rest() []*scrubv1.Timeline {
	timelines := t.finish(func(*request) bool { return true })
	early := t.early[:min(len(t.early), t.limit-t.sent)]
	t.sent, t.flawed, t.early = t.sent+len(early), t.flawed+len(early), nil
	return append(early, timelines...)
}

func (t *Tracer) finish(due func(*request) bool) (timelines []*scrubv1.Timeline) {
	var requests []*request
	for key, r := range t.followed {
		if due(r) {
			requests, t.bytes = append(requests, r), t.bytes-r.bytes
			delete(t.followed, key)
		}
	}
	slices.SortFunc(requests, func(a, b *request) int { return cmp.Compare(a.GetAt(), b.GetAt()) })
	for _, r := range requests {
		timeline, early := t.judge(r)
		switch {
		case !early:
			timelines, t.sent = append(timelines, timeline), t.sent+1
			if !timeline.GetCompleteness().GetComplete() {
				t.flawed++
			}
		case t.bytes+r.bytes <= maxBytes/2 && len(t.early) < t.limit:
			t.early, t.bytes = append(t.early, timeline), t.bytes+r.bytes
		default:
			t.unfollowed++
		}
	}
	return timelines
}

// Done reports whether the limit has been reached.
func (t *Tracer) Done() bool { return t.sent >= t.limit }
