// Package agenttest is the smallest control plane and collector that one host can talk to, over real
// gRPC on loopback. The SDK's tests use it because importing the real servers would put etcd and
// Redis in the go.sum of every program that uses the SDK.
package agenttest

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Fleet serves one host.
type Fleet struct {
	scrubv1.UnimplementedLeaseServiceServer
	scrubv1.UnimplementedCollectorServiceServer

	// Addr is for the host's configuration.
	Addr string

	t testing.TB

	mu      sync.Mutex
	faults  Faults
	host    schema.Host
	queries []*Query
	// push sends the host its lease set. It is nil while none is attached.
	push    func()
	goodbye bool
}

// Faults are the ways in which a Fleet can misbehave.
type Faults struct {
	// TTL replaces the lease's minute.
	TTL time.Duration
	// Silent stops lease sets, and NoAcks acknowledgements and credit.
	Silent, NoAcks bool
	// HangUp ends each report stream after its first batches, which it stores but does not acknowledge.
	HangUp bool
	// RequestIDs acts as if another host had a query that needs them.
	RequestIDs bool
	// Skew puts the clock ahead from the next ping on, which ends the queries whose deadline it passes.
	Skew time.Duration
	// Stagger acts as if the fleet were large.
	Stagger time.Duration
}

// Start starts a fleet that stops with the test.
func Start(t testing.TB) *Fleet {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &Fleet{t: t, Addr: listener.Addr().String(), host: schema.Host{Streams: map[string]*scrubv1.StreamSchema{}}}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(dial.MaxMessageBytes), grpc.WaitForHandlers(true))
	scrubv1.RegisterLeaseServiceServer(server, f)
	scrubv1.RegisterCollectorServiceServer(server, f)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { server.Stop(); serving.Wait() })
	return f
}

// Eventually polls until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// await is Eventually, with the lock held while done runs.
func (f *Fleet) await(what string, done func() bool) {
	f.t.Helper()
	Eventually(f.t, what, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return done()
	})
}

// change runs edit with the lock held, and tells the host.
func (f *Fleet) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if edit(); f.push != nil {
		f.push()
	}
}

// SetFaults replaces the fleet's faults.
func (f *Fleet) SetFaults(faults Faults) { f.change(func() { f.faults = faults }) }

// SaidGoodbye reports whether the host has left cleanly.
func (f *Fleet) SaidGoodbye() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.goodbye
}

// Schema waits until the host has described a stream.
func (f *Fleet) Schema(stream string) (s *scrubv1.StreamSchema) {
	f.t.Helper()
	f.await("the host describes "+stream, func() bool { s = f.host.Streams[stream]; return s != nil })
	return s
}

// Compile checks a query against the streams that the host has described, once it has described stream.
func (f *Fleet) Compile(stream, text string) (*scrubv1.Plan, error) {
	f.t.Helper()
	f.Schema(stream)
	f.mu.Lock()
	defer f.mu.Unlock()
	return sql.Compile(text, []schema.Host{f.host}, sql.Limits{})
}

// Run leases a query on stream, and waits until the host runs it.
func (f *Fleet) Run(stream, text string) *Query {
	f.t.Helper()
	plan, err := f.Compile(stream, text)
	if err != nil {
		f.t.Fatal(err)
	}
	q, rejection := f.Lease(plan)
	if rejection != "" {
		f.t.Fatalf("the host rejected %s: %s", text, rejection)
	}
	return q
}

// Lease leases a plan, and waits until the host runs or rejects it.
func (f *Fleet) Lease(plan *scrubv1.Plan) (q *Query, rejection string) {
	f.t.Helper()
	now := time.Now()
	q = &Query{fleet: f, batches: map[uint64]*scrubv1.Batch{}}
	f.change(func() {
		q.lease = &scrubv1.Lease{
			QueryId: fmt.Sprint("q", len(f.queries)), Plan: plan,
			Start: now.UnixNano(), Deadline: now.Add(plan.GetLifetime().AsDuration()).UnixNano(),
		}
		f.queries = append(f.queries, q)
	})
	f.await("the host answers the lease", func() bool {
		rejection = q.verdict.GetRejection()
		return rejection != "" || len(q.batches) > 0
	})
	return q, rejection
}

