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
		Use:   "collectors",
		Short: "List the running collectors, with their builds and rates",
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, _ []string) error {
		resp, err := client.ListCollectors(ctx, &scrubv1.ListCollectorsRequest{})
		if err != nil {
			return err
		}
		listing := render.NewListing("id", "address", "started", "version", "hosts", "batches_per_s", "bytes_per_s", "events_per_s")
		for _, c := range resp.GetCollectors() {
			row := []*scrubv1.Value{render.Text(c.GetId()), render.Text(c.GetAddress()), render.Time(c.GetStarted()), render.Text(c.GetVersion())}
			listing.Add(append(row, loadValues(c.GetLoad())...)...)
		}
		return a.list(listing, *format, `no collector is running, so no query can; start one with "scrub collector"`)
	})
}

// loadValues are NULL for a collector whose load is not known.
func loadValues(load *scrubv1.CollectorLoad) []*scrubv1.Value {
	if load == nil {
		return make([]*scrubv1.Value, 4)
	}
	return []*scrubv1.Value{
		render.Int(int64(load.GetHosts())), perSecondValue(load.GetBatchesPerSecond()),
		perSecondValue(load.GetBytesPerSecond()), perSecondValue(load.GetEventsPerSecond()),
	}
}
