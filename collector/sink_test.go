package collector

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
)

func TestSinkArchivesEverythingAndShowsWhatIsPublic(t *testing.T) {
	sink, err := openSink(Config{DataDir: t.TempDir()}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var shown []string
	sink.Observe(func(lines []byte) { shown = append(shown, string(lines)) })
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- sink.run(ctx) }()

	line := func(key string) []byte {
		line, _ := (&event.Event{Key: key, Time: time.Now(), Data: []byte("1")}).AppendLine(nil)
		return line
	}
	click := line("ui.click")
	err = errors.Join(sink.Append(ctx, click), sink.append(ctx, line("capture.q.http"), false))
	stop()
	if err := errors.Join(err, <-done); err != nil {
		t.Fatal(err)
	}
	if err := sink.Append(t.Context(), click); !errors.Is(err, spool.ErrClosed) {
		t.Errorf("Append after the stop: %v", err)
	}
	if !slices.Equal(shown, []string{string(click)}) {
		t.Errorf("the observer was shown %q", shown)
	}
	sum, err := archive.New(sink.Archive()).Scan(t.Context(), archive.Query{}, func(int, *archive.Record) error { return nil })
	if err != nil || sum.Events != 2 {
		t.Errorf("the archive has %d events, want 2: %v", sum.Events, err)
	}
}
