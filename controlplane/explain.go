package controlplane

import (
	"context"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/controlplane/assign"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// explain answers EXPLAIN as if it were a query of rows. It writes nothing, and no host hears of it.
func (s *Server) explain(request *scrubv1.RunQueryRequest, stream scrubv1.ControlService_RunQueryServer) error {
	ctx, cancel := context.WithTimeout(stream.Context(), callTimeout)
	defer cancel()
	if err := s.mirror.Sync(ctx); err != nil {
		return rpcError(err)
	}
	plan, err := s.compile(request.GetSql(), request.GetParameters())
	if err != nil {
		return err
	}
	q := &scrubv1.QueryRecord{Sql: request.GetSql(), Parameters: request.GetParameters(), Plan: plan}
	schedule(q, time.Now())
	result := &scrubv1.Result{Kind: scrubv1.ResultKind_RESULT_KIND_ROWS}
	for _, step := range sql.Explain(plan, s.chosenHosts) {
		result.Rows = append(result.Rows, &scrubv1.Row{Values: map[string]*scrubv1.Value{
			"step": engine.String(step.Name).Proto(), "detail": engine.String(step.Detail).Proto(),
		}})
	}
	query := &scrubv1.Query{
		Sql: q.GetSql(), State: scrubv1.QueryState_QUERY_STATE_EXPIRED, Shape: scrubv1.ResultShape_RESULT_SHAPE_ROWS,
		Columns:   []*scrubv1.ResultColumn{{Name: "step", Kind: schema.String}, {Name: "detail", Kind: schema.String}},
		Explained: describe(q),
	}
	end := &scrubv1.End{State: query.GetState(), Completeness: &scrubv1.Completeness{Complete: proto.Bool(true)}}
	for _, update := range []*scrubv1.Update{
		{Event: &scrubv1.Update_Query{Query: query}}, {Event: &scrubv1.Update_Result{Result: result}}, {Event: &scrubv1.Update_End{End: end}},
	} {
		if err := stream.Send(&scrubv1.RunQueryResponse{Update: update}); err != nil {
			return err
		}
	}
	return nil
}

// chosenHosts says which hosts a plan would go to now.
func (s *Server) chosenHosts(plan *scrubv1.Plan) string {
	const maxNamed = 5
	hosts, matched := s.mirror.Hosts(), 0
	unsampled := &scrubv1.QueryRecord{Plan: &scrubv1.Plan{Stream: plan.GetStream(), Inputs: plan.GetInputs(), Filter: plan.GetFilter()}}
	byService := map[string][]string{}
	for _, host := range hosts {
		if info := host.GetInfo(); assign.Chooses(unsampled, host) {
			byService[info.GetService()] = append(byService[info.GetService()], info.GetName())
			matched++
		}
	}
	var services []string
	for _, service := range slices.Sorted(maps.Keys(byService)) {
		if names := byService[service]; len(names) > maxNamed {
			services = append(services, fmt.Sprintf("%s (%d hosts)", service, len(names)))
		} else {
			services = append(services, fmt.Sprintf("%s (%s)", service, strings.Join(slices.Sorted(slices.Values(names)), ", ")))
		}
	}
	text := fmt.Sprintf("%d of the %d that have %s", matched, s.hostsWith(plan.GetStream()), plan.GetStream())
	if matched > 0 {
		text += ": " + strings.Join(services, ", ")
	}
	if sample := plan.GetSampling().GetHosts(); sample != nil {
		assign.Draw(&scrubv1.QueryRecord{Plan: plan}, hosts, mathrand.Shuffle)
		text = fmt.Sprintf("%d, drawn at random from %s", sample.GetChosen(), text)
	}
	return text
}
