package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/send"
	"github.com/scrub/scrub/replay/source"
)

// replayFlags holds the flags of replay: those that a Config takes as they are,
// and the rest.
type replayFlags struct {
	replay.Config
	from, to, sample string
	minScore         float64
	summary, report  string
	format           *format
	archive          func() (string, error)
}

func addReplayFlags(a *app, cmd *cobra.Command) *replayFlags {
	r := new(replayFlags)
	f := cmd.Flags()

	done := underHeading(cmd, "Which requests")
	f.StringVar(&r.from, "from", "", "use requests from this `time` on, such as 2h, yesterday or 2026-11-26 10:30 (UTC)")
	f.StringVar(&r.to, "to", "", "use requests before this `time`, or through the day, month or year that it names")
	f.StringVar(&r.LogFormat, "log-format", "", "the logs' `format`, if their content does not tell: "+strings.Join(source.Formats(), ", "))
	_ = f.SetAnnotation("log-format", noVariableKey, []string{}) // SCRUB_LOG_FORMAT is for a server's own log.
	f.StringArrayVar(&r.Choose.Hosts, "host", nil, "use requests for this host `name` or glob (repeatable)")
	f.StringArrayVar(&r.Choose.Services, "service", nil, "use the captures of this `service` (repeatable)")
	f.StringArrayVar(&r.Choose.Captures, "capture", nil, "use the capture with this `id` (repeatable)")
	f.StringArrayVar(&r.Choose.Methods, "method", nil, "use this HTTP `verb`, gRPC name or glob, in place of all reads (repeatable)")
	f.StringVar(&r.Choose.Where, "where", "", "use requests that meet a SQL `condition` on method, host, path, query, status and user_agent")
	f.StringVar(&r.sample, "sample", "", "use this `share` of the distinct requests, such as 10%")
	f.IntVar(&r.Limit, "limit", 0, "send at most `n` requests, the most frequent (with --speed, the earliest)")
	done()

	done = underHeading(cmd, "Sending")
	f.StringVar(&r.Target, "target", "", "the new build's `address`: host:port, or an https:// URL for TLS")
	f.StringArrayVar(&r.Headers, "header", nil, "set a header or metadata, as `'Name: value'`; an empty value sends none (repeatable)")
	f.BoolVar(&r.KeepHost, "keep-host", false, "send the recorded Host, and not the target's")
	f.BoolVar(&r.Choose.AllowWrites, "allow-writes", false, "also send requests that are not known to be reads")
	f.IntVar(&r.Concurrency, "concurrency", replay.DefaultConcurrency, "keep `n` requests in flight")
	f.Float64Var(&r.Rate, "rate", 0, "send at most `n` requests a second, with your other replays to that server; 0 is no limit (default 100, or none for loopback or with --speed)")
	f.Float64Var(&r.Speed, "speed", 0, "send every request on the recorded schedule, `n` times as fast")
	f.DurationVar(&r.Timeout, "timeout", send.DefaultTimeout, "how long an answer may take")
	f.StringVar(&r.TLS.CA, "target-ca", "", "trust the certificates in this PEM `file` for the target and the baseline")
	f.StringVar(&r.TLS.Cert, "target-cert", "", "present the client certificate in this PEM `file`")
	f.StringVar(&r.TLS.Key, "target-key", "", "the PEM `file` with that certificate's key")
	f.BoolVar(&r.DryRun, "dry-run", false, "print the requests, and send none")
	done()

	done = underHeading(cmd, "Judging")
	f.StringVar(&r.Baseline, "baseline", "", "compare with the old build at this `address`, and learn noise from it")
	f.StringArrayVar(&r.Ignore, "ignore", nil, "do not compare the field at this `path`, such as items.*.id or **.created_at (repeatable)")
	f.Float64Var(&r.minScore, "min-score", 0, "pass at this `score`, such as 0.99, unless every request to some endpoint fails")
	f.StringVar(&r.summary, "summary", "", "write the counts, the score and the endpoints to this JSON `file`")
	f.StringVar(&r.report, "report", "", "write a report to this `file`: a page if it ends in .html, JUnit if in .xml")
	done()

	r.format = addFormatFlag(cmd, formatTable)
	r.archive = a.addArchiveFlag(cmd)
	return r
}

// config returns the replay that the flags ask for, but for its time range.
func (r *replayFlags) config(cmd *cobra.Command, sources []string) (c replay.Config, err error) {
	given := cmd.Flags().Changed
	c = r.Config
	// To a Config, zero means the default.
	for _, flag := range []struct {
		name   string
		isZero bool
	}{{"limit", c.Limit == 0}, {"concurrency", c.Concurrency == 0}, {"speed", c.Speed == 0}, {"timeout", c.Timeout == 0}} {
		if flag.isZero && given(flag.name) {
			return c, fmt.Errorf("--%s must be more than 0", flag.name)
		}
	}
	if c.Rate == 0 && given("rate") {
		c.Rate = replay.Unlimited
	}
	if given("min-score") {
		c.MinScore = &r.minScore
	}
	if given("sample") {
		if c.Sample, err = parseShare(r.sample); err != nil {
			return c, fmt.Errorf("--sample: %w", err)
		}
	}
	switch {
	case c.Target == "" && !c.DryRun:
		return c, usageError(cmd, errors.New("missing --target; to see the requests without sending them, use --dry-run"))
	case c.DryRun && r.report != "":
		return c, errors.New("a dry run has no verdicts for --report; use --summary or --format json")
	}
	if c.Sources = sources; len(sources) == 0 {
		c.Archive, err = r.archive()
	}
	return c, err
}

// parseShare reads "10%" or "0.1". A bare 1 could mean either, so it is refused.
func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share > 0 && share <= 1) || share == 1 && !percent {
		return 0, fmt.Errorf("%q is not a percentage above 0%% and up to 100%%, such as 10%%", text)
	}
	return share, nil
}
