package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newQueryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "query SQL",
		SuggestFor: []string{"sql", "select", "ask"},
		Short:      "Ask the running services a question",
		Long: `Runs a query on the hosts that it chooses, until its FOR has passed (2m if it
has none) or its LIMIT of rows has come. Ctrl-C cancels it and prints what there
is. If SQL is "-", it is read from standard input.

On a terminal the table is live. Elsewhere only final rows are printed. If there
are none, it says why. With --assert it is a gate: the exit status is 1 unless
there are rows and the condition, on the selected columns, is TRUE on each.

With --from or --to it reads the archive instead, and needs no server. The
stream is then events, and WINDOW goes by each event's own time.`,
		Example: `  scrub query "SELECT method, count(*) FROM grpc.server GROUP BY 1 FOR 10s"
  scrub query --format json "SELECT * FROM grpc.server WHERE code != 'OK' LIMIT 5"
  scrub query --assert "n = 0" "SELECT count(*) AS n FROM log WHERE level = 'ERROR' FOR 1m"
  id=$(scrub query --detach "SELECT count(*) FROM grpc.server WINDOW 1m FOR 1h")
  scrub query --from 2026-11 "SELECT key, count(*) FROM events GROUP BY 1 WINDOW 1d"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError(cmd, errors.New("put the whole query in quotes, as one argument"))
			}
			return checkArgs(cmd, args)
		},
	}
	format := addFormatFlag(cmd, formatTable)
	detach := cmd.Flags().Bool("detach", false, "print the query's id, and leave it running")
	check := &gate{}
	cmd.Flags().StringVar(&check.condition, "assert", "", "fail unless this `condition` is TRUE on every row")
	history := a.addHistoryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := a.sqlText(args[0])
		switch {
		case err != nil:
			return err
		case check.condition == "" && cmd.Flags().Changed("assert") || check.active() && *detach:
			return usageError(cmd, errors.New("--assert needs a condition, and waits for the answer, so it does not go with --detach"))
		case history.given() && *detach:
			return usageError(cmd, errors.New("a query of the archive runs here, so it cannot be detached"))
		case history.given():
			follow, err := a.history(cmd.Context(), history, text)
			if err != nil {
				return err
			}
			return a.showResults(cmd.Context(), nil, *format, check, follow)
		case onCommandLine(cmd, "archive") && fitsArchive(text):
			return usageError(cmd, errors.New("only a query with --from or --to reads the archive; for all of it, give --to now"))
		}
		return a.queryLive(cmd.Context(), text, *format, check, *detach)
	}
	return cmd
}

// queryLive puts a query to the running services.
func (a *app) queryLive(ctx context.Context, text string, format format, check *gate, detach bool) error {
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	start := func(ctx context.Context) (*scrubv1.Query, error) { return client.Start(ctx, text) }
	switch explain := sql.IsExplain(text, sql.Limits{}); {
	case explain && check.active():
		return errors.New("EXPLAIN runs nothing, so --assert would have nothing to check")
	case explain:
		query, rows, err := client.Explain(ctx, text)
		if err != nil {
			return err
		}
		return render.Explanation(a.stdout, format, query, rows)
	case detach:
		return a.detachQuery(ctx, start, format)
	}
	if err := check.rehearse(ctx, client, text); err != nil {
		return err
	}
	return a.runQuery(ctx, client, start, format, check)
}

// sqlText returns the query that an argument holds or points to.
func (a *app) sqlText(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	const most = 1 << 20 // far past the servers' limit, which they then name
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)), most))
	if err != nil {
		return "", fmt.Errorf("read the query: %w", err)
	}
	return string(text), nil
}

// A starter creates a query, from SQL or from a saved one.
type starter func(context.Context) (*scrubv1.Query, error)

// runQuery runs a query to its end and prints its results.
func (a *app) runQuery(ctx context.Context, client *control.Client, start starter, format format, check *gate) error {
	ctx, stop := untilHangup(ctx)
	defer stop()
	query, err := start(ctx)
	if err != nil {
		return err
	}
	if a.stdout.width() == 0 {
		a.notef("query %s runs for up to %s", query.GetId(), render.Span(query.GetTimeLeft().AsDuration()))
	}
	return a.showResults(ctx, client, format, check, func(view *render.View) error { return client.Own(ctx, query.GetId(), view) })
}

// showResults has follow feed a view, and turns what the view saw into an exit status. client is nil
// for the archive, and check may be nil.
func (a *app) showResults(ctx context.Context, client *control.Client, format format, check *gate, follow func(*render.View) error) error {
	view := render.NewView(a.stdout, a.stderr, format)
	defer view.Close()
	view.Inspect = check.inspect
	if err := follow(view); err != nil {
		return err
	}
	if id, empty := view.Empty(); empty && client != nil {
		a.sayWhyEmpty(ctx, client, id)
	}
	switch failure, shortfall := check.failure(), view.Shortfall(); {
	case failure != "":
		return checkFailed("%s", strings.TrimSpace(failure+"\n"+shortfall))
	case shortfall != "":
		return incomplete("%s", shortfall)
	}
	return nil
}

// detachQuery starts a query and prints its id.
func (a *app) detachQuery(ctx context.Context, start starter, format format) error {
	query, err := start(ctx)
	if err != nil {
		return err
	}
	a.notef(`running for %s; "scrub results %s" shows the results`, render.Span(query.GetTimeLeft().AsDuration()), query.GetId())
	return a.printDetached(format, query)
}

// printDetached prints queries that were left running. For a table that is only their ids, for a shell to keep.
func (a *app) printDetached(format format, queries ...*scrubv1.Query) error {
	if format != formatTable {
		return queryListing(queries...).Write(a.stdout, format)
	}
	for _, q := range queries {
		if _, err := fmt.Fprintln(a.stdout, q.GetId()); err != nil {
			return err
		}
	}
	return nil
}
