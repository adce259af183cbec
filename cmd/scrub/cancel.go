package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newCancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "cancel ID",
		Short:             "End a query now, and keep its results",
		ValidArgsFunction: a.completer(runningQueryIDs),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		resp, err := client.CancelQuery(ctx, &scrubv1.CancelQueryRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return queryListing(resp.GetQuery()).Write(a.stdout, *format)
	})
}
