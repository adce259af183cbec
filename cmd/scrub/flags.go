package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
)

const defaultAddr = "127.0.0.1:7400"

// serverFlags say where the control plane is, and how to talk to it.
type serverFlags struct {
	addr  string // empty unless one was given
	token string
	ca    string
}

func (f serverFlags) address() string { return cmp.Or(f.addr, defaultAddr) }

// addServerFlags gives cmd --addr, --token and --ca.
func (a *app) addServerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.server.addr, "addr", "", "the control plane's `host:port` (default "+defaultAddr+")")
	flags.StringVar(&a.server.token, "token", "", "the `token` to present to the servers")
	flags.StringVar(&a.server.ca, "ca", "", "use TLS, and trust the certificates in this PEM `file`")
}

// A format is a value of --format.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatCSV   format = "csv"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(s string) error {
	switch v := format(strings.ToLower(s)); v {
	case formatTable, formatJSON, formatCSV:
		*f = v
		return nil
	}
	return errors.New("use table, json or csv")
}

// addFormatFlag gives cmd --format, and returns where its value will be.
func addFormatFlag(cmd *cobra.Command, byDefault format) *format {
	cmd.Flags().Var(&byDefault, "format", "table, json (one object a line) or csv")
	_ = cmd.RegisterFlagCompletionFunc("format", // fails only for a flag that does not exist
		cobra.FixedCompletions([]string{"table", "json", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return &byDefault
}

// addArchiveFlag gives cmd --archive, and the server flags that its default
// depends on. The function returned gives the archive's location.
func (a *app) addArchiveFlag(cmd *cobra.Command) func() (string, error) {
	a.addServerFlags(cmd)
	location := cmd.Flags().String("archive", "",
		"the archive's folder or s3:// `location` (default: the servers' if --addr is given, else that of scrub dev)")
	return func() (string, error) {
		if *location != "" {
			return *location, nil
		}
		dir, err := defaultDataDir()
		return filepath.Join(dir, "archive"), err
	}
}

// defaultDataDir returns where scrub dev keeps its data.
func defaultDataDir() (string, error) {
	if dir := os.Getenv(envName("data-dir")); dir != "" {
		return dir, nil
	}
	base, err := userDataDir()
	if err != nil {
		return "", fmt.Errorf("find the data folder: %w; set %s", err, envName("data-dir"))
	}
	return filepath.Join(base, "scrub"), nil
}

func userDataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return dir, nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
