package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// callTime bounds a call to a control plane, which may be frozen.
const callTime = 15 * time.Second

// A lane runs one query after another on a stream of its own, so that a host can tell from Enabled
// which query is reading it.
type lane struct {
	stream, sql string
	// Each query lives for between one and two times life, and rest passes before the next.
	life, rest time.Duration
}

const tallySQL = "SELECT _host AS host, count(*) AS n, min(seq) AS lo, max(seq) AS hi, sum(worth) AS worth FROM %s GROUP BY 1"

var lanes = []*lane{
	{stream: "brief", sql: tallySQL + " WINDOW 1s", life: 4 * time.Second, rest: 200 * time.Millisecond},
	{stream: "lasting", sql: tallySQL + " WINDOW 1s", life: 30 * time.Second, rest: time.Second},
	{stream: "totals", sql: tallySQL, life: 2 * time.Second, rest: 4 * time.Second},
	{stream: "plain", sql: "SELECT _host AS host, * FROM %s", life: 3 * time.Second, rest: time.Second},
}

func (l *lane) index() int   { return slices.Index(lanes, l) }
func (l *lane) text() string { return fmt.Sprintf(l.sql, l.stream) }

func laneOf(q *scrubv1.Query) *lane {
	return lanes[slices.IndexFunc(lanes, func(l *lane) bool { return strings.HasPrefix(q.GetSql(), l.text()) })]
}

// askers are the users. They ask at either control plane, and follow each query to its end.
type askers struct {
	planes  []scrubv1.ControlServiceClient
	history *history

	stopAsking       context.CancelFunc
	asking, watching sync.WaitGroup
}

func (a *askers) anyPlane() scrubv1.ControlServiceClient { return a.planes[rand.N(len(a.planes))] }

func (a *askers) start(ctx context.Context, seed uint64) {
	var asking context.Context
	asking, a.stopAsking = context.WithCancel(ctx)
	for i, l := range lanes {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		a.asking.Go(func() {
			for pause := time.Duration(0); serve.Sleep(asking, pause); {
				pause = a.ask(ctx, a.anyPlane(), l, (l.life + time.Duration(random.Int64N(int64(l.life)))).Round(time.Millisecond))
			}
		})
	}
}

// ask starts a query and its watcher, and returns the time until the next is due.
func (a *askers) ask(ctx context.Context, plane scrubv1.ControlServiceClient, l *lane, life time.Duration) time.Duration {
	calling, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	created, err := plane.CreateQuery(calling, &scrubv1.CreateQueryRequest{Sql: fmt.Sprintf("%s FOR %dms", l.text(), life.Milliseconds())})
	if err != nil {
		a.history.refused(err)
		return 250 * time.Millisecond
	}
	r := a.history.open(created.GetQuery())
	a.watching.Go(func() {
		for cursor := ""; !a.watch(ctx, r, &cursor) && serve.Sleep(ctx, 100*time.Millisecond); {
		}
	})
	return life + l.rest
}

// watch follows a query from a cursor for as long as it can, and reports whether it got to the end.
func (a *askers) watch(ctx context.Context, r *results, cursor *string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.anyPlane().WatchResults(ctx, &scrubv1.WatchResultsRequest{Id: r.query.GetId(), Cursor: *cursor})
	for err == nil {
		var response *scrubv1.WatchResultsResponse
		response, err = stream.Recv()
		update := response.GetUpdate()
		if a.history.record(r, update); update.GetCursor() != "" {
			*cursor = update.GetCursor()
		}
		if update.GetEnd() != nil {
			return true
		}
	}
	return false
}

// finish cancels what is running and reads it to the end.
func (a *askers) finish(t *testing.T) {
	a.stopAsking()
	a.asking.Wait()
	testenv.Eventually(t, "every query to end", func() error {
		list, err := a.anyPlane().ListQueries(t.Context(), &scrubv1.ListQueriesRequest{IncludeEnded: true})
		for _, q := range list.GetQueries() {
			if q.GetTimeLeft() != nil {
				_, err := a.anyPlane().CancelQuery(t.Context(), &scrubv1.CancelQueryRequest{Id: q.GetId()})
				return errors.Join(fmt.Errorf("%s was running", q.GetId()), err)
			}
		}
		return err
	})
	testenv.Eventually(t, "every watcher to be told the end", a.history.allEnded)
}

func (a *askers) wait() {
	a.asking.Wait()
	a.watching.Wait()
}
