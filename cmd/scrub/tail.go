package main

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func newTailCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail PATTERN...",
		Short: "Print events as they come, as JSON lines",
		Long: `Prints the events whose keys match any PATTERN, from now until Ctrl-C. In a
pattern, * is one word and # any number; put it in quotes.

A tail that falls behind holds up nothing. It is told how many events it missed,
and its exit status is then 3. "scrub cat" has them all.`,
		Example: `  scrub tail 'ui.webapp.#' 'errors.#' | jq .data`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, errors.New("missing PATTERN; '#', in quotes, matches every key"))
			}
			if _, err := event.ParsePatterns(args...); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
	}
	return a.withClient(cmd, a.tail)
}

func (a *app) tail(ctx context.Context, client *control.Client, patterns []string) error {
	out, terminal := bufio.NewWriterSize(a.stdout, 64<<10), a.stdout.width() > 0
	var missed uint64
	following, gaps := false, false
	err := client.Tail(ctx, patterns, func(r *scrubv1.TailEventsResponse) error {
		if !following {
			following = true
			a.notef("following %s", textout.Safe(strings.Join(patterns, " ")))
		}
		for _, warning := range r.GetWarnings() {
			gaps = true
			a.notef("%s", textout.Safe(warning))
		}
		if missed += r.GetMissed(); r.GetMissed() > 0 {
			a.notef("the tail fell behind, and missed %d events here", r.GetMissed())
		}
		for _, line := range r.GetEvents() {
			if terminal {
				line = textout.Safe(line)
			}
			_, _ = out.WriteString(line) // Flush reports the error
			_ = out.WriteByte('\n')
		}
		return out.Flush()
	}, func(cause error) {
		following, gaps = false, true
		a.notef("lost the control plane (%v); events are missed until it is back", cause)
	})
	switch {
	case ctx.Err() == nil:
		return err
	case missed > 0:
		return incomplete("the tail missed %d events in all", missed)
	case gaps:
		return incomplete("the tail may have missed events")
	}
	return nil
}
