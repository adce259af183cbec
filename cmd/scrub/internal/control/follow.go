package control

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// windDown is how long a cancelled query's last results are waited for.
const windDown = 20 * time.Second

// A Watcher receives a query's updates.
type Watcher interface {
	// Update gets each result once and whole, however the server split or resent it.
	Update(*scrubv1.Update) error
	// Lost says that the connection broke, and is being made again.
	Lost(cause error)
}

// Start creates a query. Ctrl-C does not cut the call short, since a query
// whose id never arrived could not be cancelled.
func (c *Client) Start(ctx context.Context, sql string) (*scrubv1.Query, error) {
	if !utf8.ValidString(sql) {
		return nil, errNotText
	}
	resp, err := c.CreateQuery(context.WithoutCancel(ctx), &scrubv1.CreateQueryRequest{Sql: sql})
	return resp.GetQuery(), err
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

// Own follows a query to its End on behalf of the one who started it. When ctx
// ends it cancels the query and reads on, so that w gets the answer so far. If
// w fails, the query is cancelled too.
func (c *Client) Own(ctx context.Context, id string, w Watcher) error {
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReading()
	done := make(chan error, 1)
	go func() { done <- c.Watch(reading, id, w) }()

	select {
	case err := <-done:
		if err != nil && !errors.Is(err, errLost) {
			_ = c.cancel(ctx, id) // at worst the query runs to its deadline
		}
		return err
	case <-ctx.Done():
	}

	if err := c.cancel(ctx, id); err != nil {
		stopReading()
		if <-done == nil {
			return nil
		}
		return fmt.Errorf("query %s could not be cancelled, and will stop at its deadline: %w", id, err)
	}
	timer := time.AfterFunc(windDown, stopReading)
	defer timer.Stop()
	err := <-done
	if err != nil && reading.Err() != nil {
		return fmt.Errorf(`the query was cancelled, but its last results did not come; try "scrub results %s"`, id)
	}
	return err
}

func (c *Client) cancel(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	_, err := c.CancelQuery(ctx, &scrubv1.CancelQueryRequest{Id: id})
	return err
}

var errNotText = errors.New("the query is not UTF-8 text")

// Watch gives w a query's updates from the first to the End. If the connection
// breaks it resumes where it was, from any replica.
func (c *Client) Watch(ctx context.Context, id string, w Watcher) error {
	f := follower{client: c, id: id, watcher: w}
	err := c.persist(ctx, &f.outage, f.read, w.Lost)
	if errors.Is(err, errLost) {
		return fmt.Errorf("%w\nThe query goes on; \"scrub results %s\" shows it", err, id)
	}
	return err
}

// A follower is what must outlast a connection.
type follower struct {
	client  *Client
	id      string
	watcher Watcher

	cursor string
	outage outage
}

// read follows one stream, and returns nil at the End.
func (f *follower) read(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := f.client.WatchResults(ctx, &scrubv1.WatchResultsRequest{Id: f.id, Cursor: f.cursor})
	if err != nil {
		return f.client.explain(err)
	}
	var parts []*scrubv1.Row // of a split answer, which a new stream would send again from its start
	for {
		resp, err := stream.Recv()
		if err != nil {
			return f.client.explain(err)
		}
		update := resp.GetUpdate()
		if result := update.GetResult(); result != nil {
			parts = append(parts, result.GetRows()...)
			if result.GetMore() {
				continue
			}
			result.Rows, parts = parts, nil
		}
		if err := f.deliver(update); err != nil || update.GetEnd() != nil {
			return err
		}
	}
}

func (f *follower) deliver(update *scrubv1.Update) error {
	if update.GetCursor() != "" {
		f.cursor = update.GetCursor()
	}
	// A server that has lost Redis can still send the query, so that is no sign of recovery.
	if update.GetQuery() == nil {
		f.outage = outage{}
	}
	return f.watcher.Update(update)
}
