package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The groups under which help lists commands.
const (
	groupQuery   = "query"
	groupReplay  = "replay"
	groupEvents  = "events"
	groupServers = "servers"
)

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "scrub",
		Short: "Ask running services questions in SQL, and replay production against a new build",
		Long: `Scrub asks running services questions in SQL, and replays production's requests
against a new build. To see it work, run "scrub demo".

Every flag can also be set as a variable: --data-dir is SCRUB_DATA_DIR.
Exit status: 0 fine, 1 a check failed, 2 an error, 3 finished but incomplete.`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return setFromEnv(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(usageError)
	root.AddGroup(
		&cobra.Group{ID: groupQuery, Title: "Live queries:"},
		&cobra.Group{ID: groupReplay, Title: "Capture and replay:"},
		&cobra.Group{ID: groupEvents, Title: "Events:"},
		&cobra.Group{ID: groupServers, Title: "Servers:"},
	)
	root.AddCommand(
		// Live queries.
		newQueryCommand(a),
		newQueriesCommand(a),
		newResultsCommand(a),
		newExtendCommand(a),
		newCancelCommand(a),
		newWhyCommand(a),
		newTraceCommand(a),
		newSaveCommand(a),
		newSavedCommand(a),
		newRunCommand(a),
		newUnsaveCommand(a),
		newHostsCommand(a),
		newCollectorsCommand(a),
		newStreamsCommand(a),

		// Capture and replay.
		newCaptureCommand(a),
		newReplayCommand(a),

		// Events.
		newPublishCommand(a),
		newTailCommand(a),
		newCatCommand(a),

		// Servers.
		newDevCommand(a),
		newControlPlaneCommand(a),
		newCollectorCommand(a),
		newInspectCommand(a),
		newTokenCommand(a),
		newTokensCommand(a),

		newDemoCommand(a),
		newVersionCommand(a),
	)
	return root
}

// run runs one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(stdin, stdout, stderr)
	root := newRootCommand(a)
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	return report(a.stderr, root.ExecuteContext(ctx))
}

// envName returns the variable that stands in for a flag.
func envName(flag string) string {
	return "SCRUB_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// setFromEnv gives each flag that the command line left out its variable's
// value. Such a flag then counts as changed.
func setFromEnv(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(envName(f.Name))
		if f.Changed || value == "" || f.Name == "help" {
			return
		}
		if err := flags.Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", envName(f.Name), err))
		}
	})
	return errors.Join(errs...)
}

// usageError adds to err the way to a command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee \"%s --help\"", err, cmd.UseLine(), cmd.CommandPath())
}

// takes accepts exactly the named arguments, and names the first one missing.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usageError(cmd, fmt.Errorf("missing %s", names[len(args)]))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}
