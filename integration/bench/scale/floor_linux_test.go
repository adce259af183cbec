package scale

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// measureFloor times one empty message to each of as many gRPC connections as there are hosts, from a
// server that does nothing else to clients that only count it.
func (s *site) measureFloor() {
	const rounds = 5
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(s.b)
	server := grpc.NewServer(grpc.StaticStreamWindowSize(dial.WindowBytes), grpc.StaticConnWindowSize(dial.WindowBytes))
	bare := bareServer{streams: make(chan scrubv1.LeaseService_AttachServer, s.size)}
	scrubv1.RegisterLeaseServiceServer(server, bare)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // If it fails, so do the clients.
	defer serving.Wait()
	defer server.Stop()

	clients := startFleet(s.b, "bare", listener.Addr().String(), s.size)
	defer clients.kill()
	clients.do("0")
	streams := make([]scrubv1.LeaseService_AttachServer, s.size)
	for i := range streams {
		streams[i] = <-bare.streams
	}
	var millis []float64
	for round := range rounds {
		time.Sleep(200 * time.Millisecond)
		began := time.Now()
		for _, stream := range streams {
			must(0, stream.Send(&scrubv1.AttachResponse{}))(s.b)
		}
		clients.do(fmt.Sprint(round + 1))
		millis = append(millis, time.Since(began).Seconds()*1000)
	}
	slices.Sort(millis)
	s.figures["floor-start-ms"] = millis[rounds/2]
}

type bareServer struct {
	scrubv1.UnimplementedLeaseServiceServer
	streams chan scrubv1.LeaseService_AttachServer
}

func (b bareServer) Attach(stream scrubv1.LeaseService_AttachServer) error {
	b.streams <- stream
	<-stream.Context().Done()
	return nil
}

// serveBare is a child of bare clients. Given a number, it answers once each has had that many messages.
func serveBare(addr string, n int) error {
	var received atomic.Int64
	for range n {
		conn, err := dial.New(dial.Config{Addr: addr})
		if err != nil {
			return err
		}
		stream, err := scrubv1.NewLeaseServiceClient(conn).Attach(context.Background())
		if err != nil {
			return err
		}
		go func() { // It ends with the process.
			for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
				received.Add(1)
			}
		}()
	}
	for each := 0; ; {
		if _, err := fmt.Scanln(&each); err != nil {
			return nil //nolint:nilerr // The parent has closed the pipe.
		}
		for received.Load() < int64(each*n) {
			time.Sleep(pollInterval)
		}
		fmt.Println(n)
	}
}
