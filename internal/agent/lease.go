package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// maxTTL is the longest that a host runs a query with no renewal, whatever it is told.
	maxTTL = time.Minute
	// pingsPerTTL leaves time to find another control plane before a lease runs out.
	pingsPerTTL = 4
)

var errUnanswered = errors.New("it does not answer")

// holdLeases keeps the host attached to a control plane until the agent closes.
func (a *Agent) holdLeases() {
	defer close(a.left)
	var backoff dial.Backoff
	for {
		s := attachment{agent: a, sent: map[uint64]int64{}, plans: map[string]*scrubv1.Plan{}}
		err := s.run()
		select {
		case <-a.leaving:
			return
		default:
		}
		if s.clock.samples > 0 {
			// A stream that worked and then ended is no fault: control planes come and go.
			backoff.Reset()
			a.mu.Lock()
			a.control.up = false
			a.mu.Unlock()
		} else {
			a.setLink(&a.control, fmt.Errorf("reaching the control plane at %s: %w", a.cfg.Dial.Addr, explain(err)))
		}
		select {
		case <-time.After(backoff.Next() + a.stagger.draw()):
		case <-a.leaving:
			return
		}
	}
}

// explain adds to a gRPC error what to check.
func explain(err error) error {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied:
		return fmt.Errorf("%w (check Config.Token or SCRUB_TOKEN)", err)
	case codes.Unavailable, codes.Unimplemented:
		return fmt.Errorf("%w (check that it runs there, and Config.Addr or SCRUB_ADDR)", err)
	}
	return err
}

// attachment is one stream to one control plane.
type attachment struct {
	agent  *Agent
	stream scrubv1.LeaseService_AttachClient
	clock  clock
	// pings is the last ping's number, and sent holds when each was sent, back to the last answered.
	pings, answered uint64
	sent            map[uint64]int64
	interval        time.Duration
	// announced holds every schema that the stream has named, by hash.
	announced map[string]*scrubv1.StreamSchema
	// plans have come on this stream, and have no verdict yet.
	plans map[string]*scrubv1.Plan
	// unsent are the acceptances that wait for the next message.
	unsent []*scrubv1.Verdict
}

// run holds the stream until it fails or the host has left. It dials anew, so that a name that stands
// for several control planes is resolved again.
func (s *attachment) run() error {
	a := s.agent
	conn, err := dial.New(a.cfg.Dial)
	if err != nil {
		return err
	}
	defer conn.Close()
	var receiver sync.WaitGroup
	defer receiver.Wait()
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer cancel(nil)
	if s.stream, err = scrubv1.NewLeaseServiceClient(conn).Attach(ctx); err != nil {
		return err
	}
	responses := receive(ctx, &receiver, s.stream.Recv, cancel)
	s.interval = maxTTL / pingsPerTTL
	ticker := time.NewTicker(s.interval)
	defer ticker.Stop()

	leaving := a.leaving
	for request := (&scrubv1.AttachRequest{Host: a.cfg.Host, Streams: s.streamSet(), Ping: s.ping()}); ; {
		// After io.EOF, the reason comes from the receiver.
		if request != nil {
			request.Verdicts, s.unsent = append(s.unsent, request.Verdicts...), nil
			if err := s.stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
				return cmp.Or(context.Cause(ctx), err)
			}
		}
		select {
		case response := <-responses:
			interval := s.interval
			if request = s.handle(response); s.interval != interval {
				ticker.Reset(s.interval)
			}
		case <-ticker.C:
			if s.pings > s.answered && a.now()-s.sent[s.answered+1] > int64(s.interval)*9/10 {
				return errUnanswered
			}
			request = &scrubv1.AttachRequest{Ping: s.ping()}
		case <-a.streamsChanged:
			request = &scrubv1.AttachRequest{Streams: s.streamSet()}
		case <-leaving:
			request, leaving = &scrubv1.AttachRequest{Goodbye: true}, nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *attachment) ping() uint64 {
	s.pings++
	s.sent[s.pings] = s.agent.now()
	return s.pings
}

func (s *attachment) streamSet() *scrubv1.StreamSet {
	set := &scrubv1.StreamSet{Hashes: map[string]string{}}
	s.announced = map[string]*scrubv1.StreamSchema{}
	for name, stream := range s.agent.snapshotStreams() {
		set.Hashes[name], s.announced[stream.hash] = stream.hash, stream.schema
	}
	return set
}

// handle acts on a message, and returns the answer if it needs one.
func (s *attachment) handle(response *scrubv1.AttachResponse) *scrubv1.AttachRequest {
	request := &scrubv1.AttachRequest{}
	s.agent.askTraces(response.GetRounds())
	for _, hash := range response.GetWantedSchemas() {
		if wanted := s.announced[hash]; wanted != nil {
			request.Schemas = append(request.Schemas, wanted)
		}
	}
	if set := response.GetLeases(); set != nil {
		s.renew(set, request)
	}
	rejects := func(v *scrubv1.Verdict) bool { return v.GetRejection() != "" }
	if s.agent.stagger.get() > 0 && !slices.ContainsFunc(request.GetVerdicts(), rejects) {
		s.unsent, request.Verdicts = append(s.unsent, request.Verdicts...), nil
	}
	if len(request.GetSchemas())+len(request.GetVerdicts()) == 0 && request.GetPing() == 0 {
		return nil
	}
	return request
}

func (s *attachment) renew(set *scrubv1.LeaseSet, request *scrubv1.AttachRequest) {
	a := s.agent
	sent, ok := s.sent[set.GetPing()]
	if !ok {
		return
	}
	if set.GetPing() > s.answered {
		for ; s.answered < set.GetPing(); s.answered++ {
			delete(s.sent, s.answered)
		}
		if s.clock.observe(sent, set.GetPingReceived(), a.now()); !s.clock.settled() {
			request.Ping = s.ping()
		}
		a.setLink(&a.control, nil)
	}
	ttl := min(set.GetTtl().AsDuration(), maxTTL)
	s.interval = max(ttl/pingsPerTTL, 10*time.Millisecond)
	a.stagger.set(set.GetStagger().AsDuration())
	a.setCollectors(set.GetCollectors())

	// A plan crosses the stream once, so it is kept until the clock is settled enough to start it.
	waiting := map[string]*scrubv1.Plan{}
	for _, lease := range set.GetLeases() {
		if lease.Plan = cmp.Or(lease.GetPlan(), s.plans[lease.GetQueryId()]); lease.Plan != nil && !s.clock.settled() {
			waiting[lease.GetQueryId()], lease.Plan = lease.Plan, nil
		}
	}
	s.plans = waiting
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		request.Verdicts = a.applyLocked(set, s.clock, sent+int64(ttl))
	}
}
