package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Tail gives show the events that match patterns until ctx ends or show fails. If the connection breaks,
// it tells lost, once, and follows again when it can.
func (c *Client) Tail(ctx context.Context, patterns []string, show func(*scrubv1.TailEventsResponse) error, lost func(cause error)) error {
	var (
		backoff dial.Backoff
		lostAt  time.Time
	)
	for {
		err := c.tailOnce(ctx, patterns, func(r *scrubv1.TailEventsResponse) error {
			lostAt = time.Time{}
			backoff.Reset()
			return show(r)
		})
		switch {
		case ctx.Err() != nil || status.Code(err) != codes.Unavailable:
			return err
		case lostAt.IsZero():
			lostAt = time.Now()
			lost(err)
		case time.Since(lostAt) > c.Patience:
			return fmt.Errorf("%w at %s: %w", errLost, c.addr, err)
		}
		backoff.Wait(ctx)
	}
}

func (c *Client) tailOnce(ctx context.Context, patterns []string, show func(*scrubv1.TailEventsResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.TailEvents(ctx, &scrubv1.TailEventsRequest{Patterns: patterns})
	for err == nil {
		var response *scrubv1.TailEventsResponse
		if response, err = stream.Recv(); err == nil {
			if err := show(response); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the server ended the stream early")
	}
	return c.explain(err)
}
