package agent

import (
	"testing"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestSmallBatchesGoTogetherWhileACollectorIsBusy(t *testing.T) {
	o, q := &outbox{ready: newSignal()}, &queue{id: "q", account: &account{memory: &memory{}}}
	o.open(q)
	var sequence uint64
	push := func(bytes int) {
		sequence++
		o.push(q, &scrubv1.Batch{QueryId: q.id, Sequence: sequence, Data: make([]byte, bytes)}, 0)
	}
	takes := func(want int) {
		t.Helper()
		if batches, _, _ := o.take(1 << 20); len(batches) != want {
			t.Fatalf("a message has %d batches, want %d", len(batches), want)
		}
	}
	push(10)
	takes(1)
	for range 3 {
		push(10)
		takes(0)
	}
	o.acknowledge([]*scrubv1.Ack{{QueryId: q.id, Sequence: 1}})
	takes(3)
	push(batchBytes)
	takes(1)
}
