package hostsdk_test

import (
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
)

func TestAClockThatJumpsPastTheDeadlineIsNoCleanEnd(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{Logger: (&logs{}).logger()})
	bids := hostsdk.NewStream[Bid](host, "bid")
	q := run(t, host, fleet, "bid", `SELECT count(*) FROM bid FOR 1h`)
	fleet.SetFaults(agenttest.Faults{TTL: 4 * time.Second, Skew: 2 * time.Hour})
	agenttest.Eventually(t, "the query is gone", func() bool { return !bids.Enabled() && host.Status().Bytes == 0 })
	for _, batch := range q.Batches() {
		if batch.GetLast() {
			t.Errorf("the host says that it owes nothing after %v", batch)
		}
	}
}

func TestAStaggeredStartLosesNothing(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	bids := hostsdk.NewStream[Bid](host, "bid")
	fleet.SetFaults(agenttest.Faults{Stagger: 200 * time.Millisecond})
	q := run(t, host, fleet, "bid", `SELECT count(*) FROM bid FOR 1h`)
	bids.Log(ctx, &Bid{})
	expect(t, q.Finish().Text, "1")
	if first := q.Batches()[0]; first.GetTo()-first.GetFrom() < int64(200*time.Millisecond) || gaps(t, q.Batches()) > 0 {
		t.Errorf("the batches are %v", q.Batches())
	}
}
