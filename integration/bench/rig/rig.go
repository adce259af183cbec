// Package rig runs a real Scrub on loopback for the benchmarks that measure the SDK.
package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Rig is a client of a control plane.
type Rig struct {
	scrubv1.ControlServiceClient
	Addr string
	// Close closes the client, and the servers if the rig started them.
	Close func()
}

// Start runs a control plane and a collector in this process.
func Start(cfg stack.Config) (*Rig, error) {
	cfg.Logger = slog.New(slog.DiscardHandler)
	s, err := stack.Start(context.Background(), cfg)
	if err != nil {
		return nil, err
	}
	r, err := Connect(s.Addr())
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	closeClient := r.Close
	r.Close = func() { closeClient(); _ = s.Close() }
	return r, nil
}

// Connect uses the control plane at addr.
func Connect(addr string) (*Rig, error) {
	conn, err := dial.New(dial.Config{Addr: addr})
	if err != nil {
		return nil, err
	}
	return &Rig{scrubv1.NewControlServiceClient(conn), addr, func() { _ = conn.Close() }}, nil
}

// Until polls until check gives no error, for at most a minute.
func Until(check func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Lease starts a query, waits until each of hosts runs it, and returns its id.
func (r *Rig) Lease(sql string, hosts ...*hostsdk.Host) (id string, err error) {
	before := make([]int, len(hosts))
	for i, host := range hosts {
		before[i] = host.Status().Queries
	}
	// The query is refused until the hosts' streams are known.
	err = Until(func() error {
		created, err := r.CreateQuery(context.Background(), &scrubv1.CreateQueryRequest{Sql: sql})
		id = created.GetQuery().GetId()
		return err
	})
	for i := 0; i < len(hosts) && err == nil; i++ {
		err = Until(func() error {
			if hosts[i].Status().Queries <= before[i] {
				return fmt.Errorf("a host does not run %s", sql)
			}
			return nil
		})
	}
	return id, err
}

// Finish cancels a query and returns its counts of events. It fails unless the answer is complete.
func (r *Rig) Finish(id string) (*scrubv1.EventCounts, error) {
	return r.Read(id, func(*scrubv1.Result) {})
}

// Read is Finish, and also gives take each result.
func (r *Rig) Read(id string, take func(*scrubv1.Result)) (*scrubv1.EventCounts, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	if _, err := r.CancelQuery(ctx, &scrubv1.CancelQueryRequest{Id: id}); err != nil {
		return nil, err
	}
	updates, err := r.WatchResults(ctx, &scrubv1.WatchResultsRequest{Id: id})
	for err == nil {
		var response *scrubv1.WatchResultsResponse
		if response, err = updates.Recv(); response.GetUpdate().GetEnd() != nil {
			c := response.GetUpdate().GetEnd().GetCompleteness()
			if !c.GetComplete() {
				return nil, fmt.Errorf("the answer is incomplete: %v", c)
			}
			return c.GetEvents(), nil
		}
		if result := response.GetUpdate().GetResult(); result != nil {
			take(result)
		}
	}
	return nil, err
}
