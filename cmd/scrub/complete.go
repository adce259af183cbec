package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// completionTimeout is how long a press of Tab may wait for the server.
const completionTimeout = 2 * time.Second

// completer completes a command's first argument from what the control plane
// lists. Without a server it offers nothing, and says nothing.
func (a *app) completer(list func(context.Context, *control.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp
		if len(args) > 0 || setFromEnv(cmd.Flags()) != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		client, err := a.connect(ctx)
		if err != nil {
			return nil, directive
		}
		defer client.Close()
		choices, err := list(ctx, client)
		if err != nil {
			return nil, directive
		}
		var matches []string
		for _, choice := range choices {
			if strings.HasPrefix(choice, prefix) {
				matches = append(matches, choice)
			}
		}
		return matches, directive
	}
}

func runningQueryIDs(ctx context.Context, client *control.Client) ([]string, error) {
	return queryIDs(ctx, client, false)
}

func anyQueryIDs(ctx context.Context, client *control.Client) ([]string, error) {
	return queryIDs(ctx, client, true)
}

func queryIDs(ctx context.Context, client *control.Client, ended bool) ([]string, error) {
	resp, err := client.ListQueries(ctx, &scrubv1.ListQueriesRequest{IncludeEnded: ended})
	var ids []string
	for _, q := range resp.GetQueries() {
		sql := textout.Truncate(textout.Safe(strings.Join(strings.Fields(q.GetSql()), " ")), 80)
		ids = append(ids, cobra.CompletionWithDesc(textout.Safe(q.GetId()), sql))
	}
	return ids, err
}

func streamNames(ctx context.Context, client *control.Client) ([]string, error) {
	resp, err := client.ListStreams(ctx, &scrubv1.ListStreamsRequest{})
	names := namesOf(resp.GetStreams())
	for i, name := range names {
		names[i] = textout.Safe(name)
	}
	return names, err
}
