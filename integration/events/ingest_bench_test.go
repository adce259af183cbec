package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/tinylib/msgp/msgp"
	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/collector/ingest"
	"github.com/scrub/scrub/internal/archive"
)

const benchSenders, benchBatch = 4, 1000

// benchmarkIngest times batches from a socket to the archive on disk, the senders' work included.
func benchmarkIngest(b *testing.B, serve func(*ingest.Server) (send func(batches int) error)) {
	s := openSpool(b, b.TempDir())
	u, in := upload(b, s, archive.New(b.TempDir()), 0), ingest.New(s, quiet)
	send := serve(in)
	b.ResetTimer()
	var senders errgroup.Group
	for range benchSenders {
		senders.Go(func() error { return send(b.N) })
	}
	check(b, senders.Wait())
	check(b, u.Flush(b.Context()))
	n := in.Stats().Accepted
	if n != int64(b.N*benchSenders*benchBatch) {
		b.Fatalf("%+v", in.Stats())
	}
	b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "events/s")
}

func benchRecord(i int) map[string]any {
	return map[string]any{"page": fmt.Sprint("/products/", i*7919%5000), "user": i * 104729 % 1_000_000,
		"ms": float64(i%900) / 4, "country": []string{"DE", "FR", "US"}[i%3], "ok": i%11 > 0}
}

func BenchmarkFluentIngest(b *testing.B) {
	var entries []any
	for i := range benchBatch {
		entries = append(entries, []any{1795689000 + i, benchRecord(i)})
	}
	message, err := msgp.AppendIntf(nil, []any{"ui.click", entries, map[string]any{"chunk": "c"}})
	check(b, err)
	benchmarkIngest(b, func(in *ingest.Server) func(int) error {
		addr := serveFluent(b, in)
		return func(batches int) error {
			conn, err := net.DialTCP("tcp", nil, addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			acks := msgp.NewReader(conn)
			for ; batches > 0 && err == nil; batches-- {
				if _, err = conn.Write(message); err == nil {
					err = acks.Skip()
				}
			}
			return err
		}
	})
}

func BenchmarkHTTPIngest(b *testing.B) {
	var body bytes.Buffer
	for i := range benchBatch {
		check(b, json.NewEncoder(&body).Encode(map[string]any{"key": "ui.click", "data": benchRecord(i)}))
	}
	benchmarkIngest(b, func(in *ingest.Server) func(int) error {
		srv := httptest.NewServer(in)
		b.Cleanup(srv.Close)
		return func(batches int) error {
			for range batches {
				resp, err := srv.Client().Post(srv.URL, "application/x-ndjson", bytes.NewReader(body.Bytes()))
				if err != nil {
					return err
				}
				_, _ = io.Copy(io.Discard, resp.Body) // the count of events is checked at the end
				resp.Body.Close()
			}
			return nil
		}
	})
}
