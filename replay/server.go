package replay

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/send"
)

// maxRefusals is how many requests of a protocol a server may turn away, having
// taken none, before the run gives up on it.
const maxRefusals = 16

// server is a target or a baseline, with what is known of it so far.
type server struct {
	*send.Client
	flag string
	// reached is set once it has taken a request, whatever came of that.
	reached atomic.Bool
	// refusals counts, by protocol, the requests that it could not take before that.
	refusals [2]atomic.Int64
}

// connect returns nil for no server. Unless this is a dry run it checks that
// the server is there, since reading may take minutes.
func (p *plan) connect(ctx context.Context, flag string, config *send.Config) (*server, error) {
	if config == nil {
		return nil, nil
	}
	client, err := send.NewClient(ctx, *config)
	if err != nil {
		return nil, err
	}
	if !p.DryRun {
		if err := client.Check(); err != nil {
			client.Close()
			return nil, fmt.Errorf("%s %w", flag, err)
		}
	}
	return &server{Client: client, flag: flag}, nil
}

func (s *server) close() {
	if s != nil {
		s.Close()
	}
}

// note takes in how a request went.
func (s *server) note(protocol request.Protocol, err error) {
	switch {
	case s.reached.Load():
	case errors.Is(err, send.ErrWrongProtocol), errors.Is(err, send.ErrUnreachable):
		s.refusals[protocol].Add(1)
	default:
		s.reached.Store(true)
	}
}

// useless reports whether s has had its chance at a table with that many rows of
// each protocol. A server that has taken any request is there to be judged, even
// if it then dies.
func (s *server) useless(rows [2]int64) bool {
	for protocol, n := range rows {
		if s.reached.Load() || s.refusals[protocol].Load() < min(n, maxRefusals) {
			return false
		}
	}
	return true
}
