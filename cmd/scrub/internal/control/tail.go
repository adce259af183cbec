package control

import (
	"context"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Tail gives show the events that match patterns until ctx ends or show fails. If the connection breaks,
// it tells lost, once, and follows again when it can.
func (c *Client) Tail(ctx context.Context, patterns []string, show func(*scrubv1.TailEventsResponse) error, lost func(cause error)) error {
	var current outage
	return c.persist(ctx, &current, func(ctx context.Context) error {
		return c.tailOnce(ctx, patterns, func(r *scrubv1.TailEventsResponse) error {
			current = outage{}
			return show(r)
		})
	}, lost)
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
	return c.explain(err)
}
