package replay

import (
	"context"
	"log"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"

	"github.com/scrub/scrub/internal/capturetest"
)

// bareClientArg, with an address and a count after it, makes this test binary a gRPC client.
const bareClientArg = "bare-client"

func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != bareClientArg {
		m.Run()
	} else if err := bareClient(os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

// bareClient makes calls as cheaply as grpc-go allows: with fixed windows, large
// buffers, few collections, and no deadline, metadata or retry.
func bareClient(addr, count string) error {
	debug.SetGCPercent(400)
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1<<30), grpc.WithStaticConnWindowSize(1<<30), grpc.WithReadBufferSize(256<<10), grpc.WithWriteBufferSize(256<<10),
		grpc.WithDisableRetry(), grpc.WithIdleTimeout(0), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(passThrough{field(1, "sku-12345")})))
	if err != nil {
		return err
	}
	defer conn.Close()
	calls, _ := strconv.ParseInt(count, 10, 64)
	workers, _ := strconv.Atoi(inFlight)
	var made atomic.Int64
	var group errgroup.Group
	for range workers {
		group.Go(func() (err error) {
			for err == nil && made.Add(1) <= calls {
				err = conn.Invoke(context.Background(), capturetest.Get, nil, nil)
			}
			return err
		})
	}
	return group.Wait()
}

// passThrough sends the same bytes for any message, and drops the answer.
type passThrough struct{ request mem.SliceBuffer }

func (p passThrough) Marshal(any) (mem.BufferSlice, error) { return mem.BufferSlice{p.request}, nil }
func (passThrough) Unmarshal(mem.BufferSlice, any) error   { return nil }
func (passThrough) Name() string                           { return "proto" }
