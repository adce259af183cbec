package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newWhyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why ID",
		Short: "Show where a query's events went, and why its answer is empty",
		Long: `Counts the hosts and the events that were left at each step of a query, running
or ended, and says what to try if none reached the answer.`,
		ValidArgsFunction: a.completer(anyQueryIDs),
	}
	format := addFormatFlag(cmd, formatTable)
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		resp, err := client.DiagnoseQuery(ctx, &scrubv1.DiagnoseQueryRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return render.Diagnosis(a.stdout, *format, resp.GetDiagnosis())
	})
}

// sayWhyEmpty prints the funnel of a query that has ended with nothing, even after Ctrl-C.
func (a *app) sayWhyEmpty(ctx context.Context, client *control.Client, id string) {
	resp, err := client.DiagnoseQuery(context.WithoutCancel(ctx), &scrubv1.DiagnoseQueryRequest{Id: id})
	if err != nil {
		a.notef(`"scrub why %s" says why there is nothing`, id)
		return
	}
	a.notef("")
	_ = render.Diagnosis(a.stderr, formatTable, resp.GetDiagnosis()) // The answer itself has been given.
}
