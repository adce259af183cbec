package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
)

func newResultsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "results ID",
		Short: "Print a query's results, and follow it to its end",
		Long: `Prints the results that are stored for a query, and then new ones until it ends.
Ctrl-C leaves the query running.`,
		ValidArgsFunction: a.completer(anyQueryIDs),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		err := a.showResults(ctx, client, *format, nil, func(view *render.View) error { return client.Watch(ctx, args[0], view) })
		if errors.Is(err, context.Canceled) {
			return incomplete(`stopped before the query's end; "scrub cancel %s" ends it`, args[0])
		}
		return err
	})
}
