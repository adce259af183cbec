package control

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"
	"unicode/utf8"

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
	if errors.Is(err, io.EOF) {
		return errors.New("the server ended the trace early")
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

// Explain describes a query without running it. It returns the description's own Query, and its rows.
func (c *Client) Explain(ctx context.Context, sql string) (query *scrubv1.Query, rows []*scrubv1.Row, err error) {
	if !utf8.ValidString(sql) {
		return nil, nil, errNotText
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := c.RunQuery(ctx, &scrubv1.RunQueryRequest{Sql: sql, Explain: true})
	for err == nil {
		var resp *scrubv1.RunQueryResponse
		resp, err = stream.Recv()
		if update := resp.GetUpdate(); update.GetEnd() != nil {
			return query, rows, nil
		} else if update.GetQuery() != nil {
			query = update.GetQuery()
		} else {
			rows = append(rows, update.GetResult().GetRows()...)
		}
	}
	return nil, nil, c.explain(err)
}
