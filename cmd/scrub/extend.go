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
		ValidArgsFunction: a.completer(runningQueryIDs),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		var by span
		if err := by.Set(args[1]); err != nil {
			return fmt.Errorf("cannot extend by %q: %w", args[1], err)
		}
		resp, err := client.ExtendQuery(ctx, &scrubv1.ExtendQueryRequest{Id: args[0], By: durationpb.New(time.Duration(by))})
		if err != nil {
			return err
		}
		return queryListing(resp.GetQuery()).Write(a.stdout, *format)
	})
}
