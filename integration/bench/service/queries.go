//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/scrub/scrub/integration/bench/rig"
)

const (
	callRate = 10_000
	phase    = 3 * time.Second
	rounds   = 5
)

var queries = []string{
	`SELECT method, count(*), percentile(duration_ms, 99) FROM grpc.server GROUP BY 1 WINDOW 10s`,
	`SELECT code, count(*) FROM grpc.server GROUP BY 1`,
	`SELECT count(*) FILTER (WHERE code != 'OK'), count(*) FROM grpc.server WINDOW 10s`,
	`SELECT method, avg(duration_ms), max(duration_ms) FROM grpc.server WHERE code = 'OK' GROUP BY 1`,
	`SELECT method, duration_ms FROM grpc.server WHERE duration_ms > 500`,
	`SELECT _time, error, peer FROM grpc.server WHERE code != 'OK'`,
	`SELECT error, count(*) FROM grpc.server WHERE code = 'NotFound' GROUP BY 1 WINDOW 1m`,
	`SELECT request.response_size, count(*) FROM grpc.server GROUP BY 1`,
	`SELECT metadata['tenant'], count(*) FROM grpc.server GROUP BY 1`,
	`SELECT request FROM grpc.server WHERE method = '/grpc.testing.TestService/EmptyCall'`,
}

// measured is the service's process.
type measured struct {
	in     io.WriteCloser
	out    *json.Decoder
	client grpc_testing.TestServiceClient
}

func (m *measured) read() (r reading, err error) {
	if _, err = fmt.Fprintln(m.in); err == nil {
		err = m.out.Decode(&r)
	}
	return r, err
}

// usage is the percentages of one core that the service used.
type usage struct{ process, inCalls, rate float64 }

// load makes rate calls a second for one phase, a burst each 10 ms. One in a hundred fails.
func (m *measured) load(rate int) (usage, error) {
	before, err := m.read()
	if err != nil {
		return usage{}, err
	}
	var callers sync.WaitGroup
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for sent := 0; time.Since(before.At) < phase; <-ticker.C {
		for due := int(time.Since(before.At).Seconds() * float64(rate)); sent < due; sent++ {
			ctx := metadata.AppendToOutgoingContext(context.Background(), "tenant", fmt.Sprint("tenant-", sent%20))
			request := &grpc_testing.SimpleRequest{ResponseSize: int32(sent % 100)}
			callers.Go(func() { _, _ = m.client.UnaryCall(ctx, request) })
		}
	}
	callers.Wait()
	after, err := m.read()
	wall := after.At.Sub(before.At).Seconds()
	return usage{
		100 * (after.CPU - before.CPU).Seconds() / wall, 100 * (after.InCalls - before.InCalls).Seconds() / wall,
		float64(after.Calls-before.Calls) / wall,
	}, err
}

// round measures the service under some queries: busy, and with so few calls that what is left is the
// cost of sending batches.
func (m *measured) round(r *rig.Rig, queries []string) (busy, quiet usage, err error) {
	var ids []string
	for _, sql := range queries {
		id, err := r.Lease(sql)
		if err != nil {
			return busy, quiet, err
		}
		ids = append(ids, id)
	}
	err = rig.Until(func() error {
		if now, err := m.read(); err != nil || now.Queries != len(queries) {
			return errors.Join(err, errors.New("the service does not run the queries"))
		}
		return nil
	})
	if err == nil {
		busy, err = m.load(callRate)
	}
	if err == nil {
		quiet, err = m.load(100)
	}
	for _, id := range ids {
		counts, finishErr := r.Finish(id)
		if err = errors.Join(err, finishErr); counts.GetSampledOut() > 0 {
			err = errors.Join(err, errors.New("a query was sampled"))
		}
	}
	return busy, quiet, err
}

func tenQueries(r *rig.Rig) (err error) {
	cmd := exec.Command(os.Args[0], "-serve", r.Addr)
	cmd.Stderr = os.Stderr
	in, _ := cmd.StdinPipe() // These fail only if they are set already.
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close(), cmd.Wait()) }()
	m := &measured{in: in, out: json.NewDecoder(out)}
	first, err := m.read()
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient(first.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	m.client = grpc_testing.NewTestServiceClient(conn)

	var rates, bases, inCalls, sending, wholes []float64
	for range rounds {
		idleBusy, idleQuiet, err := m.round(r, nil)
		if err != nil {
			return err
		}
		busy, quiet, err := m.round(r, queries)
		if err != nil {
			return err
		}
		rates, bases = append(rates, busy.rate), append(bases, idleBusy.process)
		inCalls, sending = append(inCalls, busy.inCalls-idleBusy.inCalls), append(sending, quiet.process-idleQuiet.process)
		wholes = append(wholes, busy.process-idleBusy.process)
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	fmt.Printf("A gRPC service at %.0f calls a second uses %.1f%% of a core. Under %d queries, Scrub adds:\n", median(rates), median(bases), len(queries))
	fmt.Printf("  %.2f%% inside calls and %.2f%% to send batches: %.2f%% of a core (target: under 1%%)\n", median(inCalls), median(sending), median(inCalls)+median(sending))
	fmt.Printf("  The whole process's CPU rose by %.2f%% (from %.2f%% to %.2f%% over %d rounds)\n", median(wholes), slices.Min(wholes), slices.Max(wholes), rounds)
	return nil
}
