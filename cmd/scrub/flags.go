package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// serverFlags say where the control plane is, and how to talk to it.
type serverFlags struct {
	addr     string // empty unless one was given
	token    string
	tls      dial.TLSFiles
	insecure bool
}

func (f serverFlags) address() string { return cmp.Or(f.addr, dial.DefaultAddr) }

func (f serverFlags) dialConfig() (dial.Config, error) {
	secured, err := f.tls.Load()
	return dial.Config{Addr: f.address(), Token: strings.TrimSpace(f.token), TLS: secured, Insecure: f.insecure}, err
}

// connect returns a client of the control plane that the server flags name. The caller closes it.
func (a *app) connect(ctx context.Context) (*control.Client, error) {
	cfg, err := a.server.dialConfig()
	if err != nil {
		return nil, err
	}
	return control.Connect(ctx, cfg)
}

// withClient makes cmd a command that talks to the control plane.
func (a *app) withClient(cmd *cobra.Command, run func(context.Context, *control.Client, []string) error) *cobra.Command {
	a.addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		return run(cmd.Context(), client, args)
	}
	return cmd
}

// addServerFlags gives cmd --addr, and the flags that secure the connection.
func (a *app) addServerFlags(cmd *cobra.Command) {
	defer underHeading(cmd, "Connection")()
	flags := cmd.Flags()
	flags.StringVar(&a.server.addr, "addr", "", "the control plane's `host:port` (default "+dial.DefaultAddr+")")
	flags.StringVar(&a.server.token, "token", "", "the `token` to present to the servers")
	flags.StringVar(&a.server.tls.CA, "ca", "", "use TLS, and trust the authorities in this PEM `file`; \"system\" for the machine's")
	flags.StringVar(&a.server.tls.Cert, "cert", "", "for mutual TLS, present the certificate in this PEM `file`")
	flags.StringVar(&a.server.tls.Key, "cert-key", "", "the PEM `file` with the key of --cert")
	flags.BoolVar(&a.server.insecure, "insecure", false, "allow the token to go beyond loopback without TLS")
}

// A format is a value of --format.
type format = render.Format

const (
	formatTable = render.Table
	formatJSON  = render.JSON
	formatCSV   = render.CSV
)

// addFormatFlag gives cmd --format, and returns where its value will be.
func addFormatFlag(cmd *cobra.Command, byDefault format) *format {
	cmd.Flags().Var(&byDefault, "format", "table, json (one object a line) or csv")
	_ = cmd.RegisterFlagCompletionFunc("format", // fails only for a flag that does not exist
		cobra.FixedCompletions([]string{"table", "json", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return &byDefault
}

// A span is a flag's or an argument's length of time, written as in SQL.
type span time.Duration

func (s *span) Type() string   { return "duration" }
func (s *span) String() string { return render.Span(time.Duration(*s)) }

func (s *span) Set(text string) error {
	v := engine.Cast(engine.String(text), schema.Duration)
	if v.Failed() || v.Duration() <= 0 || !strings.ContainsFunc(text, unicode.IsLetter) {
		return errors.New("give a duration such as 30s, 10m or 1h30m")
	}
	*s = span(v.Duration())
	return nil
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
