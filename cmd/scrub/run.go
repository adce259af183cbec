package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NAME [param=value...]",
		Short: "Run a saved query",
		Long: `Runs a saved query as "scrub query" would. Write each value bare, without SQL's
quotes: it takes the type that its place in the query needs, and is never read
as SQL.`,
		Example:           "  scrub run order-lookup id=42",
		ValidArgsFunction: a.completer(savedNames),
	}
	format := addFormatFlag(cmd, formatTable)
	detach := cmd.Flags().Bool("detach", false, "print the query's id, and leave it running")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		parameters, err := parseParameters(args[1:])
		if err != nil {
			return usageError(cmd, err)
		}
		start := func(ctx context.Context) (*scrubv1.Query, error) {
			// As in Client.Start, Ctrl-C must not lose the query's id.
			resp, err := client.RunSavedQuery(context.WithoutCancel(ctx), &scrubv1.RunSavedQueryRequest{Name: args[0], Parameters: parameters})
			return resp.GetQuery(), err
		}
		if *detach {
			return a.detachQuery(ctx, start, *format)
		}
		return a.runQuery(ctx, client, start, *format, nil)
	})
}

func parseParameters(args []string) (map[string]*scrubv1.Value, error) {
	parameters := map[string]*scrubv1.Value{}
	for _, arg := range args {
		name, value, ok := strings.Cut(strings.TrimPrefix(arg, ":"), "=")
		switch {
		case !utf8.ValidString(arg):
			return nil, errors.New("a parameter is not UTF-8 text")
		case !ok || name == "":
			return nil, fmt.Errorf("%q is not param=value", arg)
		case parameters[name] != nil:
			return nil, fmt.Errorf("%q is given two values", name)
		}
		parameters[name] = render.Text(value)
	}
	return parameters, nil
}
