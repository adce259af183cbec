package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scrub/scrub/integration/testenv"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// reader follows a query as a client should, and keeps what it has been told.
type reader struct {
	t    testing.TB
	recv func() (*scrubv1.Update, error)

	query    *scrubv1.Query
	progress *scrubv1.Progress
	cursor   string
	messages int
	trimmed  uint64
	rows     []*scrubv1.Row    // of a query that streams them
	running  *scrubv1.Result   // the latest running total
	answers  []*scrubv1.Result // by window, with revisions applied
	revised  int
	end      *scrubv1.End

	partial []*scrubv1.Row
}

func (p *plane) watch(id, cursor string) *reader {
	ctx, cancel := context.WithTimeout(p.t.Context(), testenv.Patience)
	p.t.Cleanup(cancel)
	stream := must(p.WatchResults(ctx, &scrubv1.WatchResultsRequest{Id: id, Cursor: cursor}))(p.t)
	return &reader{t: p.t, recv: func() (*scrubv1.Update, error) {
		response, err := stream.Recv()
		return response.GetUpdate(), err
	}}
}

func (p *plane) run(ctx context.Context, sql string) *reader {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	p.t.Cleanup(cancel)
	stream := must(p.RunQuery(ctx, &scrubv1.RunQueryRequest{Sql: sql}))(p.t)
	r := &reader{t: p.t, recv: func() (*scrubv1.Update, error) {
		response, err := stream.Recv()
		return response.GetUpdate(), err
	}}
	return r.until(func() bool { return r.query != nil })
}

func (r *reader) until(done func() bool) *reader {
	r.t.Helper()
	for !done() {
		update, err := r.recv()
		if err != nil {
			r.t.Fatalf("%s: %v\nprogress: %v\nanswers: %.2000s\nend: %v", r.query.GetSql(), err, r.progress, fmt.Sprint(r.answers), r.end)
		}
		r.take(update)
	}
	return r
}

func (r *reader) toEnd() *reader {
	r.t.Helper()
	return r.until(func() bool { return r.end != nil })
}

func (r *reader) take(update *scrubv1.Update) {
	if update.GetCursor() != "" {
		r.cursor = update.GetCursor()
	}
	switch event := update.GetEvent().(type) {
	case *scrubv1.Update_Query:
		r.query = event.Query
	case *scrubv1.Update_Progress:
		r.progress = event.Progress
	case *scrubv1.Update_Trimmed:
		r.trimmed += event.Trimmed.GetResults()
	case *scrubv1.Update_End:
		r.end = event.End
	case *scrubv1.Update_Result:
		r.messages++
		if r.partial = append(r.partial, event.Result.GetRows()...); !event.Result.GetMore() {
			event.Result.Rows, r.partial = r.partial, nil
			r.takeResult(event.Result)
		}
	}
}

func (r *reader) takeResult(result *scrubv1.Result) {
	switch result.GetKind() {
	case scrubv1.ResultKind_RESULT_KIND_ROWS:
		r.rows = append(r.rows, result.GetRows()...)
	case scrubv1.ResultKind_RESULT_KIND_RUNNING:
		r.running = result
	case scrubv1.ResultKind_RESULT_KIND_FINAL:
		r.answers = append(r.answers, result)
	case scrubv1.ResultKind_RESULT_KIND_REVISED:
		r.revised++
		i := slices.IndexFunc(r.answers, func(old *scrubv1.Result) bool {
			return old.GetWindowStart().AsTime().Equal(result.GetWindowStart().AsTime())
		})
		if i >= 0 {
			r.answers[i] = result
		}
	}
}

// sum adds up an integer column over results.
func sum(column string, results ...*scrubv1.Result) (total int64) {
	for _, result := range results {
		for _, row := range result.GetRows() {
			total += row.GetValues()[column].GetInt()
		}
	}
	return total
}

func (r *reader) wantComplete(hosts uint32) *reader {
	r.t.Helper()
	if verdict := r.end.GetCompleteness(); !verdict.GetComplete() || verdict.GetHosts() != hosts {
		r.t.Fatalf("%s: want a complete answer from %d hosts, got %v", r.query.GetSql(), hosts, verdict)
	}
	return r
}

func (r *reader) wantIncomplete(reason string) *reader {
	r.t.Helper()
	if verdict := r.end.GetCompleteness(); verdict.GetComplete() || !strings.Contains(verdict.String(), reason) {
		r.t.Fatalf("%s: want an incomplete answer that mentions %q, got %v", r.query.GetSql(), reason, verdict)
	}
	return r
}

func (r *reader) wantCount(want int64) *reader {
	r.t.Helper()
	if got := sum("n", r.answers...); got != want {
		r.t.Fatalf("%s: counted %d, want %d", r.query.GetSql(), got, want)
	}
	return r
}
