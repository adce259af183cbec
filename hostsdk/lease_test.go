package hostsdk_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// gaps counts the places where batches do not follow on from each other.
func gaps(t *testing.T, batches []*scrubv1.Batch) (n int) {
	t.Helper()
	for i, b := range batches {
		if b.GetSequence() != uint64(i+1) || b.GetTo() <= b.GetFrom() || i > 0 && b.GetFrom() < batches[i-1].GetTo() {
			t.Fatalf("batch %d is %v", i+1, b)
		}
		if i > 0 && b.GetFrom() > batches[i-1].GetTo() {
			n++
		}
	}
	return n
}

func TestEventsFallInTheWindowOfTheirTime(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT count(*) AS n, max(_time) AS last FROM bid WINDOW 1s FOR 3s`)
	logged := int64(0)
	for ; time.Until(q.Deadline()) > time.Second; logged++ {
		bids.Log(ctx, &Bid{})
		time.Sleep(50 * time.Microsecond)
	}
	batches := q.Wait()
	if gaps(t, batches) != 0 || batches[len(batches)-1].GetTo() != q.Deadline().UnixNano() {
		t.Errorf("the batches do not tile the query's life: %v", batches)
	}
	counted := int64(0)
	for _, b := range batches {
		end := time.Unix(0, b.GetFrom()).Truncate(time.Second).Add(time.Second)
		row := q.Answer([]*scrubv1.Batch{b}).Rows[0].GetValues()
		if b.GetTo() > end.UnixNano() || !row["last"].GetTime().AsTime().Before(end) && !b.GetCounters().GetBlurred() {
			t.Errorf("the window that ends at %v has the batch %v, with %v", end, b, row)
		}
		counted += row["n"].GetInt()
	}
	// Only the last event can have been logged after the deadline.
	if counted != logged && counted != logged-1 {
		t.Errorf("%d events were logged, and %d counted", logged, counted)
	}
}

func TestALeaseLapsesWithoutRenewalAndResumesWithAGap(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{Logger: (&logs{}).logger()})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT count(*) FROM bid FOR 1h`)
	bids.Log(ctx, &Bid{})
	fleet.SetFaults(agenttest.Faults{TTL: 500 * time.Millisecond})
	fleet.SetFaults(agenttest.Faults{Silent: true})
	agenttest.Eventually(t, "the lease lapses", func() bool { return !bids.Enabled() })
	bids.Log(ctx, &Bid{})
	fleet.SetFaults(agenttest.Faults{})
	agenttest.Eventually(t, "the query resumes", bids.Enabled)
	bids.Log(ctx, &Bid{})
	if expect(t, q.Finish().Text, "2"); gaps(t, q.Batches()) == 0 {
		t.Errorf("the batches hide the lapse: %v", q.Batches())
	}
}

func TestAQueryStopsAtItsDeadlineUnlessExtended(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := fleet.Run("bid", `SELECT count(*) FROM bid FOR 1s`)
	q.Wait()
	if bids.Enabled() {
		t.Error("the stream is enabled after the deadline")
	}
	q.Extend(time.Hour)
	agenttest.Eventually(t, "the query resumes", bids.Enabled)
	bids.Log(ctx, &Bid{})
	expect(t, q.Finish().Text, "1")
}

func TestBatchesAreSentAgainUntilAcknowledged(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{Logger: (&logs{}).logger()})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT slot FROM bid`)
	fleet.SetFaults(agenttest.Faults{HangUp: true})
	bids.Log(ctx, &Bid{Slot: 1})
	agenttest.Eventually(t, "a batch is repeated", func() bool { return q.Repeats() > 1 })
	bids.Log(ctx, &Bid{Slot: 2})
	fleet.SetFaults(agenttest.Faults{})
	if expect(t, q.Finish().Text, "1", "2"); gaps(t, q.Batches()) != 0 {
		t.Errorf("the batches have gaps: %v", q.Batches())
	}
}

func TestAHostStopsOnceItHasSentTheLimit(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT slot FROM bid LIMIT 3 FOR 1h`)
	for range 5 {
		bids.Log(ctx, &Bid{})
	}
	if rows := q.Answer(q.Wait()).Rows; len(rows) < 3 || bids.Enabled() {
		t.Errorf("%d rows came; enabled: %v", len(rows), bids.Enabled())
	}
}

