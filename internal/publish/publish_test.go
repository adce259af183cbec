package publish_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/publish"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A collector loses every twentieth answer, and refuses the key "bad".
type collector struct {
	scrubv1.UnimplementedEventServiceServer
	mu       sync.Mutex
	requests int
	dataByID map[string]string
}

func (c *collector) Publish(_ context.Context, request *scrubv1.PublishRequest) (*scrubv1.PublishResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range request.GetEvents() {
		var e event.Event
		if err := json.Unmarshal(line, &e); err != nil || e.Key == "bad" {
			return nil, status.Error(codes.InvalidArgument, "no")
		}
		c.dataByID[e.ID] = string(e.Data)
	}
	if c.requests++; c.requests%20 == 1 {
		return nil, status.Error(codes.Unavailable, "the answer is lost")
	}
	return &scrubv1.PublishResponse{}, nil
}

func TestEachEventKeepsOneIDThroughRetries(t *testing.T) {
	const writers, each = 4, 300
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c, server := &collector{dataByID: map[string]string{}}, grpc.NewServer()
	scrubv1.RegisterEventServiceServer(server, c)
	var servers, senders sync.WaitGroup
	defer servers.Wait()
	defer server.Stop()
	servers.Go(func() { _ = server.Serve(listener) })

	held := 0 // guarded by the publisher
	p := publish.New(publish.Config{
		MaxBytes: 16 << 10, Report: func(error) error { return nil },
		Collectors: func(context.Context) []string { return []string{listener.Addr().String()} },
		Take:       func(n, _ int) bool { held += n; return true }, Release: func(n int) { held -= n },
	})
	ran := make(chan error, 1)
	go func() { ran <- p.Run(t.Context()) }()
	for w := range writers {
		senders.Go(func() {
			for i := range each {
				if err := p.AddWait(t.Context(), "k", time.Now(), fmt.Append(nil, w*each+i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	if err := errors.Join(p.Flush(t.Context()), p.Add("bad", time.Now(), []byte("0"))); err != nil {
		t.Fatal(err)
	}
	if err := p.Flush(t.Context()); !errors.Is(err, publish.ErrRefused) {
		t.Errorf("after a refusal, Flush gave %v", err)
	}
	p.Close()
	if err := <-ran; err != nil || held != 0 {
		t.Errorf("Run gave %v, with %d bytes held", err, held)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	distinct := map[string]bool{}
	for text, data := range c.dataByID {
		if id := new(event.ID); !id.Parse([]byte(text)) || id.Counter >= writers*each {
			t.Fatalf("the id %s leaves a gap", text)
		}
		distinct[data] = true
	}
	if len(c.dataByID) != writers*each || len(distinct) != writers*each {
		t.Errorf("%d events came under %d ids, of %d", len(distinct), len(c.dataByID), writers*each)
	}
}
