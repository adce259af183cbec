package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/eventsql"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/sql"
	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/internal/timerange"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// historyFlags turn a query into one of the archive.
type historyFlags struct {
	from, to string
	location func() (string, error)
	limits   engine.Limits
}

// addHistoryFlags gives cmd --from, --to, --archive and the server flags.
func (a *app) addHistoryFlags(cmd *cobra.Command) *historyFlags {
	f := &historyFlags{location: a.addArchiveFlag(cmd)}
	cmd.Flags().StringVar(&f.from, "from", "", "read the archive's events from this `time`: 2026-11-26, '2026-11-26 10:30', yesterday, 2h")
	cmd.Flags().StringVar(&f.to, "to", "", "read the archive's events up to this `time`; a day, month or year is included whole")
	cmd.Flags().IntVar(&f.limits.Groups, "max-groups", 0, "keep at most `n` groups, or rows to sort, in a window of the archive (default 1000000)")
	cmd.Flags().Var(byteSize[int]{&f.limits.Bytes}, "max-window-bytes", "the largest `size` of those groups or rows (default 128MiB)")
	return f
}

func (f *historyFlags) given() bool { return f.from != "" || f.to != "" }

// history returns the way to feed a view with the archive's answer to a query.
func (a *app) history(ctx context.Context, f *historyFlags, text string) (func(*render.View) error, error) {
	times, err := timerange.Parse(f.from, f.to, time.Now())
	if err != nil {
		return nil, err
	}
	plan, err := sql.Compile(text, eventsql.Fleet(), sql.Limits{})
	if fault, ok := errors.AsType[*sql.Error](err); ok && strings.HasPrefix(fault.Message, "no host has a stream") {
		fault.Message, fault.Hint = "the archive holds only the stream events", "write FROM events, or leave out --from and --to"
	}
	if err != nil {
		return nil, err
	}
	root, err := f.location()
	if err != nil {
		return nil, err
	}
	return func(view *render.View) error {
		a.notef("%s, %s", textout.Safe(root), times)
		return showHistory(ctx, eventsql.Query{Plan: plan, Times: times, Limits: f.limits, Progress: new(archive.Progress)}, archive.New(root), view)
	}, nil
}

func showHistory(ctx context.Context, q eventsql.Query, from *archive.Archive, view *render.View) error {
	var (
		mu     sync.Mutex // guards view and ended
		ended  bool
		ticker sync.WaitGroup
	)
	view.ReadsArchive(func() string {
		return fmt.Sprintf("%d%% of the archive's range is read", 100*q.Progress.Done.Load()/max(q.Progress.Total.Load(), 1))
	})
	show := func(update *scrubv1.Update) error {
		mu.Lock()
		defer mu.Unlock()
		if ended {
			return nil
		}
		ended = update.GetEnd() != nil
		return view.Update(update)
	}
	running, stop := context.WithCancel(ctx)
	defer ticker.Wait()
	defer stop()
	ticker.Go(func() {
		for serve.Sleep(running, 250*time.Millisecond) {
			_ = show(&scrubv1.Update{}) // This only redraws the footer.
		}
	})
	return q.Run(ctx, from, show)
}

// fitsArchive reports whether the archive could answer a query, so that asking the live services might be a mistake.
func fitsArchive(text string) bool {
	_, err := sql.Compile(text, eventsql.Fleet(), sql.Limits{})
	return err == nil
}
