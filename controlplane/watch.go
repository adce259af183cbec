package controlplane

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/sql"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// Watchers poll, because a blocking read would tie up one of Redis's few pooled connections for each.
	// The pause grows while there is no news.
	minPoll, maxPoll = 5 * time.Millisecond, 50 * time.Millisecond
	progressInterval = time.Second
	// longestWait bounds the wait for a collector that is at work on an ended query but never finishes.
	longestWait = 5 * time.Minute
)

func (c control) RunQuery(request *scrubv1.RunQueryRequest, stream scrubv1.ControlService_RunQueryServer) error {
	if request.GetExplain() || sql.IsExplain(request.GetSql(), c.sqlLimits()) {
		return c.explain(request, stream)
	}
	q, err := c.create(stream.Context(), request.GetSql(), request.GetParameters())
	if err != nil {
		return err
	}
	w := &watcher{Server: c.Server, query: q, send: func(update *scrubv1.Update) error {
		return stream.Send(&scrubv1.RunQueryResponse{Update: update})
	}}
	// If it is the server that is going, the caller can resume at another replica.
	if err = w.run(stream.Context()); err != nil && !c.isStopping() {
		c.abandon(stream.Context(), q)
	}
	return err
}

func (c control) WatchResults(request *scrubv1.WatchResultsRequest, stream scrubv1.ControlService_WatchResultsServer) error {
	at, err := parseCursor(request.GetCursor())
	if err != nil {
		return err
	}
	q, err := c.queries.Get(stream.Context(), request.GetId())
	if err != nil {
		return queryError(request.GetId(), err)
	}
	if err := maySee(stream.Context(), q.GetPlan()); err != nil {
		return err
	}
	if q.GetPlan().GetTrace() != nil {
		return status.Errorf(codes.FailedPrecondition, "%s is a trace, whose timelines go only to whoever started it", q.GetId())
	}
	audit(stream.Context(), "read", q)
	w := &watcher{Server: c.Server, query: q, cursor: at, send: func(update *scrubv1.Update) error {
		return stream.Send(&scrubv1.WatchResultsResponse{Update: update})
	}}
	return w.run(stream.Context())
}

// watcher follows one query for one caller. A slow caller holds up nothing but its own watcher, and
// is told if results were trimmed before it got to them.
type watcher struct {
	*Server
	query  *scrubv1.QueryRecord
	cursor cursor
	send   func(*scrubv1.Update) error

	head      store.Head // the latest that could be read
	trouble   error      // why the latest read failed
	running   string     // the running total that was sent last
	lastFinal int64      // the start of the latest final answer sent
	damage    error      // why some stored result could not be decoded

	began, active, progressed time.Time // active is the last sign of a collector's work
}

