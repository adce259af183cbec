package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/scrub/scrub/replay/choose"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/report"
	"github.com/scrub/scrub/replay/send"
)

const (
	// DefaultConcurrency is how many requests are in flight unless Config says otherwise.
	DefaultConcurrency = 16
	// MaxConcurrency is the most that it may say.
	MaxConcurrency = 10_000
	// DefaultRate is the requests a second that a server on another machine gets.
	DefaultRate = 100
	// Unlimited is the Rate that lifts the default.
	Unlimited = math.MaxFloat64
)

// Config describes a replay. It needs a Target, and Sources or an Archive. The
// rest is safe when zero: only reads are sent, and gently.
type Config struct {
	// Sources are logs: files, folders, s3:// prefixes, or "-" for Stdin.
	Sources []string
	// LogFormat names their format. If it is empty, each file's content tells.
	LogFormat string
	Stdin     io.Reader
	// Archive is the folder or s3:// prefix whose captures are read if there are no Sources.
	Archive string

	// Choose picks records. Its SuppliedHeaders are filled in from Headers.
	Choose choose.Config
	// Sample is the share of distinct requests to keep, and Limit the most. Zero keeps all.
	Sample float64
	Limit  int

	// Target is "host:port" or a URL. A dry run can do without.
	Target string
	// Baseline, if set, is a server with the old build, to compare with in place
	// of the recorded answers. It gets each request once or twice.
	Baseline string
	// TLS, Headers, KeepHost and Timeout are as in [send.Config], and hold for both
	// servers. A header is written "Name: value".
	TLS      send.TLSFiles
	Headers  []string
	KeepHost bool
	Timeout  time.Duration
	// Concurrency is how many requests are in flight at once.
	Concurrency int
	// Rate is the most requests a second. Zero means [DefaultRate], but no limit
	// if the servers are on loopback or Speed is set.
	Rate float64
	// ShareRate makes Rate the limit on all of this user's replays on this machine that
	// set it and send to the same name or address. If they differ, the lowest holds.
	ShareRate bool
	// Speed, if positive, sends every record on the recorded schedule, that many
	// times as fast. Memory then follows the records.
	Speed float64
	// DryRun hands Each the requests, and sends none.
	DryRun bool

	// Ignore has the paths of fields not to compare; see [diff.ParsePattern].
	Ignore []string
	// MinScore, if set, is the score at which a run with some failures passes.
	MinScore *float64

	// Each, if set, is given every row, one at a time and in no set order. It must
	// not keep the row. An error from it ends the run.
	Each func(report.Row) error
	// List, if set, is given a dry run's whole table, in place of Each.
	List func(*collapse.Table) error
	// Progress, if set, is kept up to date.
	Progress *Progress
	// Warn, if set, is told when the rate cannot be shared.
	Warn func(text string)
}

// plan is a Config that has been checked and filled in.
type plan struct {
	Config
	target, baseline *send.Config // nil for none
	ignore           []diff.Pattern
}

func newPlan(c Config) (*plan, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	p := &plan{Config: c}
	p.Concurrency, p.Progress = cmp.Or(c.Concurrency, DefaultConcurrency), cmp.Or(c.Progress, new(Progress))
	sending := send.Config{TLS: c.TLS, KeepHost: c.KeepHost, Timeout: c.Timeout}
	p.Choose.SuppliedHeaders = slices.Clone(c.Choose.SuppliedHeaders)
	for _, text := range c.Headers {
		h, err := send.ParseHeader(text)
		if err != nil {
			return nil, fmt.Errorf("--header: %w", err)
		}
		sending.Headers, p.Choose.SuppliedHeaders = append(sending.Headers, h), append(p.Choose.SuppliedHeaders, h.Name)
	}
	for _, text := range c.Ignore {
		pattern, err := diff.ParsePattern(text)
		if err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
		p.ignore = append(p.ignore, pattern)
	}
	var err error
	if p.target, err = addressed(sending, "--target", c.Target); err != nil {
		return nil, err
	}
	if p.baseline, err = addressed(sending, "--baseline", c.Baseline); err != nil {
		return nil, err
	}
	if c.TLS != (send.TLSFiles{}) && p.target != nil && !p.target.Target.TLS && (p.baseline == nil || !p.baseline.Target.TLS) {
		return nil, errors.New("--target-ca, --target-cert and --target-key need a target that starts with https://")
	}
	return p, nil
}

func (c *Config) check() error {
	switch {
	case c.Target == "" && !c.DryRun:
		return errors.New("--target is needed, unless --dry-run")
	case len(c.Sources) == 0 && c.Archive == "":
		return errors.New("there is neither a source nor an archive to read")
	case len(c.Sources) == 0 && c.LogFormat != "":
		return errors.New("--log-format needs a log to read")
	case c.Concurrency < 0 || c.Concurrency > MaxConcurrency:
		return fmt.Errorf("--concurrency %d: want a number from 1 to %d", c.Concurrency, MaxConcurrency)
	case !(c.Rate >= 0):
		return fmt.Errorf("--rate %g: want requests a second, or 0 for no limit", c.Rate)
	case !(c.Speed >= 0):
		return fmt.Errorf("--speed %g: want a positive number, such as 2 for twice as fast", c.Speed)
	case c.Timeout < 0:
		return fmt.Errorf("--timeout %s: want a positive duration", c.Timeout)
	case c.MinScore != nil && !(*c.MinScore >= 0 && *c.MinScore <= 1):
		return fmt.Errorf("--min-score %g: want a number from 0 to 1, such as 0.99", *c.MinScore)
	}
	return nil
}

// addressed returns config for the server at addr, or nil if addr is empty.
func addressed(config send.Config, flag, addr string) (_ *send.Config, err error) {
	if addr == "" {
		return nil, nil
	}
	if config.Target, err = send.ParseTarget(addr); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return &config, nil
}

func (p *plan) rate() float64 {
	remote := func(c *send.Config) bool { return c != nil && !c.Target.Loopback() }
	switch {
	case p.Rate > 0:
		return p.Rate
	case p.Speed == 0 && (remote(p.target) || remote(p.baseline)):
		return DefaultRate
	}
	return Unlimited
}