func TestAHostRejectsWhatItCannotRunWithAReason(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{MaxQueries: 1})
	hostsdk.NewStream[Bid](host, "bid")
	plan, err := fleet.Compile("bid", `SELECT lower(exchange) FROM bid`)
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*scrubv1.Plan){
		"no stream":  func(p *scrubv1.Plan) { p.Stream = "other" },
		"version":    func(p *scrubv1.Plan) { p.Version++ },
		"function":   func(p *scrubv1.Plan) { p.Outputs[0].Expr.Function = "novel" },
		"no input 9": func(p *scrubv1.Plan) { p.Outputs[0].Expr.Args[0].Input = 9 },
		"takes it":   func(p *scrubv1.Plan) { p.Inputs[0].Kind = schema.Time },
		"secret":     func(p *scrubv1.Plan) { p.Inputs[0].Path = []string{"email"} },
		"too old": func(p *scrubv1.Plan) {
			p.Outputs[0].ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
		},
	} {
		changed := proto.CloneOf(plan)
		change(changed)
		if _, reason := fleet.Lease(changed); !strings.Contains(reason, want) {
			t.Errorf("the reason is %q, want %q", reason, want)
		}
	}
	fleet.Lease(plan)
	if _, reason := fleet.Lease(plan); !strings.Contains(reason, "MaxQueries") {
		t.Errorf("past the limit, the reason is %q", reason)
	}
}

func TestSampledCountsAreScaled(t *testing.T) {
	t.Parallel()
	const events = 200_000
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT count(*) AS n FROM bid SAMPLE 10% EVENTS`)
	for range events {
		bids.Log(ctx, &Bid{})
	}
	expectEstimate(t, q.Finish(), events)
}

// expectEstimate allows four times the margin of the interval, which chance exceeds once in 10^14 runs.
func expectEstimate(t *testing.T, answer agenttest.Answer, truth int) {
	t.Helper()
	n, e := float64(answer.Rows[0].GetValues()["n"].GetInt()), answer.Rows[0].GetEstimates()["n"]
	if margin := 4 * (e.GetHigh() - n); e == nil || n-margin > float64(truth) || n+margin < float64(truth) {
		t.Errorf("the estimate of %d is %v", truth, answer.Rows[0])
	}
	if c := answer.Counters; int(c.GetSampledOut()+c.GetPassed()) != truth {
		t.Errorf("the counters of %d events are %v", truth, c)
	}
}

func TestOnlyTheCostlyQueryIsSampledToSaveCPU(t *testing.T) {
	t.Parallel()
	const events = 20_000
	host, fleet := start(t, hostsdk.Config{CPUShare: 0.02})
	bids := hostsdk.NewStream[Bid](host, "bid")
	costly := run(t, host, fleet, "bid", `SELECT count(*) AS n FROM bid WHERE exchange ~ '(a|b)+[cd]\d'`)
	cheap := run(t, host, fleet, "bid", `SELECT count(*) FROM bid WHERE slot = 7`)
	text := strings.Repeat("ab", 10_000) + "c1"
	for i := range events {
		bids.Log(ctx, &Bid{Exchange: text, Slot: i % 100})
	}
	answer := costly.Finish()
	if expectEstimate(t, answer, events); answer.Counters.GetThrottledRate() == 0 {
		t.Errorf("the counters do not say that the rate was lowered: %v", answer.Counters)
	}
	answer = cheap.Finish()
	if expect(t, answer.Text, fmt.Sprint(events/100)); answer.Rows[0].GetEstimates() != nil {
		t.Errorf("the cheap query gave %v", answer.Rows[0])
	}
}
