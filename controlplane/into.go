package controlplane

import (
	"context"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// awaitArchive holds back the End of a query with INTO until its events are in the archive. If that
// takes longer than the server's patience, the End says where they are instead.
func (w *watcher) awaitArchive(ctx context.Context, end *scrubv1.End) error {
	if w.query.GetPlan().GetInto() == "" || w.head.End == nil {
		return nil
	}
	for deadline := time.Now().Add(w.cfg.Patience); ; {
		pending, lost := w.delivery(ctx)
		if pending == "" || time.Now().After(deadline) {
			for _, reason := range []string{pending, lost} {
				if reason != "" {
					spoil(end, reason)
				}
			}
			return nil
		}
		if w.isStopping() {
			return serve.ErrStopping
		}
		if !serve.Sleep(ctx, maxPoll) {
			return ctx.Err()
		}
	}
}

// delivery says why events are not in the archive yet, and why some never will be.
func (w *watcher) delivery(ctx context.Context) (pending, lost string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d, err := w.store.Delivery(ctx, w.query)
	switch {
	case err != nil:
		pending = "it is not known whether the events are in the archive: " + err.Error()
	case d.Forwarded < w.head.Last:
		pending = "no collector has sent the last answers INTO their key yet"
	case len(d.Spools) > 0:
		pending = "events may not be in the archive yet. They are safe in " + strings.Join(d.Spools, " and ") +
			", and follow once a collector there can reach the archive"
	}
	return pending, d.Undelivered
}
