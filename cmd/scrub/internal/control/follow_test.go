package control_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A server plays a control plane that fails on cue, which a real one cannot be made to do.
type server struct {
	scrubv1.UnimplementedControlServiceServer
	watch     func(cursor string, send func(*scrubv1.Update)) error
	cancelled chan struct{}
}

func (s *server) WatchResults(req *scrubv1.WatchResultsRequest, stream scrubv1.ControlService_WatchResultsServer) error {
	return s.watch(req.GetCursor(), func(u *scrubv1.Update) { _ = stream.Send(&scrubv1.WatchResultsResponse{Update: u}) })
}

func (s *server) CancelQuery(context.Context, *scrubv1.CancelQueryRequest) (*scrubv1.CancelQueryResponse, error) {
	close(s.cancelled)
	return &scrubv1.CancelQueryResponse{}, nil
}

func connect(t *testing.T, s *server) *control.Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.cancelled = make(chan struct{})
	g := grpc.NewServer()
	scrubv1.RegisterControlServiceServer(g, s)
	var serving sync.WaitGroup
	serving.Go(func() { _ = g.Serve(listener) })
	t.Cleanup(func() { g.Stop(); serving.Wait() })
	client, err := control.Connect(t.Context(), dial.Config{Addr: listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// A recorder notes the number of rows in each result, and each loss as -1.
type recorder struct {
	seen     []int
	onResult func() error
}

func (r *recorder) Lost(error) { r.seen = append(r.seen, -1) }

func (r *recorder) Update(u *scrubv1.Update) error {
	if u.GetResult() == nil {
		return nil
	}
	r.seen = append(r.seen, len(u.GetResult().GetRows()))
	if r.onResult != nil {
		return r.onResult()
	}
	return nil
}

func rows(n int, more bool, cursor string) *scrubv1.Update {
	result := &scrubv1.Result{Rows: slices.Repeat([]*scrubv1.Row{{}}, n), More: more}
	return &scrubv1.Update{Event: &scrubv1.Update_Result{Result: result}, Cursor: cursor}
}

var end = &scrubv1.Update{Event: &scrubv1.Update_End{End: &scrubv1.End{}}}

func TestResumingInsideASplitAnswerRepeatsNothing(t *testing.T) {
	client := connect(t, &server{watch: func(cursor string, send func(*scrubv1.Update)) error {
		if cursor == "" {
			send(rows(1, false, "one"))
			send(rows(10, true, ""))
			return status.Error(codes.Unavailable, "going down")
		}
		if cursor != "one" {
			return status.Error(codes.InvalidArgument, "bad cursor")
		}
		send(rows(10, true, ""))
		send(rows(5, false, "two"))
		send(end)
		return nil
	}})
	var r recorder
	if err := client.Own(t.Context(), "q", &r); err != nil || !slices.Equal(r.seen, []int{1, -1, 15}) {
		t.Errorf("saw %v, %v", r.seen, err)
	}
}

func TestAStreamThatNeverReachesItsEndIsAnError(t *testing.T) {
	client := connect(t, &server{watch: func(string, func(*scrubv1.Update)) error { return nil }})
	client.Patience = 0
	if err := client.Own(t.Context(), "q", &recorder{}); err == nil || !strings.Contains(err.Error(), "scrub results q") {
		t.Errorf("got %v", err)
	}
}

func runsUntilCancelled() *server {
	s := &server{}
	s.watch = func(_ string, send func(*scrubv1.Update)) error {
		send(rows(1, false, "one"))
		<-s.cancelled
		send(rows(2, false, "two"))
		send(end)
		return nil
	}
	return s
}

func TestInterruptCancelsAndReadsOn(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r := recorder{onResult: func() error { interrupt(); return nil }}
	if err := connect(t, runsUntilCancelled()).Own(ctx, "q", &r); err != nil || !slices.Equal(r.seen, []int{1, 2}) {
		t.Errorf("saw %v, %v", r.seen, err)
	}
}

func TestAReaderThatLeavesCancelsTheQuery(t *testing.T) {
	s, closed := runsUntilCancelled(), errors.New("closed")
	if err := connect(t, s).Own(t.Context(), "q", &recorder{onResult: func() error { return closed }}); !errors.Is(err, closed) {
		t.Errorf("got %v", err)
	}
	select {
	case <-s.cancelled:
	default:
		t.Error("the query was left running")
	}
}
