package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newSaveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save NAME SQL",
		Short: "Save a query for anyone to run, from here or the console",
		Long: `Checks a query against the running services, and keeps it under a name. Each
:parameter in it is given a value when it is run. If the name is taken, the
query that had it is replaced, and printed. If SQL is "-", it is read from
standard input.`,
		Example: `  scrub save order-lookup "SELECT _time, code FROM grpc.server WHERE request.order_id = :id"`,
	}
	description := cmd.Flags().String("description", "", "`text` that says what the query is for")
	unchecked := cmd.Flags().Bool("unchecked", false, "check only the syntax, as for a service that is not running now")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		text, err := a.sqlText(args[1])
		if err != nil {
			return err
		}
		resp, err := client.SaveQuery(ctx, &scrubv1.SaveQueryRequest{
			Name: args[0], Sql: text, Description: *description, Replace: true, Unchecked: *unchecked,
		})
		if err != nil && !*unchecked && len(status.Convert(err).Details()) > 0 && sql.CheckSyntax(text, sql.Limits{}) == nil {
			return fmt.Errorf("%w\nIf the query is for a service that is not running now, pass --unchecked", err)
		} else if err != nil {
			return err
		}
		if old := resp.GetReplaced(); old != nil && old.GetSql() != text {
			a.notef("%s was:\n%s\n", old.GetName(), textout.SafeLines(old.GetSql()))
		}
		a.notef("saved; to run it:\n  %s", textout.Safe(runLine(resp.GetQuery())))
		return nil
	})
}

// runLine is the command that runs a saved query, with each value's type in its place.
func runLine(q *scrubv1.SavedQuery) string {
	line := "scrub run " + q.GetName()
	for _, p := range q.GetParameters() {
		line += fmt.Sprintf(" %s=<%s>", p.GetName(), parameterType(p))
	}
	return line
}

func parameterType(p *scrubv1.Parameter) string {
	if p.GetKind() == schema.Null {
		return "value"
	}
	return schema.KindName(p.GetKind())
}
