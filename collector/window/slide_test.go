package window

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// delivery is a batch of count(*), and when it arrives. Times are those of at.
type delivery struct {
	host                      string
	sequence                  uint64
	from, to, events, arrives int
	lost                      bool
}

// TestSlidingWindowsEqualADirectCount delays and loses batches, and changes collector at random.
func TestSlidingWindowsEqualADirectCount(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		panes, start := 2+r.IntN(20), 100*r.IntN(10)
		end := start + 100*(1+r.IntN(400))
		var deliveries []delivery
		for _, host := range []string{"a", "b"} {
			for from, sequence := start, uint64(1); from < end; sequence++ {
				d := delivery{host: host, sequence: sequence, from: from, to: min(from+100*(1+r.IntN(10)), from/1000*1000+1000, end), events: r.IntN(5)}
				if d.arrives, d.lost = d.to, r.IntN(150) == 0; r.IntN(30) == 0 {
					d.arrives += r.IntN(30_000)
				}
				deliveries, from = append(deliveries, d), d.to
			}
		}
		answers, verdict := slide(t, r, panes, start, end, deliveries)

		whole := true
		for edge := start/1000*1000 + 1000; edge < end+1000; edge += 1000 {
			from, to := edge-1000*panes, min(edge, end)
			if from+1000 <= start && edge < end {
				continue
			}
			from = max(from, start)
			want, complete := 0, true
			for _, d := range deliveries {
				if d.from >= from && d.to <= to {
					if complete = complete && !d.lost; !d.lost {
						want += d.events
					}
				}
			}
			got := answers[at(from)]
			if got.end != at(to) || got.count != want || got.complete != complete {
				t.Fatalf("seed %d: the window from %d to %d is %+v, want %d and %v", seed, from, to, got, want, complete)
			}
			whole = whole && complete
			delete(answers, at(from))
		}
		if len(answers) > 0 || verdict.GetComplete() != whole {
			t.Fatalf("seed %d: windows too many: %v; verdict: %v", seed, answers, verdict)
		}
	}
}

type slid struct {
	end      int64
	count    int
	complete bool
}

// slide returns each window's latest answer, by its start, and the last verdict.
func slide(t *testing.T, r *rand.Rand, panes, start, end int, deliveries []delivery) (answers map[int64]slid, verdict *scrubv1.Completeness) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	s := newStory(t)
	q, tables := s.query, map[int64][]byte{}
	q.Start, q.Deadline, q.Plan.Panes = at(start), at(end), uint32(panes)
	q.Plan.Outputs = []*scrubv1.Output{{Name: "n", Expr: &scrubv1.Expr{Op: scrubv1.Op_OP_INPUT}}}
	program, err := engine.NewProgram(q.Plan, nil)
	check(err)
	resume := func(ledger *scrubv1.Ledger) {
		s.merger = New(q, proto.CloneOf(ledger), 0, Config{Grace: 2 * time.Second}, func(start int64) ([]byte, error) { return tables[start], nil })
	}
	resume(nil)
	s.seal(start, 0, "a", "b")

	answers = map[int64]slid{}
	for now := start; now < end+31_000; now += 500 {
		deliveries = slices.DeleteFunc(slices.Clone(deliveries), func(d delivery) bool {
			if d.arrives > now || d.lost {
				return d.lost
			}
			buffer, batch := program.NewBuffer(engine.Stratum{Rate: 1}, nil), &scrubv1.Batch{Sequence: d.sequence, From: at(d.from), To: at(d.to)}
			for range d.events {
				buffer.Add(raw.Ptr{}, nil)
			}
			for _, chunk := range buffer.Encode() {
				batch.Data = append(batch.Data, chunk.Data...)
			}
			s.apply(&scrubv1.InboxEntry{Host: host(d.host), Batch: batch})
			return true
		})
		if now >= end {
			q.State = scrubv1.QueryState_QUERY_STATE_EXPIRED
		}
		step, err := s.merger.Step(q, time.Unix(0, at(now)))
		check(err)
		for _, result := range step.Results {
			if _, known := answers[result.GetWindowStart()]; known != (result.GetKind() == scrubv1.ResultKind_RESULT_KIND_REVISED) {
				t.Fatalf("out of turn: %v", result)
			}
			for row, err := range engine.Rows(q.Plan, result.GetData()) {
				check(err)
				answers[result.GetWindowStart()] = slid{result.GetWindowEnd(), int(row.GetValues()["n"].GetInt()), result.GetCompleteness().GetComplete()}
			}
		}
		if maps.Copy(tables, step.Tables); r.IntN(4) == 0 {
			resume(step.Ledger)
		}
		verdict = step.End.GetCompleteness()
	}
	return answers, verdict
}

func TestAQueryThatStopsBeforeAWholeWindowStillAnswers(t *testing.T) {
	s := newStory(t, "a")
	s.query.Plan.Panes = 3
	s.batch("a", 500, 1000)
	s.step(1000)
	s.query.Stopped, s.query.State = at(990), scrubv1.QueryState_QUERY_STATE_CANCELLED
	s.batch("a", 1000, 1010, last)
	s.step(1010, "final 500-1000 ok/1", "end ok/1")
}

func TestWaitingToStartIsNoGap(t *testing.T) {
	s := newStory(t)
	s.query.Plan.StartIn = durationpb.New(400 * time.Millisecond)
	s.roster(100, scrubv1.RosterAction_ROSTER_ACTION_JOIN, "a", 1)
	s.seal(500, 0, "a")
	s.batch("a", 502, 1000)
	s.step(1000, "final 500-1000 ok/1")
}
