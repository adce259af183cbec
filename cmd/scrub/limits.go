package main

import (
	"errors"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/scrub/scrub/collector"
	"github.com/scrub/scrub/controlplane"
)

// A limit that is left at zero takes its default from the server that enforces it.

// addControlPlaneLimits gives cmd a flag for each limit in the returned configuration.
func addControlPlaneLimits(cmd *cobra.Command) *controlplane.Config {
	defer underHeading(cmd, "Limits of a control plane")()
	cfg, flags := &controlplane.Config{}, cmd.Flags()
	flags.DurationVar(&cfg.MaxLifetime, "max-lifetime", 0, "the longest `time` that a query may run, extensions included (default 24h)")
	flags.IntVar(&cfg.MaxQueries, "max-queries", 0, "run at most `n` queries at once in the whole fleet (default 1000)")
	flags.Var(byteSize[int]{&cfg.MaxSQLBytes}, "max-sql-bytes", "the largest `size` of a query's text (default 64KiB)")
	flags.IntVar(&cfg.MaxDepth, "max-depth", 0, "let a query's expressions nest `n` deep (default 100)")
	flags.DurationVar(&cfg.MaxWithin, "max-within", 0, "the longest `time` in a join's WITHIN (default 5m)")
	flags.DurationVar(&cfg.Retention, "retention", 0, "keep a query's results for this `time` after it ends (default 24h)")
	flags.DurationVar(&cfg.LeaseTTL, "lease-ttl", 0, "the `time` after which a host that hears nothing stops its queries (default 1m)")
	return cfg
}

// addCollectorLimits is like addControlPlaneLimits.
func addCollectorLimits(cmd *cobra.Command) *collector.Config {
	defer underHeading(cmd, "Limits of a collector")()
	cfg, flags := &collector.Config{}, cmd.Flags()
	flags.DurationVar(&cfg.Grace, "grace", 0, "the `time` that a window waits for hosts that have not reported (default 5s)")
	flags.IntVar(&cfg.MaxGroups, "max-groups", 0, "keep at most `n` groups in a window (default 1000000)")
	flags.Var(byteSize[int]{&cfg.MaxWindowBytes}, "max-window-bytes", "the largest `size` of a window's groups (default 128MiB)")
	flags.Var(byteSize[int64]{&cfg.MaxResultBytes}, "max-result-bytes", "the largest `size` of a query's stored results (default 256MiB)")
	flags.IntVar(&cfg.MaxRequestRows, "max-request-rows", 0, "join at most `n` rows of one request (default 10000)")
	flags.Var(byteSize[int64]{&cfg.MaxJoinBytes}, "max-join-bytes", "the largest `size` of the rows that a join holds (default 256MiB)")
	flags.Var(byteSize[int64]{&cfg.CreditBytes}, "credit-bytes", "the `size` of the credit that all hosts share (default 32MiB)")
	flags.Var(byteSize[int64]{&cfg.MaxCaptureBytes}, "max-capture-bytes", "stop a capture at this `size` (default 1GiB)")
	flags.Var(byteSize[int64]{&cfg.MaxSpoolBytes}, "max-spool-bytes", "refuse events once this `size` waits for the archive (default 4GiB)")
	flags.DurationVar(&cfg.UploadInterval, "upload-interval", 0, "the longest `time` that an event waits for its upload to the archive (default 1m)")
	return cfg
}

// A byteSize is a flag's value such as 64KiB.
type byteSize[T int | int64] struct{ bytes *T }

func (s byteSize[T]) Type() string { return "size" }

func (s byteSize[T]) String() string {
	if *s.bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s.bytes))
}

func (s byteSize[T]) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 || uint64(T(n)) != n {
		return errors.New("want a size above zero, such as 64KiB or 2GB")
	}
	*s.bytes = T(n)
	return nil
}
