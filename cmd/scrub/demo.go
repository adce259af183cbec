package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/demo"
)

func newDemoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Start a sample shop, and find its faults by query and replay",
		Long: `Starts the servers and a sample shop on free loopback ports, runs some commands
against them, and stops. It leaves nothing behind.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), demo.Config{
				Out:     a.stdout,
				Styled:  a.stdout.width() > 0,
				Version: version(),
				Logger:  logText.logger(a.stderr, slog.LevelWarn),
				Scrub:   a.runForDemo,
			})
		},
	}
}

// runForDemo runs a command line as run does, but deaf to SCRUB_ variables,
// which are meant for the user's own servers.
func (a *app) runForDemo(ctx context.Context, args []string) (status int, err error) {
	root := newRootCommand(&app{stdin: a.stdin, stdout: a.stdout, stderr: a.stderr})
	root.PersistentPreRunE = nil
	root.SetArgs(args)
	if err = root.ExecuteContext(ctx); errors.Is(err, errClosedPipe) {
		return exitOK, err
	}
	return report(a.stderr, err), ctx.Err()
}
