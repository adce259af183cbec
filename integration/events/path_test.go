package events

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	ids   = event.NewSequence()
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// background runs part until the function returned is called, or the test ends.
func background(t testing.TB, part func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- part(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func openSpool(t testing.TB, dir string, consumers ...string) *spool.Spool {
	s, err := spool.Open(spool.Config{Dir: dir, Consumers: consumers, Logger: quiet})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// publish appends n events under key, whose data count up from first.
func publish(t testing.TB, s *spool.Spool, key string, first, n int) {
	t.Helper()
	var lines []byte
	for i := range n {
		e := event.Event{ID: ids.Next().String(), Key: key, Time: time.Now(), Data: fmt.Append(nil, first+i)}
		var err error
		lines, err = e.AppendLine(lines)
		check(t, err)
	}
	check(t, s.Append(t.Context(), lines))
}

func readArchive(t testing.TB, a *archive.Archive) (events []event.Event) {
	t.Helper()
	sum, err := a.Scan(t.Context(), archive.Query{Workers: 1}, func(_ int, r *archive.Record) error {
		events = append(events, r.Event())
		return nil
	})
	if check(t, err); sum.Damaged != nil {
		t.Fatal(sum.Damaged)
	}
	return events
}
