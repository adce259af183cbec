package publish

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// batchBytes is the most that one request carries, unless one event is larger.
	batchBytes = 768 << 10
	// patience is how long a collector may take over a request before another is tried. It doubles each
	// time that it runs out, so that no collector is too slow.
	patience = 10 * time.Second
)

var errNoCollector = errors.New("no collector is known")

// Run sends events until Close has been called and the queue is empty, when it returns nil. It is called once.
func (p *Publisher) Run(ctx context.Context) (err error) {
	s := courier{cfg: &p.cfg, patience: patience}
	defer s.hangUp()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closed, p.stopped = true, err
		p.moveLocked()
	}()
	for sequence := uint64(1); ; {
		events, open := p.front()
		if len(events) > 0 {
			err := s.deliver(ctx, &scrubv1.PublishRequest{Events: events, Sender: string(p.sender[:]), Sequence: sequence})
			if err != nil && !errors.Is(err, ErrRefused) {
				return err
			}
			p.settle(events, err)
			sequence++
			continue
		}
		if !open {
			return nil
		}
		select {
		case <-p.added:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ErrRefused is wrapped by the error for events that no collector will ever take.
var ErrRefused = errors.New("a collector refused events for good")

// A courier stays with one collector for as long as that works.
type courier struct {
	cfg      *Config
	conn     *grpc.ClientConn
	addr     string
	failures int
	patience time.Duration
}

// deliver sends one request until it is answered.
func (c *courier) deliver(ctx context.Context, request *scrubv1.PublishRequest) error {
	for backoff := (dial.Backoff{}); ; {
		err := c.send(ctx, request)
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		if status.Code(err) == codes.InvalidArgument {
			err = fmt.Errorf("%w, and %d are lost: %w", ErrRefused, len(request.GetEvents()), err)
		}
		if fatal := c.cfg.Report(err); fatal != nil {
			return fatal
		}
		if err == nil || errors.Is(err, ErrRefused) {
			return err
		}
		if status.Code(err) == codes.DeadlineExceeded {
			c.patience = min(2*c.patience, time.Hour)
		}
		c.hangUp()
		if c.failures++; !backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
}

func (c *courier) send(ctx context.Context, request *scrubv1.PublishRequest) (err error) {
	if c.conn == nil {
		addrs := c.cfg.Collectors(ctx)
		if len(addrs) == 0 {
			return errNoCollector
		}
		to := c.cfg.Dial
		to.Addr = addrs[c.failures%len(addrs)]
		if c.conn, err = dial.New(to); err != nil {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
		c.addr = to.Addr
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	if _, err := scrubv1.NewEventServiceClient(c.conn).Publish(ctx, request); err != nil {
		s := status.Convert(err)
		return &sendError{s, fmt.Sprintf("the collector at %s: %s", c.addr, s.Message())}
	}
	return nil
}

// A sendError is a gRPC status without gRPC's wording.
type sendError struct {
	status *status.Status
	text   string
}

func (e *sendError) Error() string              { return e.text }
func (e *sendError) GRPCStatus() *status.Status { return e.status }

func (c *courier) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close() // Nothing is in flight.
		c.conn = nil
	}
}
