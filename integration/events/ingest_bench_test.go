package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tinylib/msgp/msgp"
	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/collector/ingest"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
)

// Each of benchSenders sends b.N batches.
const benchSenders, benchBatch = 4, 1000

// timeIngest times the senders, and then settle, which returns once all events are in their final file.
func timeIngest(b *testing.B, send func() error, settle func(events int)) {
	events := b.N * benchSenders * benchBatch
	b.ResetTimer()
	var senders errgroup.Group
	for range benchSenders {
		senders.Go(send)
	}
	check(b, senders.Wait())
	settle(events)
	b.StopTimer()
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}

// scrubPath is the whole path: a synced spool, and then a compressed archive.
func scrubPath(b *testing.B) (in *ingest.Server, settle func(events int)) {
	s := openSpool(b, b.TempDir())
	u, in := upload(b, s, archive.New(b.TempDir()), 0), ingest.New(s, quiet)
	return in, func(events int) {
		if check(b, u.Flush(b.Context())); in.Stats().Accepted != int64(events) {
			b.Fatalf("%+v", in.Stats())
		}
	}
}

// pageMark occurs once in each record, in any encoding.
const pageMark = "/products/"

func benchRecord(i int) map[string]any {
	return map[string]any{"page": fmt.Sprint(pageMark, i*7919%5000), "user": i * 104729 % 1_000_000,
		"ms": float64(i%900) / 4, "country": []string{"DE", "FR", "US"}[i%3], "ok": i%11 > 0}
}

// fluentBatch encodes a batch as a forwarder does, in one message, or as a logger does,
// in a message for each event. If ask is set, the last message wants an acknowledgement.
func fluentBatch(b *testing.B, forwarder, ask bool) (batch []byte) {
	var messages [][]any
	var entries []any
	for i := range benchBatch {
		messages = append(messages, []any{"ui.click", 1795689000 + i, benchRecord(i)})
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

// fluentSender waits for each batch's acknowledgement as a forwarder, and as a logger only for the last.
func fluentSender(b *testing.B, addr string, forwarder bool) func() error {
	asking, silent := fluentBatch(b, forwarder, true), fluentBatch(b, forwarder, false)
	return func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		acks := msgp.NewReader(conn)
		for left := b.N; left > 0 && err == nil; left-- {
			if !forwarder && left > 1 {
				_, err = conn.Write(silent)
			} else if _, err = conn.Write(asking); err == nil {
				err = acks.Skip()
			}
		}
		return err
	}
}

// BenchmarkFluentIngest needs the peer on PATH: go -C integration/bench/otelcol install.
// The peer neither syncs nor compresses its file.
func BenchmarkFluentIngest(b *testing.B) {
	for _, sender := range []string{"logger", "forwarder"} {
		b.Run(sender+"/scrub", func(b *testing.B) {
			in, settle := scrubPath(b)
			timeIngest(b, fluentSender(b, serveFluent(b, in).String(), sender == "forwarder"), settle)
		})
		for _, format := range []string{"json", "proto"} {
			b.Run(sender+"/otelcol-"+format, func(b *testing.B) {
				addr, settle := startOtelcol(b, format)
				timeIngest(b, fluentSender(b, addr, sender == "forwarder"), settle)
			})
		}
	}
}

func startOtelcol(b *testing.B, format string) (addr string, settle func(events int)) {
	program, dir, addr := testenv.Program(b, "otelcol"), b.TempDir(), testenv.FreeAddr(b)
	config, output := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "events")
	check(b, os.WriteFile(config, fmt.Appendf(nil, `
receivers: {fluent_forward: {endpoint: %q}}
exporters: {file: {path: %q, format: %s, flush_interval: 20ms}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {logs: {receivers: [fluent_forward], exporters: [file]}}
`, addr, output, format), 0o600))
	testenv.Start(b, exec.Command(program, "--config", config))
	testenv.Eventually(b, "otelcol", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return addr, func(events int) {
		// Counting what it wrote is not the peer's work, nor is the wait for its last flush.
		b.StopTimer()
		testenv.Eventually(b, "otelcol's file", func() error {
			content, err := os.ReadFile(output)
			if n := bytes.Count(content, []byte(pageMark)); err == nil && n != events {
				err = fmt.Errorf("it has %d of %d events", n, events)
			}
			return err
		})
	}
}

func BenchmarkHTTPIngest(b *testing.B) {
	var body bytes.Buffer
	for i := range benchBatch {
		check(b, json.NewEncoder(&body).Encode(map[string]any{"key": "ui.click", "data": benchRecord(i)}))
	}
	in, settle := scrubPath(b)
	srv := httptest.NewServer(in)
	defer srv.Close()
	timeIngest(b, func() error {
		for range b.N {
			resp, err := srv.Client().Post(srv.URL, "application/x-ndjson", bytes.NewReader(body.Bytes()))
			if err != nil {
				return err
			}
			_, _ = io.Copy(io.Discard, resp.Body) // the count of events is checked at the end
			resp.Body.Close()
		}
		return nil
	}, settle)
}
