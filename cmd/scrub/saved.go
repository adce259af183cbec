package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newSavedCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "saved",
		Short: "List the saved queries",
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, _ []string) error {
		resp, err := client.ListSavedQueries(ctx, &scrubv1.ListSavedQueriesRequest{})
		if err != nil {
			return err
		}
		listing := render.NewListing("name", "parameters", "owner", "description", "sql")
		for _, q := range resp.GetQueries() {
			if q.GetError() != "" {
				a.notef("%s cannot be read: %s", textout.Safe(q.GetName()), textout.Safe(q.GetError()))
			}
			types := map[string]string{}
			for _, p := range q.GetParameters() {
				types[p.GetName()] = parameterType(p)
			}
			listing.Add(render.Text(q.GetName()), render.TextMap(types), render.Text(q.GetOwner()), render.Text(q.GetDescription()), render.Text(q.GetSql()))
		}
		return a.list(listing, *format, `no query is saved; "scrub save" saves one`)
	})
}

func newUnsaveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "unsave NAME",
		Short:             "Delete a saved query, and print it",
		ValidArgsFunction: a.completer(savedNames),
	}
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		resp, err := client.DeleteSavedQuery(ctx, &scrubv1.DeleteSavedQueryRequest{Name: args[0]})
		if err == nil {
			a.notef("deleted %s, which was:\n%s", textout.Safe(resp.GetQuery().GetName()), textout.SafeLines(resp.GetQuery().GetSql()))
		}
		return err
	})
}

func savedNames(ctx context.Context, client *control.Client) ([]string, error) {
	resp, err := client.ListSavedQueries(ctx, &scrubv1.ListSavedQueriesRequest{})
	var names []string
	for _, q := range resp.GetQueries() {
		names = append(names, cobra.CompletionWithDesc(textout.Safe(q.GetName()), textout.Truncate(textout.Safe(q.GetDescription()), 80)))
	}
	return names, err
}
