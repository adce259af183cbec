package controlplane

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/controlplane/assign"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type leases struct {
	scrubv1.UnimplementedLeaseServiceServer
	*Server
}

// session is the control plane's end of one Attach stream.
type session struct {
	*Server
	stream   scrubv1.LeaseService_AttachServer
	id       uint64
	attached time.Time
	wake     chan struct{}     // signalled when the host has been put on a roster
	info     *scrubv1.HostInfo // set before the session is shared

	// The stream's handler alone uses these.
	streams    map[string]string // as the host last named them
	schemas    map[string]bool   // by hash: true if held in the catalog, false if asked for
	record     *scrubv1.HostRecord
	ping       uint64
	pingAt     time.Time
	answered   bool // whether the latest ping has had its set
	collectors []string

	mu   sync.Mutex
	host assign.Host
	// rounds are those of traces that have yet to be sent.
	rounds []*scrubv1.TraceRound
}

func (l leases) Attach(stream scrubv1.LeaseService_AttachServer) error {
	s := &session{
		Server: l.Server, stream: stream, id: rand.Uint64() | 1, attached: time.Now(),
		wake: make(chan struct{}, 1), schemas: map[string]bool{},
	}
	defer s.detach()
	ctx := stream.Context()
	requests := serve.Receive(ctx, stream.Recv)
	for work := s.mirror.Work(); ; {
		select {
		case request := <-requests:
			if request.Err != nil {
				return serve.Hangup(request.Err)
			}
			if err := s.handle(ctx, request.Message, request.At); err != nil {
				return err
			}
			if request.Message.GetGoodbye() {
				return s.goodbye(ctx)
			}
		case <-s.wake:
		case <-work.Superseded:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.stopping:
			return serve.ErrStopping
		}
		if err := s.sendRounds(); err != nil {
			return err
		}
		if work = s.mirror.Work(); work.Stale == nil {
			if err := s.renew(scrubv1.Parts(work.Queries...), work.Collectors); err != nil {
				return err
			}
		} else if time.Since(work.StaleSince) > callTimeout {
			// Another replica may be better placed.
			return status.Error(codes.Unavailable, work.Stale.Error())
		}
	}
}

func (s *session) handle(ctx context.Context, request *scrubv1.AttachRequest, at time.Time) error {
	if s.info == nil {
		if err := serve.CheckHost(request.GetHost()); err != nil {
			return err
		}
		s.info = request.GetHost()
	}
	if request.GetPing() > s.ping {
		s.ping, s.pingAt, s.answered = request.GetPing(), at, false
	}
	for _, verdict := range request.GetVerdicts() {
		s.hear(ctx, verdict)
	}
	if request.GetStreams() != nil {
		s.streams = request.GetStreams().GetHashes()
	}
	if request.GetGoodbye() || s.record != nil && request.GetStreams() == nil && len(request.GetSchemas()) == 0 {
		return nil
	}
	if whole, err := s.gatherSchemas(request.GetSchemas()); !whole {
		return err
	}
	return s.register(ctx)
}

// gatherSchemas asks for the schemas that this replica lacks, and reports whether it now has them all.
func (s *session) gatherSchemas(received []*scrubv1.StreamSchema) (whole bool, err error) {
	given := map[string]*scrubv1.StreamSchema{}
	for _, described := range received {
		hash, err := schema.Hash(described)
		if err != nil {
			return false, status.Errorf(codes.InvalidArgument, "the schema of %q is not valid: %v", described.GetName(), err)
		}
		given[hash] = described
	}
	whole = true
	var wanted []string
	for _, hash := range s.streams {
		held, asked := s.schemas[hash]
		held = held || s.catalog.retain(hash, given[hash])
		if !held && !asked {
			wanted = append(wanted, hash)
		}
		s.schemas[hash], whole = held, whole && held
	}
	if len(wanted) > 0 {
		err = s.stream.Send(&scrubv1.AttachResponse{WantedSchemas: wanted})
	}
	return whole, err
}

