package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/shm"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/send"
)

func newInspectCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Show live counters of your servers and replays on this machine",
		Long: `Reads the counters of this user's Scrub processes from shared memory, with no
port or token, and watches them for a second to give their rates. A server's are
those of its /metrics. It also removes what killed processes have left behind.
It needs Linux or macOS.`,
	}
	format := addFormatFlag(cmd, formatTable)
	watch := cmd.Flags().Bool("watch", false, "show them again each second, until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		before, err := a.inspect()
		if err != nil {
			return err
		}
		for again := true; again; again = *watch {
			if (len(before) > 0 || *watch) && !serve.Sleep(cmd.Context(), time.Second) {
				return nil
			}
			now, err := a.inspect()
			if err == nil {
				err = a.showBoards(before, now, *format)
			}
			if before = now; err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func (a *app) inspect() ([]shm.Board, error) {
	boards, dead, err := shm.Inspect()
	if dead > 0 {
		a.notef("Cleaned up after dead processes: %d", dead)
	}
	return boards, err
}

// showBoards prints a table for each process, or else one listing of them all.
func (a *app) showBoards(before, now []shm.Board, f format) error {
	if f != formatTable || len(now) == 0 {
		all := render.NewListing("pid", "command", "subject", "version", "metric", "value", "per_second")
		for _, b := range now {
			addMetrics(all, before, b, render.Int(int64(b.PID)), render.Text(b.Command), render.Text(b.Subject), render.Text(b.Version))
		}
		return a.list(all, f, "no server or replay of this user is running on this machine")
	}
	for _, b := range now {
		title := fmt.Sprintf("%s %s, pid %d, version %s, up %s", b.Command, b.Subject, b.PID, b.Version, render.Span(time.Since(b.Started)))
		if silent := time.Since(b.Updated); silent > 2*time.Second {
			title += ", not responding for " + render.Span(silent)
		}
		table := render.NewListing("metric", "value", "per_second")
		addMetrics(table, before, b)
		fmt.Fprintln(a.stdout, textout.Safe(title))
		if err := table.Write(a.stdout, f); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout)
	}
	return nil
}

// addMetrics adds a row for each of a board's metrics, after the given columns.
func addMetrics(listing *render.Listing, before []shm.Board, b shm.Board, columns ...*scrubv1.Value) {
	earlier := slices.IndexFunc(before, func(was shm.Board) bool { return was.ID == b.ID && was.Updated.Before(b.Updated) })
	for i, name := range b.Names {
		var rate *scrubv1.Value
		if earlier >= 0 && metric.IsCounter(name) {
			was := before[earlier]
			rate = perSecondValue(float64(b.Values[i]-was.Values[i]) / b.Updated.Sub(was.Updated).Seconds())
		}
		listing.Add(append(slices.Clip(columns), render.Text(name), render.Int(b.Values[i]), rate)...)
	}
}

func perSecondValue(rate float64) *scrubv1.Value { return render.Int(int64(math.Round(rate))) }

// showReplay lets inspect see a replay until stop is called. A replay that cannot be seen goes on.
func showReplay(config replay.Config) (stop func()) {
	process := shm.Process{Command: "replay", Subject: "(dry run)", Version: version()}
	if target, err := send.ParseTarget(config.Target); err == nil && !config.DryRun {
		process.Subject = target.String()
	}
	stop, err := shm.Publish(process, config.Progress.Metrics())
	if err != nil {
		return func() {}
	}
	return stop
}