// Attach implements LeaseService.
func (f *Fleet) Attach(stream scrubv1.LeaseService_AttachServer) error {
	var ping uint64
	var received int64
	planned := map[*Query]bool{}
	push := func() {
		set := &scrubv1.LeaseSet{
			Ping: ping, PingReceived: received, Ttl: durationpb.New(time.Minute),
			Collectors: []string{f.Addr}, RequestIds: f.faults.RequestIDs, Stagger: durationpb.New(f.faults.Stagger),
		}
		if f.faults.TTL > 0 {
			set.Ttl = durationpb.New(f.faults.TTL)
		}
		if f.faults.Silent {
			return
		}
		for _, q := range f.queries {
			if lease := proto.CloneOf(q.lease); !q.cancelled && (f.faults.Skew == 0 || received < lease.GetDeadline()) {
				if planned[q] {
					lease.Plan = nil
				}
				set.Leases, planned[q] = append(set.Leases, lease), true
			}
		}
		_ = stream.Send(&scrubv1.AttachResponse{Leases: set}) // Recv gives the error.
	}
	for {
		request, err := stream.Recv()
		f.mu.Lock()
		if err != nil || request.GetGoodbye() {
			f.push, f.goodbye = nil, request.GetGoodbye()
			f.mu.Unlock()
			return err
		}
		f.hear(request)
		if hashes := request.GetStreams().GetHashes(); hashes != nil {
			_ = stream.Send(&scrubv1.AttachResponse{WantedSchemas: slices.Collect(maps.Values(hashes))})
		}
		if f.push = push; request.GetPing() > 0 {
			ping, received = request.GetPing(), time.Now().Add(f.faults.Skew).UnixNano()
			push()
		}
		f.mu.Unlock()
	}
}

func (f *Fleet) hear(request *scrubv1.AttachRequest) {
	if request.GetHost() != nil {
		f.host.Info = request.GetHost()
	}
	for _, s := range request.GetSchemas() {
		f.host.Streams[s.GetName()] = s
	}
	for _, v := range request.GetVerdicts() {
		f.query(v.GetQueryId()).verdict = v
	}
}

func (f *Fleet) query(id string) *Query {
	return f.queries[slices.IndexFunc(f.queries, func(q *Query) bool { return q.lease.GetQueryId() == id })]
}

// Report implements CollectorService. It fails the test if the host oversteps its credit, or changes a
// batch that it has sent.
func (f *Fleet) Report(stream scrubv1.CollectorService_ReportServer) error {
	credit := 0
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		response := &scrubv1.ReportResponse{Credit: request.GetDemand().GetMost()}
		if request.GetHost() != nil {
			response.Credit = 4 << 10
		}
		f.mu.Lock()
		for _, b := range request.GetBatches() {
			q := f.query(b.GetQueryId())
			if old := q.batches[b.GetSequence()]; old != nil && !proto.Equal(old, b) {
				f.t.Errorf("batch %d was sent as %v, and again as %v", b.GetSequence(), old, b)
			}
			if credit -= proto.Size(b); credit < 0 {
				f.t.Errorf("the host overstepped its credit by %d bytes", -credit)
			}
			q.batches[b.GetSequence()], q.received = b, q.received+1
			response.Acks = append(response.Acks, &scrubv1.Ack{QueryId: b.GetQueryId(), Sequence: b.GetSequence()})
		}
		hangUp := f.faults.HangUp && len(response.GetAcks()) > 0
		f.mu.Unlock()
		if hangUp {
			return nil
		}
		for f.stalled() && stream.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		credit += int(response.GetCredit())
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func (f *Fleet) stalled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.faults.NoAcks
}
