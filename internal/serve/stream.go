package serve

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// ErrStopping ends the streams of a server that is shutting down. Clients go to another.
var ErrStopping = status.Error(codes.Unavailable, "the server is stopping")

// Received is a message and when it arrived, or the error that ended its stream.
type Received[T any] struct {
	Message *T
	At      time.Time
	Err     error
}

// Receive lets a handler wait for a stream's messages in a select. ctx must be the stream's, so that
// the reading goroutine ends when the handler returns. It reads at most one message ahead.
func Receive[T any](ctx context.Context, recv func() (*T, error)) <-chan Received[T] {
	messages := make(chan Received[T])
	go func() {
		for {
			message, err := recv()
			select {
			case messages <- Received[T]{message, time.Now(), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return messages
}

// Hangup is what a handler returns for an error from Receive: nil if the client just closed its side.
func Hangup(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

const maxHostInfoBytes = 16 << 10

// CheckHost validates the introduction with which a host opens either of its streams.
func CheckHost(host *scrubv1.HostInfo) error {
	if host.GetIncarnation() == "" {
		return status.Error(codes.InvalidArgument, "the first message must name the host, with its incarnation")
	}
	if size := proto.Size(host); size > maxHostInfoBytes {
		return status.Errorf(codes.InvalidArgument, "the host's names and labels take %d bytes, and the limit is %d", size, maxHostInfoBytes)
	}
	return nil
}
