package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/dial"
)

var errLost = errors.New("lost the control plane")

// An outage is a run of failures to read a stream. The zero value is none.
type outage struct {
	began   time.Time
	backoff dial.Backoff
}

// persist calls read again for as long as it fails for want of a server, and tells lost when that
// begins. read clears the outage whenever it hears from one; an outage that outlasts Patience is errLost.
func (c *Client) persist(ctx context.Context, o *outage, read func(context.Context) error, lost func(cause error)) error {
	for {
		err := read(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case status.Code(err) != codes.Unavailable:
			return err
		case o.began.IsZero():
			o.began = time.Now()
			lost(err)
		case time.Since(o.began) > c.Patience:
			return fmt.Errorf("%w at %s: %w", errLost, c.addr, err)
		}
		if !o.backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
}
