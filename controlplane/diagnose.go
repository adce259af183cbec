package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/scrub/scrub/controlplane/funnel"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func (c control) DiagnoseQuery(ctx context.Context, request *scrubv1.DiagnoseQueryRequest) (*scrubv1.DiagnoseQueryResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	q, err := c.queries.Get(ctx, request.GetId())
	if err != nil {
		return nil, queryError(request.GetId(), err)
	}
	head, err := c.store.Head(ctx, q)
	if err != nil {
		return nil, rpcError(err)
	}
	ledger, err := c.store.Ledger(ctx, q)
	if err != nil {
		return nil, rpcError(err)
	}
	diagnosis := funnel.Diagnose(funnel.Facts{
		Query: q, Ledger: ledger, End: head.End, Stored: head.Born != 0, Collectors: len(c.mirror.Work().Collectors), Now: time.Now(),
	})
	diagnosis.Query = describe(q)
	return &scrubv1.DiagnoseQueryResponse{Diagnosis: diagnosis}, nil
}

// countHosts notes in a new query the top of its funnel, which the fleet will not show later.
func countHosts(q *scrubv1.QueryRecord, fleet []*scrubv1.HostRecord) {
	parts := scrubv1.Parts(q)
	for _, host := range fleet {
		has := slices.ContainsFunc(parts, func(part *scrubv1.QueryRecord) bool {
			_, has := host.GetStreams()[part.GetPlan().GetStream()]
			return has
		})
		if has {
			q.HostsWithStream++
		}
		if has || !schema.IsCollector(host) {
			q.HostsAttached++
		}
	}
}

// hostsWith counts the attached hosts that have a stream.
func (s *Server) hostsWith(stream string) uint32 {
	q := &scrubv1.QueryRecord{Plan: &scrubv1.Plan{Stream: stream}}
	countHosts(q, s.mirror.Hosts())
	return q.GetHostsWithStream()
}
