package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/internal/serve"
)

// listenFlags are what every server takes: where it listens, who may connect, and what it logs.
type listenFlags struct {
	serve.Config
	auditLog string
	level    slog.Level
	format   logFormat
}

func addListenFlags(cmd *cobra.Command, listen, http string) *listenFlags {
	f, flags := &listenFlags{}, cmd.Flags()
	f.Command, f.Version = cmd.Name(), version()
	flags.StringVar(&f.Listen, "listen", listen, "serve gRPC at this `host:port`; port 0 picks a free one")
	flags.StringVar(&f.HTTP, "http", http, "serve HTTP, with /healthz, /readyz and /metrics, at this `host:port`; empty for none")

	defer underHeading(cmd, "Security and logs")()
	flags.StringVar(&f.Cert, "tls-cert", "", "use TLS on every listener, with the certificate in this PEM `file`")
	flags.StringVar(&f.Key, "tls-key", "", "the PEM `file` with the key of --tls-cert")
	flags.StringVar(&f.ClientCA, "client-ca", "", "let in only clients with a certificate from an authority in this PEM `file`")
	flags.StringVar(&f.Tokens, "tokens", "", "let in only the tokens in this `file`, each with its roles")
	flags.BoolVar(&f.Insecure, "insecure", false, "allow listening beyond loopback without TLS, or without --tokens or --client-ca")
	flags.StringVar(&f.auditLog, "audit-log", "", "append the audit record to this `file` (default: the log, if callers are identified)")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.TextVar(&f.format, "log-format", logText, "the log's `format`: text or json")
	return f
}

// A logFormat is a value of --log-format.
type logFormat string

const (
	logText logFormat = "text"
	logJSON logFormat = "json"
)

func (f logFormat) MarshalText() ([]byte, error) { return []byte(f), nil }

func (f *logFormat) UnmarshalText(text []byte) error {
	if *f = logFormat(text); *f != logText && *f != logJSON {
		return fmt.Errorf("want %s or %s", logText, logJSON)
	}
	return nil
}

func (f logFormat) logger(w io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if f == logJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// serveConfig turns the flags into a server's configuration, with its log and its audit record.
func (a *app) serveConfig(f *listenFlags) (serve.Config, error) {
	cfg := f.Config
	cfg.Logger = f.format.logger(a.stderr, f.level)
	switch {
	case f.auditLog != "":
		if err := appendFile(f.auditLog, nil); err != nil {
			return cfg, fmt.Errorf("--audit-log: %w", err)
		}
		cfg.Audit = logJSON.logger(auditFile{f.auditLog, cfg.Logger}, slog.LevelInfo)
	case cfg.Tokens != "" || cfg.ClientCA != "":
		cfg.Audit = f.format.logger(a.stderr, slog.LevelInfo) // whatever --log-level says
	}
	return cfg, nil
}

// An auditFile is opened for each record, so it can be rotated by renaming it. A record that it cannot
// take goes to the log.
type auditFile struct {
	path string
	log  *slog.Logger
}

func (f auditFile) Write(record []byte) (int, error) {
	if err := appendFile(f.path, record); err != nil {
		f.log.Error("cannot write to the audit file", "error", err, "record", string(record))
		return 0, err
	}
	return len(record), nil
}

func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
