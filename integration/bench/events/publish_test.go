package events

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
)

type visit struct {
	Country string  `json:"country"`
	Ms      float64 `json:"ms"`
	OK      bool    `json:"ok"`
	Page    string  `json:"page"`
	User    int     `json:"user"`
}

// BenchmarkPublish gives the caller's time in the SDK's Publish, which looks for secrets, adds the envelope
// and queues the event. The peer is json.Marshal of the same value, which any other sender would start with.
// They take turns at batches that fit the queue, and each one's best counts.
func BenchmarkPublish(b *testing.B) {
	const rounds = 50
	scrub := scrubBinary(b)
	for name, value := range map[string]func(i int) any{
		"struct": func(i int) any { return &visit{countries[i%3], float64(i) / 4, true, fmt.Sprint(pageMark, i), i} },
		"raw":    func(i int) any { return json.RawMessage(appendRecord(nil, i)) },
	} {
		b.Run(name, func(b *testing.B) {
			values := make([]any, batchSize)
			for i := range values {
				values[i] = value(i)
			}
			each := func(send func(any) error) time.Duration {
				start := time.Now()
				for _, v := range values {
					if err := send(v); err != nil {
						b.Fatal(err)
					}
				}
				return time.Since(start) / batchSize
			}
			server, ours, theirs := startScrub(b, scrub), time.Hour, time.Hour
			host, err := hostsdk.Start(hostsdk.Config{Service: "web", Addr: server.addr})
			check(b, err)
			for b.Loop() {
				for range rounds {
					ours = min(ours, each(func(v any) error { return host.Publish(b.Context(), "ui.click", v) }))
					check(b, host.Flush(b.Context()))
					theirs = min(theirs, each(func(v any) error { _, err := json.Marshal(v); return err }))
				}
			}
			check(b, host.Close())
			check(b, server.Signal(syscall.SIGTERM))
			<-server.Exited()
			if kept := server.count(); kept != b.N*rounds*batchSize {
				b.Fatalf("%d of %d events were kept", kept, b.N*rounds*batchSize)
			}
			b.ReportMetric(float64(ours), "ns/op")
			b.ReportMetric(float64(theirs)/float64(ours), "x-json.Marshal")
		})
	}
}
