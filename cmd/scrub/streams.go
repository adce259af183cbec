package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newStreamsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "streams [NAME]",
		Short: "List the streams that can be queried, or one stream's columns",
		Long: `Lists the streams of the attached hosts. With a name, lists that stream's
columns; "only" names the methods or services that have a column, where not all
do.`,
		Example:           "  scrub streams grpc.server",
		ValidArgsFunction: a.completer(streamNames),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		resp, err := client.ListStreams(ctx, &scrubv1.ListStreamsRequest{})
		if err != nil {
			return err
		}
		all := resp.GetStreams()
		if len(args) == 0 {
			return a.list(render.Streams(all), *format, "there are no streams, since "+noHosts)
		}
		named := slices.DeleteFunc(slices.Clone(all), func(s *scrubv1.FleetStream) bool {
			return !strings.EqualFold(s.GetSchema().GetName(), args[0])
		})
		if len(named) == 0 {
			return unknownStream(args[0], all)
		}
		return a.list(render.Columns(named), *format, `the stream is inert; "scrub streams" says why`)
	})
}

func unknownStream(name string, all []*scrubv1.FleetStream) error {
	if len(all) == 0 {
		return fmt.Errorf("there is no stream %q: %s", name, noHosts)
	}
	return fmt.Errorf("there is no stream %q; the hosts have %s", name, strings.Join(namesOf(all), ", "))
}

func namesOf(streams []*scrubv1.FleetStream) []string {
	var names []string
	for _, s := range streams {
		names = append(names, s.GetSchema().GetName())
	}
	return slices.Compact(names)
}
