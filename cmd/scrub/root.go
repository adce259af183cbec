package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "scrub",
		Short: "Ask running services questions in SQL, and replay production against a new build",
		Long: `Scrub asks running services questions in SQL, and replays production's requests
against a new build. To see it work, run "scrub demo".

Every flag can also be set as a variable: --data-dir is SCRUB_DATA_DIR.
Exit status: 0 fine, 1 a check failed, 2 an error, 3 finished but incomplete.`,
		Version:           fmt.Sprintf("%s %s %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return setFromEnv(cmd.Flags()) },
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	a.addGroup(root, "To begin", newDemoCommand, newDevCommand)
	a.addGroup(root, "Live queries",
		newStreamsCommand, newQueryCommand, newTraceCommand, newHostsCommand,
		newQueriesCommand, newResultsCommand, newWhyCommand, newExtendCommand, newCancelCommand)
	a.addGroup(root, "Saved queries", newSaveCommand, newSavedCommand, newRunCommand, newUnsaveCommand)
	a.addGroup(root, "Capture and replay", newCaptureCommand, newReplayCommand)
	a.addGroup(root, "Events", newPublishCommand, newTailCommand, newCatCommand)
	a.addGroup(root, "Operations",
		newControlPlaneCommand, newCollectorCommand, newCollectorsCommand, newInspectCommand,
		newTokenCommand, newTokensCommand, newVersionCommand)
	return root
}

func init() { cobra.EnableCommandSorting = false } // Help lists commands in the order in which one needs them.

// addGroup adds commands under a title. Unless they say otherwise, their usage lines decide which
// arguments they accept, and whether Tab offers files.
func (a *app) addGroup(root *cobra.Command, title string, commands ...func(*app) *cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, newCommand := range commands {
		cmd := newCommand(a)
		if cmd.GroupID = title; cmd.Args == nil {
			cmd.Args = checkArgs
		}
		takesFiles := strings.Contains(cmd.Use, "SOURCE") || strings.Contains(cmd.Use, "FILE")
		if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !takesFiles {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.SetUsageFunc(a.writeUsage)
		root.AddCommand(cmd)
	}
}

// run runs one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(stdin, stdout, stderr)
	root := newRootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd.CalledAs() == "" { // there is no such command
		err = fmt.Errorf("%s\nSee \"scrub --help\"", strings.TrimSpace(err.Error()))
	}
	return report(a.stderr, err)
}

// noVariableKey is the annotation of a flag whose variable is meant for other commands.
const noVariableKey = "no variable"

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
		if f.Changed || value == "" || f.Name == "help" || f.Annotations[noVariableKey] != nil {
			return
		}
		if err := flags.Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", envName(f.Name), err))
		}
	})
	return errors.Join(errs...)
}

// onCommandLine reports whether a flag was given other than by its variable.
func onCommandLine(cmd *cobra.Command, name string) bool {
	f := cmd.Flags().Lookup(name)
	return f.Changed && f.Value.String() != os.Getenv(envName(name))
}
