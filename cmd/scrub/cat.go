package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/internal/timerange"
)

func newCatCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cat RANGE...",
		Short: "Print archived events as JSON lines",
		Args:  cobra.ArbitraryArgs, // the reader of ranges has a better message for none
		Long: `Print the archived events of some time ranges as JSON lines, day by day, without
repeats. It needs no server.

A RANGE is A..B, A.., ..B or one time. A day, month or year stands for all of
itself, and any other lone time for everything since. Times are UTC unless they
give a zone. A damaged file is named, the rest is printed, and the exit status
is 3.`,
		Example: `  scrub cat today
  scrub cat 2026-10, 2026-11-01..2026-11-15 --key 'ui.#' | jq .data
  scrub cat 2h --archive s3://acme-events/scrub`,
	}
	keys := cmd.Flags().StringArray("key", nil, "only keys that match this `pattern`: * is one word, # any number (repeatable)")
	location := a.addArchiveFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		q := archive.Query{Workers: 1}
		if q.Times, err = timerange.ParseSet(args, time.Now()); err != nil {
			return usageError(cmd, err)
		}
		if q.Keys, err = event.ParsePatterns(*keys...); err != nil {
			return usageError(cmd, err)
		}
		root, err := location()
		if err != nil {
			return err
		}
		return a.cat(cmd.Context(), archive.New(root), q)
	}
	return cmd
}

func (a *app) cat(ctx context.Context, from *archive.Archive, q archive.Query) error {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	terminal := a.stdout.width() > 0
	sum, err := from.Scan(ctx, q, func(_ int, r *archive.Record) error {
		if terminal {
			_, _ = io.WriteString(out, textout.Safe(string(r.Line)))
		} else {
			_, _ = out.Write(r.Line)
		}
		return out.WriteByte('\n') // which reports any earlier error too
	})
	err = cmp.Or(err, out.Flush())
	if errors.Is(err, errClosedPipe) {
		return err
	}
	for _, d := range sum.Damaged {
		a.notef("scrub: %s", textout.Safe(d.Error()))
	}
	if err != nil {
		return err
	}
	a.notef("%s, %s: events %d, files %d, repeats dropped %d",
		textout.Safe(from.Root()), q.Times, sum.Events, sum.Files, sum.Repeats)
	if sum.Events == 0 {
		a.notef("the newest events reach the archive within about a minute")
	}
	if len(sum.Damaged) > 0 {
		return incomplete("the archive is damaged, so events may be missing")
	}
	return nil
}
