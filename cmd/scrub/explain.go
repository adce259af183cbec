package main

import (
	"context"
	"errors"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/sql"
)

func isExplain(text string) bool { return sql.IsExplain(text, sql.Limits{}) }

// explainQuery prints what a query would do.
func (a *app) explainQuery(ctx context.Context, client *control.Client, text string, format format, check *gate) error {
	if check.active() {
		return errors.New("EXPLAIN runs nothing, so --assert would have nothing to check")
	}
	query, rows, err := client.Explain(ctx, text)
	if err != nil {
		return err
	}
	return render.Explanation(a.stdout, format, query, rows)
}
