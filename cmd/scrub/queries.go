package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newQueriesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queries",
		Short: "List the running queries",
	}
	format := addFormatFlag(cmd, formatTable)
	ended := cmd.Flags().Bool("ended", false, "also list the queries that have ended, while their results are kept")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, _ []string) error {
		resp, err := client.ListQueries(ctx, &scrubv1.ListQueriesRequest{IncludeEnded: *ended})
		if err != nil {
			return err
		}
		none := "no query is running; --ended lists earlier ones"
		if *ended {
			none = "there are no queries"
		}
		return a.list(queryListing(resp.GetQueries()...), *format, none)
	})
}

func queryListing(queries ...*scrubv1.Query) *render.Listing {
	listing := render.NewListing("id", "state", "start", "time_left", "owner", "sql")
	for _, q := range queries {
		listing.Add(render.Text(q.GetId()), render.Text(render.State(q.GetState())),
			render.Time(q.GetStart()), render.Duration(q.GetTimeLeft()), render.Text(q.GetOwner()), render.Text(q.GetSql()))
	}
	return listing
}
