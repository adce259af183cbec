package main

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newTraceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace [STREAM] --where EXPR",
		Short: "Show what matching requests did in every service",
		Long: `Waits for requests that have an event of STREAM on which the condition holds,
and prints each one's calls, logs and events from all services as a waterfall.
The condition may be on the outcome. STREAM is grpc.server unless it is given,
or http.server if the condition fits only that.

An asterisk marks the events that matched. Ctrl-C prints what there is.`,
		Example: `  scrub trace --where "code != 'OK'" --limit 1
  scrub trace http.server --where "duration_ms > 500" --for 10m
  scrub trace log --where "level = 'ERROR'" --format json`,
		ValidArgsFunction: a.completer(streamNames),
	}
	format := addFormatFlag(cmd, formatTable)
	request := &scrubv1.RunTraceRequest{}
	cmd.Flags().StringVar(&request.Where, "where", "", "the `condition`, as after WHERE")
	cmd.Flags().Uint32Var(&request.Limit, "limit", 10, "stop after this `number` of requests")
	lifetime := span(time.Minute)
	cmd.Flags().Var(&lifetime, "for", "how long to wait for them")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		if request.Lifetime = durationpb.New(time.Duration(lifetime)); len(args) > 0 {
			request.Stream = args[0]
		}
		switch {
		case request.GetWhere() == "":
			return usageError(cmd, errors.New(`say which requests, as in --where "code != 'OK'"`))
		case !utf8.ValidString(request.GetStream() + request.GetWhere()):
			return errors.New("the stream or the condition is not UTF-8 text")
		case request.GetLimit() == 0:
			return usageError(cmd, errors.New("--limit must be more than 0"))
		}
		return a.trace(ctx, client, request, *format)
	})
}

func (a *app) trace(ctx context.Context, client *control.Client, request *scrubv1.RunTraceRequest, format format) error {
	view := render.NewTraceView(a.stdout, a.stderr, format, request.GetLifetime().AsDuration())
	if err := client.Trace(ctx, request, view.Update); err != nil {
		return err
	}
	if id, empty := view.Empty(); empty {
		a.sayWhyEmpty(ctx, client, id)
	}
	if why := view.Shortfall(); why != "" {
		return incomplete("%s", why)
	}
	return nil
}
