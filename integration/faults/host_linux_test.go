package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/serve"
)

// This file is the load: the test binary, run again as a process of a few SDK hosts.

const (
	hostsPerProcess = 4
	tickEvery       = 25 * time.Millisecond
	publishEvery    = 10 // ticks
	hostMaxBytes    = 1 << 20
	// Every event carries both of these. The first must be seen on the wire, and the second never.
	publicText = "open-sesame"
	secretText = "hunter2-swordfish"
)

// tick is the event. Each host counts its own from 0, and logs each to every lane's stream.
type tick struct {
	Seq, Worth     int64
	Note, Password string
}

// worth scrambles a count, so that a sum tells one set of ticks from another of the same size.
func worth(seq int64) int64 { return (seq*seq*7919 + seq*104729) % 1_000_003 }

func hostName(process string, i int) string { return fmt.Sprint(process, "-", i) }

type ticker struct {
	*hostsdk.Host
	name    string
	streams []*hostsdk.Stream[tick]
	flushed *atomic.Int64
}

// runHosts ticks until SIGTERM, and writes its ledger to standard output.
func runHosts(process, addr string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var tickers []ticker
	var flushers sync.WaitGroup
	defer flushers.Wait()
	defer stop()
	for i := range hostsPerProcess {
		name := hostName(process, i)
		host, err := hostsdk.Start(hostsdk.Config{Service: "ticker", Name: name, Addr: addr, CPUShare: 1, MaxBytes: hostMaxBytes})
		if err != nil {
			return err
		}
		t := ticker{Host: host, name: name, flushed: &atomic.Int64{}}
		for _, l := range lanes {
			t.streams = append(t.streams, hostsdk.NewStream[tick](host, l.stream))
		}
		tickers = append(tickers, t)
		flushers.Go(func() { t.flush(ctx) })
	}
	var err error
	for seq, ticks := int64(0), time.Tick(tickEvery); ctx.Err() == nil && err == nil; seq++ {
		var lines bytes.Buffer
		for _, t := range tickers {
			t.tick(ctx, seq).write(&lines, t.name)
		}
		_, err = os.Stdout.Write(lines.Bytes())
		<-ticks
	}
	for _, t := range tickers {
		err = errors.Join(err, t.Close())
	}
	return err
}

func (t ticker) tick(ctx context.Context, seq int64) entry {
	e, event := entry{before: time.Now().UnixNano()}, &tick{Seq: seq, Worth: worth(seq), Note: publicText, Password: secretText}
	e.published = seq%publishEvery == 0 && t.Publish(ctx, "tick", event) == nil
	for i, stream := range t.streams {
		enabled := stream.Enabled()
		stream.Log(ctx, event)
		if enabled && stream.Enabled() {
			e.lanes |= 1 << i
		}
	}
	e.after, e.bytes, e.flushed = time.Now().UnixNano(), t.Status().Bytes, t.flushed.Load()
	return e
}

func (t ticker) flush(ctx context.Context) {
	for serve.Sleep(ctx, 100*time.Millisecond) {
		if called := time.Now().UnixNano(); t.Flush(ctx) == nil {
			t.flushed.Store(called)
		}
	}
}
