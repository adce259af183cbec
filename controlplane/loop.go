package controlplane

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// refuseLoop refuses a query whose rows could come back to it by way of running queries, and so go
// round and multiply until one of them ended.
func refuseLoop(plan *scrubv1.Plan, queries []*scrubv1.QueryRecord) error {
	if !relays(plan) {
		return nil
	}
	unreached := slices.DeleteFunc(slices.Clone(queries), func(q *scrubv1.QueryRecord) bool {
		return !relays(q.GetPlan()) || !q.RunsAt(time.Now())
	})
	for keys := []string{plan.GetInto()}; len(keys) > 0; keys = keys[1:] {
		for i, q := range unreached {
			if q == nil || !mayRead(q.GetPlan(), keys[0]) {
				continue
			}
			key := q.GetPlan().GetInto()
			if mayRead(plan, key) {
				return status.Errorf(codes.FailedPrecondition, "this query's rows would come back to it through query %s: "+
					"rule that query's key out in WHERE, as with key <> '%s'", q.GetId(), key)
			}
			keys, unreached[i] = append(keys, key), nil
		}
	}
	return nil
}

// relays reports whether a query makes events out of events.
func relays(plan *scrubv1.Plan) bool {
	return plan.GetStream() == schema.EventsStream && plan.GetInto() != ""
}

func mayRead(plan *scrubv1.Plan, key string) bool {
	return engine.MayPass(plan.GetFilter(), func(i int) (engine.Value, bool) {
		return engine.String(key), plan.GetInputs()[i].GetPath()[0] == "key"
	})
}
