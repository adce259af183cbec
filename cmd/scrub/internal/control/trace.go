package control

import (
	"context"
	"sync"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Trace runs a trace, and gives handle its updates up to the End. When ctx ends it cancels the trace
// and reads on, so that handle gets what there is. A trace does not outlive its connection.
func (c *Client) Trace(ctx context.Context, request *scrubv1.RunTraceRequest, handle func(*scrubv1.RunTraceResponse) error) error {
	var canceller sync.WaitGroup
	defer canceller.Wait()
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReading()
	stream, err := c.RunTrace(reading, request)
	for first := true; err == nil; first = false {
		var update *scrubv1.RunTraceResponse
		if update, err = stream.Recv(); err != nil {
			break
		}
		if first {
			canceller.Go(func() {
				defer stopReading()
				c.cancelWhenDone(ctx, reading.Done(), update.GetQuery().GetId())
			})
		}
		if err := handle(update); err != nil || update.GetEnd() != nil {
			return err
		}
	}
	return c.explain(err)
}

// cancelWhenDone cancels a query when ctx ends, and returns when it is finished or will not be.
func (c *Client) cancelWhenDone(ctx context.Context, finished <-chan struct{}, id string) {
	select {
	case <-finished:
	case <-ctx.Done():
		if c.cancel(ctx, id) == nil {
			select {
			case <-finished:
			case <-time.After(windDown):
			}
		}
	}
}