// register puts the host in etcd and waits for the mirror to show it. The mirror then also has every
// query made before, and whoever makes one after will find the host, so no roster can miss it.
func (s *session) register(ctx context.Context) error {
	record := &scrubv1.HostRecord{Info: s.info, Streams: s.streams, Attached: s.attached.UnixNano()}
	if err := s.publish(ctx, record); err != nil {
		return err
	}
	s.record = record
	s.releaseSchemas(slices.Collect(maps.Values(s.streams)))
	s.mu.Lock()
	s.host.SetRecord(record)
	s.mu.Unlock()
	s.sessions.add(s)
	return nil
}

func (s *session) publish(ctx context.Context, record *scrubv1.HostRecord) error {
	if err := s.presence.SetHost(s.id, record); err != nil {
		return status.Errorf(codes.InvalidArgument, "the host cannot be registered: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	revision, err := s.presence.Flush(ctx)
	if err == nil {
		err = s.mirror.Wait(ctx, revision)
	}
	return rpcError(err)
}

func (s *session) releaseSchemas(except []string) {
	for hash, held := range s.schemas {
		if !slices.Contains(except, hash) {
			if delete(s.schemas, hash); held {
				s.catalog.release(hash)
			}
		}
	}
}

// renew sends the host its leases, if they have changed or it has pinged.
func (s *session) renew(queries []*scrubv1.QueryRecord, collectors []string) error {
	if s.record == nil {
		return nil
	}
	s.mu.Lock()
	set, ok := s.host.Next(queries, time.Now())
	s.mu.Unlock()
	if !ok || s.answered && !set.Changed && slices.Equal(collectors, s.collectors) {
		return nil
	}
	s.answered, s.collectors = true, collectors
	return s.stream.Send(&scrubv1.AttachResponse{Leases: &scrubv1.LeaseSet{
		Ping: s.ping, PingReceived: s.pingAt.UnixNano(), Ttl: durationpb.New(s.cfg.LeaseTTL),
		Leases: set.Leases, Collectors: collectors, RequestIds: set.RequestIDs, Stagger: s.sessions.stagger(),
	}})
}

func (s *session) hear(ctx context.Context, verdict *scrubv1.Verdict) {
	s.mu.Lock()
	offered := s.host.Answer(verdict.GetQueryId())
	s.mu.Unlock()
	whole, _, _ := scrubv1.CutSide(verdict.GetQueryId())
	if q := s.mirror.Query(whole).Part(verdict.GetQueryId()); offered && q != nil && verdict.GetRejection() != "" {
		entry := s.entry(q, scrubv1.RosterAction_ROSTER_ACTION_REJECT)
		entry.Rejection = verdict.GetRejection()
		s.tryRoster(ctx, q, entry)
	}
}

// goodbye takes a closing host off the rosters of the queries that it never took up. It leaves etcd
// first, so that no query made later can count on it.
func (s *session) goodbye(ctx context.Context) error {
	if s.record == nil {
		return nil
	}
	s.sessions.remove(s)
	s.presence.EvictHost(s.mirror, s.info.GetIncarnation())
	if err := s.publish(ctx, nil); err != nil {
		return err
	}
	for _, q := range scrubv1.Parts(s.mirror.Queries()...) {
		s.mu.Lock()
		withdraw := q.End().After(s.attached) && time.Since(q.End()) < callTimeout && s.host.Unanswered(q)
		s.mu.Unlock()
		if withdraw {
			s.tryRoster(ctx, q, s.entry(q, scrubv1.RosterAction_ROSTER_ACTION_WITHDRAW))
		}
	}
	return nil
}

func (s *session) entry(q *scrubv1.QueryRecord, action scrubv1.RosterAction) *scrubv1.RosterEntry {
	return &scrubv1.RosterEntry{Action: action, Host: s.info.Member(q.GetId()), Stream: s.id}
}

// detach removes the host from the fleet. It stays on its rosters: only a last batch ends a membership.
func (s *session) detach() {
	s.sessions.remove(s)
	if s.isStopping() {
		return // The host is on its way to another replica, and queries made meanwhile must count on it.
	}
	_ = s.presence.SetHost(s.id, nil) // A removal cannot fail.
	s.releaseSchemas(nil)
}
