package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scrub/scrub/internal/sql"
)

// headingKey is the annotation that holds the heading under which help lists a flag.
const headingKey = "heading"

// underHeading puts the flags that cmd gains before done is called under a heading of their own.
func underHeading(cmd *cobra.Command, heading string) (done func()) {
	earlier := len(flagsOf(cmd))
	return func() {
		for _, f := range flagsOf(cmd)[earlier:] {
			_ = cmd.Flags().SetAnnotation(f.Name, headingKey, []string{heading}) // fails only for an unknown flag
		}
	}
}

// flagsOf returns a command's flags in the order in which they were added.
func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	return flags
}

// A flagSection is the flags under one heading.
type flagSection struct {
	heading string
	*pflag.FlagSet
}

// ownFlags heads the flags that were given no other heading.
const ownFlags = "Flags"

// flagSections returns the sections that have flags, with a command's own first.
func flagSections(cmd *cobra.Command) (sections []flagSection) {
	for _, f := range flagsOf(cmd) {
		heading, at := ownFlags, 0
		if given := f.Annotations[headingKey]; given != nil {
			heading, at = given[0], len(sections)
		}
		if f.Name == "help" {
			continue
		}
		if i := slices.IndexFunc(sections, func(s flagSection) bool { return s.heading == heading }); i >= 0 {
			at = i
		} else {
			sections = slices.Insert(sections, at, flagSection{heading, &pflag.FlagSet{}})
		}
		sections[at].AddFlag(f)
	}
	return sections
}

// writeUsage is the part of a command's help that follows its description.
func (a *app) writeUsage(cmd *cobra.Command) error {
	text := "Usage:\n  " + cmd.UseLine() + "\n"
	if cmd.HasExample() {
		text += "\nExamples:\n" + cmd.Example + "\n"
	}
	for _, s := range flagSections(cmd) {
		text += "\n" + s.heading + ":\n" + s.FlagUsagesWrapped(a.stdout.width())
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text)
	return err
}

// usageError adds to err the way to a command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee \"%s --help\"", err, cmd.UseLine(), cmd.CommandPath())
}

// flagError adds to the error for an unknown flag what was probably meant.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		for _, f := range flagsOf(cmd) {
			names = append(names, f.Name)
		}
		name := unknown.GetSpecifiedName()
		if oneDash := unknown.GetSpecifiedShortnames(); oneDash != "" {
			name, _, _ = strings.Cut(oneDash, "=")
		}
		if cmd.Name() == "query" && slices.Contains([]string{"for", "limit", "sample", "where", "window"}, name) {
			err = fmt.Errorf("%w; write %s in the query itself", err, strings.ToUpper(name))
		} else if meant := sql.Nearest(name, names); meant != "" {
			err = fmt.Errorf("%w; did you mean --%s?", err, meant)
		}
	}
	return usageError(cmd, err)
}

// checkArgs holds the arguments to the command's usage line, in which [X] is optional and X... repeats.
func checkArgs(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if flags := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "--") }); flags >= 0 {
		names = names[:flags]
	}
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return usageError(cmd, fmt.Errorf("missing %s", strings.TrimSuffix(names[len(args)], "...")))
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
	}
	return nil
}
