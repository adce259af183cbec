package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newCollectorsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "collectors",
		Short:             "List the running collectors",
		GroupID:           groupQuery,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, _ []string) error {
		resp, err := client.ListCollectors(ctx, &scrubv1.ListCollectorsRequest{})
		if err != nil {
			return err
		}
		listing := render.NewListing("id", "address", "started", "version")
		for _, c := range resp.GetCollectors() {
			listing.Add(render.Text(c.GetId()), render.Text(c.GetAddress()), render.Time(c.GetStarted()), render.Text(c.GetVersion()))
		}
		return a.list(listing, *format, `no collector is running, so no query can; start one with "scrub collector"`)
	})
}
