package replay

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func text(number protowire.Number, s string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), s)
}

// BenchmarkGRPC replays distinct captured calls at a grpc-go server. In the noisy
// cases each answer has a fresh id, so that each is compared field by field. ghz
// repeats one binary message, which is the least work that it can do.
func BenchmarkGRPC(b *testing.B) {
	ghz, scrub := testenv.Program(b, "ghz"), scrubBinary(b)
	item := capturetest.Item(`{"name":"Espresso cup","price":1299,"tags":["kitchen","sale"],"created":"2026-11-26T10:30:00Z","weight":0.2}`)
	for _, c := range []struct {
		name  string
		calls int
		noisy bool
	}{{"same", 200_000, false}, {"noisy", 200_000, true}, {"small", 5_000, true}} {
		b.Run(c.name, func(b *testing.B) {
			var served atomic.Int64
			answer := func(_ context.Context, _ string, requests [][]byte) ([][]byte, error) {
				response := slices.Concat(requests[0], item)
				if n := served.Add(1); c.noisy {
					response = append(response, text(6, strconv.FormatInt(n*2654435761, 36))...)
				}
				return [][]byte{response}, nil
			}
			var capture capturetest.Capture
			for i := range c.calls + 1 { // the first is recorded twice, to learn the noise from
				requests := [][]byte{text(1, "sku-"+strconv.Itoa(i%c.calls))}
				responses, _ := answer(b.Context(), capturetest.Get, requests)
				call := capturetest.GRPC(capturetest.Get, requests, responses)
				call.GetGrpc().Metadata = []*scrubv1.CapturedHeader{
					capturetest.Header("content-type", "application/grpc"), capturetest.Header("user-agent", "grpc-go/1.85.0"),
				}
				capture.Add(call)
			}
			archive, addr := capture.Save(b), capturetest.Serve(b, answer)
			capture.Events = nil
			message := save(b, "message.bin", text(1, "sku-12345"))
			var ours, theirs cost
			for b.Loop() {
				ours.measureScrub(b, served.Load, scrub, c.calls, "--archive", archive, "--target", addr)
				theirs.measure(b, served.Load, ghz, "--insecure", "--cpus", "1", "--call", capturetest.Get[1:],
					"-B", message, "-n", strconv.Itoa(c.calls), "-c", inFlight, addr)
			}
			ours.report(b, "scrub")
			theirs.report(b, "ghz")
			b.ReportMetric(float64(theirs.cpu)/float64(ours.cpu), "x-ghz-cpu")
		})
	}
}
