package ingest

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type sinkFunc func(lines []byte) error

func (f sinkFunc) Append(_ context.Context, lines []byte) error { return f(lines) }

func TestPublishStoresEachRequestOnce(t *testing.T) {
	var fault error
	stored := 0
	s := &service{server: New(sinkFunc(func(lines []byte) error {
		if fault == nil {
			stored += bytes.Count(lines, []byte("\n"))
		}
		return fault
	}), slog.New(slog.DiscardHandler))}
	const good = `{"key":"a","data":1}`
	for i, c := range []struct {
		sender   string
		sequence uint64
		second   string
		fault    error
		code     codes.Code
		stored   int
	}{
		{"a", 1, good, errors.New("the disk is full"), codes.Unavailable, 0},
		{"a", 1, good, nil, codes.OK, 2},
		{"a", 1, good, nil, codes.OK, 2},
		{"b", 1, good, nil, codes.OK, 4},
		{"", 0, good, nil, codes.OK, 6},
		{"a", 2, `{"key":"capture.q","data":1}`, nil, codes.InvalidArgument, 6},
		{"a", 3, good + good, nil, codes.InvalidArgument, 6},
		{"a", 4, "", nil, codes.InvalidArgument, 6},
	} {
		fault = c.fault
		_, err := s.Publish(t.Context(), &scrubv1.PublishRequest{Sender: c.sender, Sequence: c.sequence, Events: [][]byte{[]byte(good), []byte(c.second)}})
		if status.Code(err) != c.code || stored != c.stored || c.code == codes.InvalidArgument && !strings.Contains(err.Error(), "event 2") {
			t.Errorf("request %d gave %v, with %d events stored", i, err, stored)
		}
	}
}
