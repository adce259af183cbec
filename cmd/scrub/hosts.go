package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const noHosts = `no host is attached; a service attaches with hostsdk.Start, and "scrub dev --demo" runs some`

func newHostsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "List the attached hosts",
	}
	format := addFormatFlag(cmd, formatTable)
	service := cmd.Flags().String("service", "", "list only the hosts of the service of this `name`")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, _ []string) error {
		resp, err := client.ListHosts(ctx, &scrubv1.ListHostsRequest{Service: *service})
		if err != nil {
			return err
		}
		listing := render.NewListing("service", "name", "labels", "streams", "attached", "version")
		for _, h := range resp.GetHosts() {
			info := h.GetInfo()
			listing.Add(render.Text(info.GetService()), render.Text(info.GetName()), render.TextMap(info.GetLabels()),
				render.TextList(h.GetStreams()), render.Time(h.GetAttached()), render.Text(info.GetVersion()))
		}
		none := noHosts
		if *service != "" {
			none = fmt.Sprintf("no host of the service %q is attached", *service)
		}
		return a.list(listing, *format, none)
	})
}
