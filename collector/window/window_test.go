package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// at is a time in these tests, which count in milliseconds from a round moment.
func at(ms int) int64 { return (1_700_000_000_000 + int64(ms)) * int64(time.Millisecond) }

// story drives a query that runs from 500 to 3500 in windows of 1000, with a grace of 5000 and a slack
// of 100. After each step it starts again from the stored ledger, as another collector would.
type story struct {
	t        *testing.T
	query    *scrubv1.QueryRecord
	merger   *Merger
	sequence map[string]uint64
}

func newStory(t *testing.T, hosts ...string) *story {
	count := &scrubv1.Aggregate{Function: scrubv1.AggregateFunction_AGGREGATE_FUNCTION_COUNT}
	s := &story{t: t, sequence: map[string]uint64{}, query: &scrubv1.QueryRecord{
		Start: at(500), Deadline: at(3500), State: scrubv1.QueryState_QUERY_STATE_RUNNING,
		Plan: &scrubv1.Plan{Version: scrubv1.PlanVersion, Grouping: &scrubv1.Grouping{Aggregates: []*scrubv1.Aggregate{count}}, Window: durationpb.New(time.Second)},
	}}
	s.resume(nil, 0)
	if hosts != nil {
		s.seal(500, 0, hosts...)
	}
	return s
}

func (s *story) resume(ledger *scrubv1.Ledger, loss int64) {
	cfg := Config{Grace: 5 * time.Second, StartSlack: 100 * time.Millisecond}
	s.merger = New(s.query, proto.CloneOf(ledger), loss, cfg, func(int64) ([]byte, error) { return nil, nil })
}

func (s *story) apply(entry *scrubv1.InboxEntry) {
	if err := s.merger.Apply(entry); err != nil {
		s.t.Fatal(err)
	}
}

func host(name string) *scrubv1.HostInfo { return &scrubv1.HostInfo{Name: name, Incarnation: name} }

func (s *story) seal(ms int, loss int64, hosts ...string) {
	change := &scrubv1.RosterChange{At: at(ms), Seals: true, Loss: loss}
	for _, name := range hosts {
		change.Entries = append(change.Entries, &scrubv1.RosterEntry{Action: scrubv1.RosterAction_ROSTER_ACTION_JOIN, Host: host(name)})
	}
	s.apply(&scrubv1.InboxEntry{Roster: change})
}

func (s *story) roster(ms int, action scrubv1.RosterAction, name string, stream uint64) {
	entry := &scrubv1.RosterEntry{Action: action, Host: host(name), Stream: stream, Rejection: "too busy"}
	s.apply(&scrubv1.InboxEntry{Roster: &scrubv1.RosterChange{At: at(ms), Entries: []*scrubv1.RosterEntry{entry}}})
}

func (s *story) batch(name string, from, to int, edits ...func(*scrubv1.Batch)) {
	s.sequence[name]++
	batch := &scrubv1.Batch{Sequence: s.sequence[name], From: at(from), To: at(to)}
	for _, edit := range edits {
		edit(batch)
	}
	s.apply(&scrubv1.InboxEntry{Host: host(name), Batch: batch})
}

func last(b *scrubv1.Batch) { b.Last = true }

// step wants one line for each answer, and for the end. Each must hold the text given for it.
func (s *story) step(ms int, want ...string) {
	s.t.Helper()
	step, err := s.merger.Step(s.query, time.Unix(0, at(ms)))
	if err != nil {
		s.t.Fatal(err)
	}
	var got []string
	for _, r := range step.Results {
		kind := strings.ToLower(strings.TrimPrefix(r.GetKind().String(), "RESULT_KIND_"))
		got = append(got, fmt.Sprintf("%s %d-%d %s", kind, (r.GetWindowStart()-at(0))/1e6, (r.GetWindowEnd()-at(0))/1e6, verdict(r.GetCompleteness())))
	}
	if step.End != nil {
		got = append(got, "end "+verdict(step.End.GetCompleteness()))
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		s.t.Fatalf("at %d got %q, want %q", ms, got, want)
	}
	s.resume(step.Ledger, step.Ledger.GetLoss())
}

func verdict(c *scrubv1.Completeness) string {
	if c.GetComplete() {
		return fmt.Sprint("ok/", c.GetHosts())
	}
	text := "lacks"
	for _, h := range c.GetMissing() {
		text += " " + h.GetName() + ": " + h.GetReason()
	}
	return text + " " + strings.Join(c.GetReasons(), "; ")
}

const (
	join     = scrubv1.RosterAction_ROSTER_ACTION_JOIN
	reject   = scrubv1.RosterAction_ROSTER_ACTION_REJECT
	withdraw = scrubv1.RosterAction_ROSTER_ACTION_WITHDRAW
)

func TestWindowsCloseAsSoonAsEveryHostHasReported(t *testing.T) {
	s := newStory(t, "a", "b")
	s.batch("a", 520, 1000)
	s.step(1001)
	s.batch("b", 590, 1000)
	s.step(1002, "final 500-1000 ok/2")
	s.batch("b", 1000, 1200, last)
	s.roster(1900, join, "c", 1)
	s.batch("a", 1000, 2000)
	s.step(2001)
	s.batch("c", 1950, 2000)
	for _, name := range []string{"a", "c"} {
		s.batch(name, 2000, 3000)
		s.batch(name, 3000, 3500)
	}
	s.step(3501, "final 1000-2000 ok/3", "final 2000-3000 ok/2") // The deadline could still move.
	s.query.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
	s.step(3502, "final 3000-3500 ok/2", "end ok/3")
}

