package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newExtendCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "extend ID DURATION",
		Short:             "Let a running query run longer",
		Example:           "  scrub extend $id 10m",
		GroupID:           groupQuery,
		Args:              takes("ID", "DURATION"),
		ValidArgsFunction: a.completer(runningQueryIDs),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		by, err := time.ParseDuration(args[1])
		if err != nil || by <= 0 {
			return fmt.Errorf("cannot extend by %q: give a duration such as 30s, 10m or 1h30m", args[1])
		}
		resp, err := client.ExtendQuery(ctx, &scrubv1.ExtendQueryRequest{Id: args[0], By: durationpb.New(by)})
		if err != nil {
			return err
		}
		return queryListing(resp.GetQuery()).Write(a.stdout, *format)
	})
}
