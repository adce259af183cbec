package replay

import (
	"context"

	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/send"
)

// worker sends and compares one request at a time.
type worker struct {
	*run
	toTarget, toBaseline *send.Sender
	result               score.Result
}

func newWorker(r *run) *worker {
	w := &worker{run: r, toTarget: r.target.NewSender()}
	if r.baseline != nil {
		w.toBaseline = r.baseline.NewSender()
	}
	return w
}

// work takes rows until there are none or ctx ends. A request that is cut short
// by ctx gives no result.
func (w *worker) work(ctx context.Context) {
	defer w.toTarget.Close()
	if w.toBaseline != nil {
		defer w.toBaseline.Close()
	}
	r := &w.result
	for i := w.next.Add(1) - 1; i < int64(w.table.Len()); i = w.next.Add(1) - 1 {
		*r = score.Result{Group: w.table.Group(int(i))}
		r.Endpoint, r.History = w.endpoints.Of(&r.Group), score.HistoryOf(&r.Group)
		lag := w.pace.awaitTurn(ctx, r.Request.Time)
		if ctx.Err() != nil {
			return
		}
		if w.baseline == nil {
			w.againstRecording(ctx, r)
		} else {
			w.againstBaseline(ctx, r)
		}
		if ctx.Err() != nil {
			return
		}
		w.add(r, lag)
	}
}

func (w *worker) send(ctx context.Context, s *server, by *send.Sender, q *request.Record, keepBody bool) (request.Answer, error) {
	answer, err := by.Send(q, keepBody)
	if ctx.Err() == nil {
		w.note(s, q.Protocol, err)
	}
	return answer, err
}

// ask sends r's request to the target, and reports whether that succeeded.
func (w *worker) ask(ctx context.Context, r *score.Result, keepBody bool) (request.Answer, bool) {
	now, err := w.send(ctx, w.target, w.toTarget, &r.Request, keepBody)
	r.Err, r.Status, r.Message, r.Now = err, now.Status, now.Message, now.Latency
	return now, err == nil && r.Request.Protocol.Success(now.Status)
}

func (w *worker) againstRecording(ctx context.Context, r *score.Result) {
	r.Before = r.Latency
	now, success := w.ask(ctx, r, len(r.Answers) > 0)
	if was := score.Recorded(&r.Group, now.Status); success && was != nil {
		r.Diffs, r.Compared = r.Endpoint.Compare(&r.Request, was, &now), true
	}
}

// againstBaseline asks the baseline, then the target, and if they disagree the
// baseline again. In that order, a clock that ticked before the target's answer
// has also ticked between the baseline's two.
func (w *worker) againstBaseline(ctx context.Context, r *score.Result) {
	q := &r.Request
	old, oldErr := w.send(ctx, w.baseline, w.toBaseline, q, true)
	borrowed := oldErr == nil && !r.History.Usable()
	if borrowed {
		r.History.Add(old.Status)
	}
	r.Before = old.Latency
	now, success := w.ask(ctx, r, true)

	likeForLike := success && oldErr == nil && old.Status == now.Status && old.BodyRecorded
	switch was := score.Recorded(&r.Group, now.Status); {
	case likeForLike:
		r.Diffs, r.Compared = r.Endpoint.Compare(q, &old, &now), true
	case success && was != nil:
		r.Diffs, r.Compared = r.Endpoint.Compare(q, was, &now), true
	case success:
		// Where the baseline is the history, its other status is judged instead.
		r.Uncompared = !borrowed || old.Status == now.Status
	}
	bodiesDisagree, statusesDisagree := likeForLike && len(r.Diffs) > 0, borrowed && r.Err == nil && old.Status != now.Status
	if !bodiesDisagree && !statusesDisagree {
		return
	}

	first := old.Clone() // the next answer takes its memory
	if w.pace.awaitRate(ctx); ctx.Err() != nil {
		return
	}
	if second, err := w.send(ctx, w.baseline, w.toBaseline, q, true); err == nil {
		if likeForLike {
			r.Endpoint.Learn(q, &first, &second, diff.VariesBaseline)
			// Compared anew, as knowing the noise pairs the elements of lists better.
			r.Diffs = r.Endpoint.Compare(q, &first, &now)
		}
		if borrowed {
			r.History.Add(second.Status)
		}
	}
}
