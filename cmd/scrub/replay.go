package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/internal/timerange"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/collapse"
	replayreport "github.com/scrub/scrub/replay/report"
)

func newReplayCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [SOURCE...] --target ADDR",
		Short: "Send production's requests to a new build, and judge its answers",
		Long: `Replay reads requests from logs or from the archive's captures, collapses them
to the distinct ones, sends each to the target, and compares the answer with
what production gave.

A SOURCE is a log file, a folder, an s3:// prefix or - for standard input. With
none, the archive's captures are read. Only reads are sent unless you say
otherwise, and every record that is skipped is counted, with the reason.

Exit status: 1 if any verdict is regressed, changed or error (but see
--min-score), 2 if nothing could be checked, 3 if only part was.`,
		Example: `  scrub replay --from 2h --to now --target localhost:9000
  scrub replay --from 1h --target localhost:9000 --baseline localhost:9001 --report replay.html
  scrub replay access.log.gz --dry-run
  scrub replay s3://logs/AWSLogs/ --from yesterday --to yesterday --host www.example.com --target https://staging.example.com`,
	}
	flags := addReplayFlags(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, sources []string) error {
		config, err := flags.config(cmd, sources)
		if err != nil {
			return err
		}
		config.Stdin = a.stdin
		times, err := timerange.Parse(flags.from, flags.to, time.Now())
		if err != nil {
			return err
		}
		if config.Choose.From, config.Choose.To = times.From, times.To; flags.from != "" || flags.to != "" {
			a.notef("Time range: %s", times)
		}
		files, err := checkReplayFiles(flags.summary, flags.report, sources)
		if err != nil {
			return err
		}
		return a.replay(cmd.Context(), config, *flags.format, files)
	}
	return cmd
}

// replay runs a replay and prints it.
func (a *app) replay(ctx context.Context, config replay.Config, f format, files replayFiles) error {
	// A reader that leaves ends the run as Ctrl-C does, so that the exit status
	// still says that it failed or was cut short.
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	config.Progress = new(replay.Progress)
	config.ShareRate, config.Warn = true, func(text string) { a.notef("%s", textout.Safe(text)) }
	defer showReplay(config)()
	stopBar := startReplayBar(a.stderr, config.Progress)
	rows := a.replayRows(f, config.DryRun)
	if rows != nil {
		sharesTerminal := a.stdout.width() > 0
		config.Each = func(row replayreport.Row) error {
			if sharesTerminal {
				stopBar()
			}
			err := rows.Write(row)
			if errors.Is(err, errClosedPipe) && !config.DryRun {
				interrupt()
				return nil
			}
			return err
		}
	}
	if f == formatJSON { // the same rows, made on all cores
		config.List = func(table *collapse.Table) error {
			stopBar()
			return table.WriteRows(ctx, a.stdout, replayreport.AppendJSON)
		}
	}
	r, err := replay.Run(ctx, config)
	stopBar()
	if r == nil {
		return err
	}

	var printErr error
	if rows != nil {
		printErr = rows.Flush()
	}
	if err == nil || r.Read > 0 && !errors.Is(err, errClosedPipe) {
		_ = r.WriteAccounts(a.stderr) // there is nowhere to report a failure of stderr
	}
	if r.Sent > 0 {
		if rows == nil {
			printErr = r.WriteText(a.stdout, a.stdout.width())
		}
		a.notef("%s", textout.Safe(r.Outcome()))
	}
	if errors.Is(printErr, errClosedPipe) {
		printErr = nil
	}
	return a.replayStatus(r, cmp.Or(err, printErr), files)
}

// replayRows returns where rows go, or nil if the report is printed instead.
func (a *app) replayRows(f format, dryRun bool) replayreport.Rows {
	switch {
	case f == formatJSON:
		return replayreport.NewJSONRows(a.stdout)
	case f == formatCSV:
		return replayreport.NewCSVRows(a.stdout)
	case dryRun:
		return replayreport.NewTableRows(a.stdout, a.stdout.width())
	}
	return nil
}

// replayStatus writes the files, and returns the outcome that fits first.
func (a *app) replayStatus(r *replayreport.Report, err error, files replayFiles) error {
	missing := r.Incomplete
	if err != nil { // so that no file passes for that of a good run
		r.Incomplete = append(r.Incomplete, err.Error())
	}
	err = cmp.Or(files.write(r), err)
	if err == nil && r.Failure == "" && len(missing) > 0 {
		return incomplete("incomplete: %s", strings.Join(missing, "\n  "))
	}
	for _, line := range missing {
		a.notef("Incomplete: %s", textout.Safe(line))
	}
	if err == nil && r.Failure != "" {
		return checkFailed("%s", textout.Safe(r.Failure))
	}
	return err
}
