package replay

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func field[T string | []byte](number protowire.Number, value T) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), []byte(value))
}

// freshID is of one length for every n.
func freshID(n int64) string { return fmt.Sprintf("%016x", n*2654435761) }

// BenchmarkGRPC replays distinct captured calls at a grpc-go server. In the noisy
// cases each answer has a fresh id, so that each is compared field by field. A large
// answer is 100 KB, and has such an id in every tenth of its 1,000 parts.
//
// ghz repeats one binary message, which is the least work that it can do. So does
// "grpc-go", a bare client that decodes nothing: the least that a replay built on
// that library could cost.
func BenchmarkGRPC(b *testing.B) {
	ghz, scrub := testenv.Program(b, "ghz"), scrubBinary(b)
	for _, c := range []struct {
		name         string
		calls, parts int
		noisy, alone bool
	}{
		{name: "same", calls: 200_000},
		{name: "noisy", calls: 200_000, noisy: true},
		{name: "small", calls: 5_000, noisy: true},
		{name: "large", calls: 1_000, parts: 1_000, noisy: true},
		{name: "tenfold", calls: 2_000_000, noisy: true, alone: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			var served atomic.Int64
			answer := itemServer(c.parts, c.noisy, &served)
			archive := saveCalls(b, c.calls, func(i int) *scrubv1.CapturedCall {
				requests := [][]byte{field(1, "sku-"+strconv.Itoa(i))}
				responses, _ := answer(b.Context(), capturetest.Get, requests)
				call := capturetest.GRPC(capturetest.Get, requests, responses)
				call.GetGrpc().Metadata = []*scrubv1.CapturedHeader{
					capturetest.Header("content-type", "application/grpc"), capturetest.Header("user-agent", "grpc-go/1.85.0"),
				}
				return call
			})
			addr, calls := capturetest.Serve(b, answer), strconv.Itoa(c.calls)
			message := save(b, "message.bin", field(1, "sku-12345"))
			var ours, theirs, library cost
			for b.Loop() {
				if !c.alone || ours.wall == 0 {
					ours.measureScrub(b, served.Load, scrub, c.calls, "--archive", archive, "--target", addr)
				}
				if !c.alone {
					theirs.measure(b, served.Load, ghz, "--insecure", "--cpus", "1", "--call", capturetest.Get[1:],
						"-B", message, "-n", calls, "-c", inFlight, addr)
					library.measure(b, served.Load, os.Args[0], bareClientArg, addr, calls)
				}
			}
			if ours.reportScrub(b); !c.alone {
				theirs.report(b, "ghz")
				b.ReportMetric(library.cpu.Seconds()*1e6, "grpc-go-cpu-µs")
				b.ReportMetric(float64(theirs.cpu)/float64(ours.cpu), "x-ghz-cpu")
			}
		})
	}
}

// itemServer answers with the request, the fields of an item, and that many parts.
func itemServer(parts int, noisy bool, served *atomic.Int64) capturetest.Handler {
	item := capturetest.Item(`{"name":"Espresso cup","price":1299,"tags":["kitchen","sale"],"created":"2026-11-26T10:30:00Z","weight":0.2}`)
	texts := make([][]byte, parts)
	for i := range texts {
		texts[i] = capturetest.Item(partJSON(i))
	}
	return func(_ context.Context, _ string, requests [][]byte) ([][]byte, error) {
		response, n := slices.Concat(requests[0], item), served.Add(1)
		if noisy {
			response = append(response, field(6, freshID(n))...)
		}
		for i, part := range texts {
			if i%10 == 0 {
				part = slices.Concat(part, field(6, freshID(n+int64(i))))
			}
			response = protowire.AppendBytes(protowire.AppendTag(response, 8, protowire.BytesType), part)
		}
		return [][]byte{response}, nil
	}
}

func partJSON(i int) string {
	return fmt.Sprintf(`{"id":"part-%d","name":"Saucer number %d, glazed and fired twice in the kiln","price":%d,"tags":["kitchen","sale"],"weight":0.%d}`,
		i, i*7919, 100+i*31, 1+i%97)
}