func TestWhatSpoilsAWindow(t *testing.T) {
	counters := func(c *scrubv1.Counters) func(*story) {
		return func(s *story) { s.batch("b", 500, 1000, func(b *scrubv1.Batch) { b.Counters = c }) }
	}
	for want, b := range map[string]func(*story){
		"b: never reported":             func(*story) {},
		"b: stopped reporting":          func(s *story) { s.batch("b", 500, 700) },
		"b: has a gap of 101ms":         func(s *story) { s.batch("b", 601, 1000) },
		"b: has a gap of 10ms":          func(s *story) { s.sequence["b"]++; s.batch("b", 510, 1000) },
		"b: has a gap of 200ms":         func(s *story) { s.batch("b", 500, 600, last); s.batch("b", 800, 1000) },
		"b: rejected the query: too b":  func(s *story) { s.batch("b", 500, 600, last); s.roster(600, reject, "b", 1) },
		"b: dropped events":             counters(&scrubv1.Counters{Dropped: 1}),
		"b: could not evaluate some ev": counters(&scrubv1.Counters{Failed: 1, Failure: "overflow"}),
		"b: stalled":                    counters(&scrubv1.Counters{Blurred: true}),
		"crossed the edge":              func(s *story) { s.batch("b", 500, 1001) },
		"could not be read":             func(s *story) { s.batch("b", 500, 1000, func(b *scrubv1.Batch) { b.Data = []byte{255} }) },
		"b: never": func(s *story) {
			s.roster(500, join, "b", 1)
			s.roster(600, join, "b", 2)
			s.roster(700, withdraw, "b", 2)
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newStory(t, "a", "b")
			s.batch("a", 500, 1000)
			b(s)
			s.step(6000, want)
		})
	}
}

func TestAWindowNeedsMembersAndAWholeRoster(t *testing.T) {
	s := newStory(t, "a")
	s.roster(510, withdraw, "a", 1)
	s.step(1000, "no host was running")

	s = newStory(t)
	s.roster(500, join, "a", 1)
	s.batch("a", 500, 1000)
	s.step(5999)
	s.step(6000, "did not finish listing")
}

func TestLateBatchesReviseAWindow(t *testing.T) {
	s := newStory(t, "a")
	s.step(5999)
	s.step(7000, "final 500-1000 lacks a", "final 1000-2000 lacks a")
	s.batch("a", 500, 900, last)
	s.step(7001, "revised 500-1000 ok/1", "final 2000-3000 lacks no host")
}

func TestACancelWaitsForEachHostsLastBatch(t *testing.T) {
	s := newStory(t, "a", "b")
	s.query.State, s.query.Stopped = scrubv1.QueryState_QUERY_STATE_CANCELLED, at(700)
	s.batch("a", 500, 705, last)
	s.batch("b", 500, 702)
	s.step(710)
	s.batch("b", 702, 708, last)
	s.step(711, "final 500-708 ok/2", "end ok/2")
}

func TestAfterALossOnlyWindowsWithANewRosterAreComplete(t *testing.T) {
	s := newStory(t, "a")
	s.batch("a", 500, 1000)
	s.step(1000, "ok/1")
	s.resume(s.merger.ledger, at(1100))
	s.seal(1200, 0, "a") // Made before the loss was known.
	s.seal(2100, at(1100), "a")
	s.batch("a", 1000, 2000)
	s.batch("a", 2000, 3000)
	s.batch("a", 3000, 3500)
	s.query.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
	s.step(8000, "1000-2000 lacks Redis lost", "2000-3000 lacks Redis lost", "3000-3500 ok/1", "end lacks Redis lost")
}

func TestTheLedgerDoesNotGrowWithBatches(t *testing.T) {
	s := newStory(t, "a", "silent")
	s.query.Deadline = at(1e7)
	var sizes []int
	for second := 1; second <= 2*keptWindows+20; second++ {
		s.batch("a", max(second*1000-1000, 500), second*1000)
		if _, err := s.merger.Step(s.query, time.Unix(0, at(second*1000))); err != nil {
			t.Fatal(err)
		}
		if second%(keptWindows+10) == 0 {
			sizes = append(sizes, proto.Size(s.merger.ledger))
		}
	}
	if sizes[0] != sizes[1] {
		t.Errorf("the ledger grew from %d to %d bytes", sizes[0], sizes[1])
	}
}

func TestSpansAgreeWithABitmap(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var spans []int64
		var covered [70]bool
		for range 15 {
			from := random.Int64N(60)
			to := from + 1 + random.Int64N(8)
			spans = addSpan(spans, from, to)
			for i := from; i < to; i++ {
				covered[i] = true
			}
			from, to = random.Int64N(70), random.Int64N(70)
			var want int64
			for i := from; i < to; i++ {
				if !covered[i] {
					want++
				}
			}
			if got := uncovered(spans, from, to); got != want || !slices.IsSorted(spans) || len(slices.Compact(slices.Clone(spans))) != len(spans) {
				t.Fatalf("seed %d: %v leave out %d of [%d, %d), want %d", seed, spans, got, from, to, want)
			}
		}
	}
}
