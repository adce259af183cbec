package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Register adds EventService to a gRPC server.
func (s *Server) Register(server *grpc.Server) {
	scrubv1.RegisterEventServiceServer(server, &service{server: s})
}

type service struct {
	scrubv1.UnimplementedEventServiceServer
	server  *Server
	senders senders
}

func (s *service) Publish(ctx context.Context, request *scrubv1.PublishRequest) (*scrubv1.PublishResponse, error) {
	err := s.senders.once(request.GetSender(), request.GetSequence(), func() error { return s.server.take(ctx, request.GetEvents()) })
	switch {
	case err == nil:
		return &scrubv1.PublishResponse{}, nil
	case errors.Is(err, errRetry):
		return nil, status.Error(codes.Unavailable, oneLine(err))
	}
	s.server.refused.Add(1)
	return nil, status.Error(codes.InvalidArgument, oneLine(err))
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", ": ") }

// take stores all of the events, or none.
func (s *Server) take(ctx context.Context, events [][]byte) error {
	p := bodyParser{batch: s.newBatch(), now: time.Now()}
	defer p.release()
	for i, doc := range events {
		p.doc, p.pos = doc, 0
		p.more()
		err := p.event(ctx)
		if err == nil && p.more() {
			err = errors.New("malformed JSON: more follows the event")
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", i+1, err)
		}
	}
	return p.store(ctx)
}

const (
	// sendersKept is how many of the latest senders are always remembered.
	sendersKept   = 10_000
	maxSenderSize = 64
)

// senders remembers the last request stored for each sender. The archive's readers drop a repeat in any
// case, but tails and live queries would see it.
type senders struct {
	mu           sync.Mutex
	young, older map[string]*sender
}

type sender struct {
	mu     sync.Mutex // makes a retry wait for the request that it repeats
	stored uint64
}

// once calls store, unless it has succeeded for this request or a later one.
func (s *senders) once(name string, sequence uint64, store func() error) error {
	if name == "" || len(name) > maxSenderSize || sequence == 0 {
		return store()
	}
	from := s.find(name)
	from.mu.Lock()
	defer from.mu.Unlock()
	if sequence <= from.stored {
		return nil
	}
	err := store()
	if err == nil {
		from.stored = sequence
	}
	return err
}

func (s *senders) find(name string) *sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from := s.young[name]; from != nil {
		return from
	}
	from := s.older[name]
	if from == nil {
		from = &sender{}
	}
	if s.young == nil || len(s.young) == sendersKept {
		s.young, s.older = map[string]*sender{}, s.young
	}
	s.young[name] = from
	return from
}