func (w *watcher) run(ctx context.Context) error {
	w.counts.watchers.Add(1)
	defer w.counts.watchers.Add(-1)
	w.began, w.active = time.Now(), time.Now()
	if err := w.sendQuery(); err != nil {
		return err
	}
	// The last answer is due just after the query's end, so the pause shrinks around that.
	for pause := minPoll; ; pause = min(2*pause, maxPoll, max(minPoll, time.Until(w.query.End()).Abs()/2)) {
		before := w.cursor
		if err := w.poll(ctx); err != nil {
			return err
		}
		if err := w.followQuery(); err != nil {
			return err
		}
		if end := w.ending(); end != nil {
			if err := w.awaitArchive(ctx, end); err != nil {
				return err
			}
			return w.sendEnd(end)
		}
		if err := w.sendProgress(); err != nil {
			return err
		}
		if w.isStopping() {
			return serve.ErrStopping
		}
		if w.cursor != before {
			pause, w.active = minPoll/2, time.Now()
		} else if !serve.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (w *watcher) sendQuery() error {
	return w.send(&scrubv1.Update{Event: &scrubv1.Update_Query{Query: describe(w.query)}})
}

// followQuery passes on an extension or a cancellation. The mirror may be behind what the watcher began with.
func (w *watcher) followQuery() error {
	q := w.mirror.Query(w.query.GetId())
	if q.GetDeadline() <= w.query.GetDeadline() && q.GetStopped() <= w.query.GetStopped() {
		return nil
	}
	w.query = q
	return w.sendQuery()
}

// poll sends what is new in Redis. It returns only errors in sending: those in reading go in trouble.
func (w *watcher) poll(ctx context.Context) error {
	reading, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var head store.Head
	if head, w.trouble = w.store.Head(reading, w.query); w.trouble != nil {
		return nil
	}
	if head.Pulse != w.head.Pulse {
		w.active = time.Now()
	}
	if w.head = head; head.Born == 0 {
		return nil
	}
	if skipped := w.cursor.align(head); skipped > 0 {
		return w.send(&scrubv1.Update{Event: &scrubv1.Update_Trimmed{Trimmed: &scrubv1.Trimmed{Results: uint64(skipped)}}, Cursor: w.cursor.String()})
	}
	if w.cursor.after < head.Last {
		var results []store.Result
		results, w.trouble = w.store.Results(reading, w.query, head, w.cursor.after)
		for _, result := range results {
			w.cursor.after++
			if err := w.sendResult(result); err != nil {
				return err
			}
		}
	} else if head.Running != w.running {
		var total store.Result
		if total, w.trouble = w.store.Running(reading, w.query); total.StoredResult != nil {
			w.running = head.Running
			return w.sendResult(total)
		}
	}
	return nil
}

// ending returns the End once it is time for one: the stored verdict, or else why there will be none.
func (w *watcher) ending() *scrubv1.End {
	if w.head.End != nil && w.cursor.after >= w.head.Last {
		return w.head.End
	}
	overdue := min(time.Since(w.query.End()), time.Since(w.began))
	idle := min(overdue, time.Since(w.active))
	var reason string
	switch {
	case w.query.RunsAt(time.Now()):
		return nil
	case w.trouble == nil && w.head.Born == 0 && time.Since(w.query.End()) > w.cfg.Patience:
		reason = "Redis no longer has this query's results: it lost them or was restarted"
	case idle < w.cfg.Patience && (overdue < longestWait || w.head.End != nil):
		return nil
	case w.trouble != nil:
		reason = "the results could not be read: " + w.trouble.Error()
	default:
		reason = "no collector has finished the query; check that one is running and can reach Redis, then ask for the results again"
	}
	end := &scrubv1.End{State: describe(w.query).GetState(), Completeness: &scrubv1.Completeness{
		Hosts: w.head.Progress.GetHosts(), Events: w.head.Progress.GetEvents(),
	}}
	spoil(end, reason)
	return end
}

// sendEnd adds what this reader has missed to the verdict on the query.
func (w *watcher) sendEnd(end *scrubv1.End) error {
	if w.cursor.skipped > 0 {
		spoil(end, fmt.Sprintf("%d stored results were removed before they were read, to stay within the limit on one query's results", w.cursor.skipped))
	}
	if w.damage != nil {
		spoil(end, "some results could not be decoded: "+w.damage.Error())
	}
	return w.send(&scrubv1.Update{Event: &scrubv1.Update_End{End: end}, Cursor: w.cursor.String()})
}

func spoil(end *scrubv1.End, reason string) {
	end.Completeness.Complete = proto.Bool(false)
	end.Completeness.Reasons = append(end.Completeness.Reasons, reason)
}

func (w *watcher) sendProgress() error {
	// The first goes out as soon as a collector has something to say.
	settling := w.head.Progress == nil && time.Since(w.began) < progressInterval
	if settling || w.head.End != nil || time.Since(w.progressed) < progressInterval {
		return nil
	}
	w.progressed = time.Now()
	progress := &scrubv1.Progress{}
	proto.Merge(progress, w.head.Progress)
	progress.TimeLeft = timeLeft(w.query)
	work := w.mirror.Work()
	for _, err := range []error{w.trouble, work.Stale} {
		if err != nil {
			progress.Warnings = append(progress.Warnings, err.Error())
		}
	}
	if len(work.Collectors) == 0 {
		progress.Warnings = append(progress.Warnings, "no collector is running")
	} else if w.head.Progress != nil && progress.GetHosts() == 0 && progress.GetTimeLeft() != nil {
		progress.Warnings = append(progress.Warnings, "no attached host has this stream and matches the query")
	}
	progress.Warnings = append(progress.Warnings, sql.Doubts(w.query.GetPlan())...)
	return w.send(&scrubv1.Update{Event: &scrubv1.Update_Progress{Progress: progress}})
}
