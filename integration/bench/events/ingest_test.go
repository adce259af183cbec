package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

// In each run, every sender sends its batches.
const (
	senders, batches, batchSize = 4, 250, 1000
	runEvents                   = senders * batches * batchSize
)

// A receiver is a server that has just started. It has put every event in its final file once it has stopped.
type receiver struct {
	*testenv.Process
	addr, http, fluent string
	count              func() int
}

func startScrub(b *testing.B, scrub string) receiver {
	dir := b.TempDir()
	r := receiver{addr: testenv.FreeAddr(b), http: testenv.FreeAddr(b), fluent: testenv.FreeAddr(b), count: func() int {
		sum, err := archive.New(filepath.Join(dir, "archive")).Scan(b.Context(), archive.Query{}, func(int, *archive.Record) error { return nil })
		check(b, err)
		return int(sum.Events)
	}}
	r.Process = testenv.Start(b, exec.Command(scrub, "dev", "--data-dir", dir, "--listen", r.addr, "--http", r.http, "--fluent", r.fluent))
	testenv.Eventually(b, "scrub", func() error { return answered(http.Get("http://" + r.http + "/readyz")) })
	return r
}

func answered(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s", resp.Status, body))
	}
	return nil
}

func startOtelcol(b *testing.B, format string) receiver {
	program, dir := testenv.Program(b, "otelcol"), b.TempDir()
	config, output := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "events")
	r := receiver{fluent: testenv.FreeAddr(b), count: func() int {
		defer os.Remove(output)
		content, err := os.ReadFile(output)
		check(b, err)
		return bytes.Count(content, []byte(pageMark))
	}}
	check(b, os.WriteFile(config, fmt.Appendf(nil, `
receivers: {fluent_forward: {endpoint: %q}}
exporters: {file: {path: %q, format: %s}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {logs: {receivers: [fluent_forward], exporters: [file]}}
`, r.fluent, output, format), 0o600))
	r.Process = testenv.Start(b, exec.Command(program, "--config", config))
	testenv.Eventually(b, "otelcol", func() error {
		conn, err := net.Dial("tcp", r.fluent)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return r
}

// rate runs the senders and stops the receiver, and returns the events a second in its final file.
func (r receiver) rate(b *testing.B, send func() error) float64 {
	start := time.Now()
	var group errgroup.Group
	for range senders {
		group.Go(send)
	}
	check(b, group.Wait())
	check(b, r.Signal(syscall.SIGTERM))
	<-r.Exited()
	took := time.Since(start)
	// The OpenTelemetry Collector acknowledges early, and may drop its last few batches as it stops.
	kept := r.count()
	if kept != runEvents && (r.http != "" || kept < runEvents*8/10) {
		b.Fatalf("%d of %d events were kept", kept, runEvents)
	}
	return float64(kept) / took.Seconds()
}

// fluentBatch encodes a batch as a forwarder does, in one message, or as a logger does, in a message for
// each event. If ask is set, the last message wants an acknowledgement.
func fluentBatch(b *testing.B, forwarder, ask bool) (batch []byte) {
	var messages [][]any
	var entries []any
	for i := range batchSize {
		messages = append(messages, []any{"ui.click", 1795689000 + i, record(i)})
		entries = append(entries, messages[i][1:])
	}
	if forwarder {
		messages = [][]any{{"ui.click", entries}}
	}
	for i, m := range messages {
		if ask && i == len(messages)-1 {
			m = append(m, map[string]any{"chunk": "c"})
		}
		var err error
		batch, err = msgp.AppendIntf(batch, m)
		check(b, err)
	}
	return batch
}

// fluentRate waits for each batch's acknowledgement as a forwarder, and as a logger only for the last.
func (r receiver) fluentRate(b *testing.B, forwarder bool) float64 {
	asking, silent := fluentBatch(b, forwarder, true), fluentBatch(b, forwarder, false)
	return r.rate(b, func() error {
		conn, err := net.Dial("tcp", r.fluent)
		if err != nil {
			return err
		}
		defer conn.Close()
		acks := msgp.NewReader(conn)
		for left := batches; left > 0 && err == nil; left-- {
			if !forwarder && left > 1 {
				_, err = conn.Write(silent)
			} else if _, err = conn.Write(asking); err == nil {
				err = acks.Skip()
			}
		}
		return err
	})
}

// storeRate takes the senders' batches, as finished lines, through a spool to an archive in this process.
func storeRate(b *testing.B) float64 {
	var lines []byte
	for i, ids := 0, event.NewSequence(); i < batchSize; i++ {
		e := event.Event{Key: "ui.click", Time: time.Unix(1795689000+int64(i), 0), Host: "127.0.0.1", Data: appendRecord(nil, i)}
		var err error
		lines, err = e.AppendNumbered(lines, ids.Next())
		check(b, err)
	}
	log, err := spool.Open(spool.Config{Dir: b.TempDir()})
	check(b, err)
	defer log.Close()
	uploading, stop := context.WithCancel(b.Context())
	var uploader, group errgroup.Group
	start := time.Now()
	uploader.Go(func() error { return spool.NewUploader(log, archive.New(b.TempDir()), 0).Run(uploading) })
	for range senders {
		group.Go(func() (err error) {
			for i := 0; i < batches && err == nil; i++ {
				err = log.Append(b.Context(), lines)
			}
			return err
		})
	}
	err = group.Wait()
	stop()
	check(b, errors.Join(err, uploader.Wait()))
	return runEvents / time.Since(start).Seconds()
}

// BenchmarkFluentIngest takes each server's best run. Scrub syncs before it acknowledges, and then
// compresses. The peer does neither, and is run with both its default format and its binary one. The floor
// is the ratio that syncing and compressing would leave if all else were free.
func BenchmarkFluentIngest(b *testing.B) {
	scrub := scrubBinary(b)
	for _, sender := range []string{"logger", "forwarder"} {
		b.Run(sender, func(b *testing.B) {
			var ours, json, proto, floor float64
			for b.Loop() {
				ours = max(ours, startScrub(b, scrub).fluentRate(b, sender == "forwarder"))
				json = max(json, startOtelcol(b, "json").fluentRate(b, sender == "forwarder"))
				proto = max(proto, startOtelcol(b, "proto").fluentRate(b, sender == "forwarder"))
				floor = max(floor, storeRate(b))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "events/s")
			b.ReportMetric(floor/proto, "floor-x-otelcol-proto")
			b.ReportMetric(ours/json, "x-otelcol-json")
			b.ReportMetric(ours/proto, "x-otelcol-proto")
		})
	}
}

func BenchmarkHTTPIngest(b *testing.B) {
	var body []byte
	for i := range batchSize {
		body = append(appendRecord(append(body, `{"key":"ui.click","data":`...), i), "}\n"...)
	}
	scrub, best := scrubBinary(b), 0.0
	for b.Loop() {
		r := startScrub(b, scrub)
		best = max(best, r.rate(b, func() (err error) {
			for i := 0; i < batches && err == nil; i++ {
				err = answered(http.Post("http://"+r.http+"/v1/events", "application/x-ndjson", bytes.NewReader(body)))
			}
			return err
		}))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(best, "events/s")
}
