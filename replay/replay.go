// Package replay sends the requests that production got to another build, and
// tells whether it answers as production did.
//
// [Run] joins the stages, each of which is a package: source and capture read
// records, choose picks among them, collapse groups them, send delivers one of
// each group, score and diff judge the answer, and report sums up. Memory
// follows the distinct requests; answers and results are streamed.
package replay

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/timerange"
	"github.com/scrub/scrub/replay/capture"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/read"
	"github.com/scrub/scrub/replay/report"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/source"
)

// Errors for a run that could check nothing. A server that is of no use gives
// [send.ErrUnreachable] or [send.ErrWrongProtocol].
var (
	ErrNothingToSend = errors.New("nothing to send")
	ErrNothingScored = errors.New("nothing was scored")
)

// Progress counts a run's work as it happens, and may be read at any time.
type Progress struct {
	Reading request.Progress
	// Planned is zero until reading has ended.
	Planned, Sent, Failed atomic.Int64
}

// Metrics returns the counts under the names that `scrub inspect` shows.
func (p *Progress) Metrics() []metric.Metric {
	return []metric.Metric{
		metric.New("replay_records_read_total", "Records read from logs or captures.", p.Reading.Records.Load),
		metric.New("replay_requests_planned", "Requests to send, once reading has ended.", p.Planned.Load),
		metric.New("replay_requests_sent_total", "Requests sent.", p.Sent.Load),
		metric.New("replay_requests_failed_total", "Requests whose verdict is regressed, changed or error.", p.Failed.Load),
	}
}

// Run reads, sends and judges. Whether the build passed is in the report's
// Failure and Incomplete, not in the error.
//
// If ctx ends while it sends, the report covers what has been judged so far.
// With an error there may still be a report, which accounts for what was read.
func Run(ctx context.Context, config Config) (*report.Report, error) {
	p, err := newPlan(config)
	if err != nil {
		return nil, err
	}
	// Ending this stops the requests in flight.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	target, err := p.connect(ctx, "--target", p.target)
	if err != nil {
		return nil, err
	}
	defer target.close()
	baseline, err := p.connect(ctx, "--baseline", p.baseline)
	if err != nil {
		return nil, err
	}
	defer baseline.close()
	rate := p.openRate(ctx)
	if rate != nil {
		defer rate.Close()
	}

	input, err := p.read(ctx, target)
	if input == nil {
		return nil, err
	}
	summary := newReport(input)
	switch {
	case err != nil:
		return summary, masked(err)
	case input.Table.Len() == 0:
		return summary, p.nothingToSend(&input.Tally)
	case p.DryRun:
		return summary, p.list(ctx, input.Table)
	}
	return summary, newRun(p, input.Table, target, baseline, rate, stop).run(ctx, summary)
}

// read returns the table of requests. The target, if any, describes gRPC methods.
func (p *plan) read(ctx context.Context, target *server) (*read.Result, error) {
	var from request.Source = capture.New(p.Archive, p.Choose.From, p.Choose.To)
	if len(p.Sources) > 0 {
		logs := source.Config{Locations: p.Sources, Format: p.LogFormat, From: p.Choose.From, To: p.Choose.To, Stdin: p.Stdin}
		if target != nil {
			conn, err := target.Reflection()
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			logs.Reflection = conn
		}
		var err error
		if from, err = source.New(logs); err != nil {
			return nil, err
		}
	}
	return read.Run(ctx, read.Config{
		Choose:   p.Choose,
		Collapse: collapse.Config{Timeline: p.Speed > 0, Sample: p.Sample, Limit: p.Limit},
		Progress: &p.Progress.Reading,
	}, from)
}

// masked hides the secrets in an error of reading, which may quote a line.
func masked(err error) error {
	if text := mask.Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// maxDamaged is how many damaged files a report names.
const maxDamaged = 20

func newReport(input *read.Result) *report.Report {
	r := &report.Report{
		Read: input.Tally.Read(), Used: input.Tally.Used, Skipped: input.Tally.SkippedByName(), Tally: input.Tally,
		Distinct: input.Table.Distinct(), Planned: input.Table.Len(),
		Stats: report.Stats{Verdicts: map[score.Verdict]int64{}}, Endpoints: []*report.Endpoint{},
	}
	for i, d := range input.Tally.Damaged {
		if i == maxDamaged {
			r.Incomplete = append(r.Incomplete, fmt.Sprintf("and %d more damaged files", len(input.Tally.Damaged)-i))
			break
		}
		r.Incomplete = append(r.Incomplete, fmt.Sprintf("damaged input at %s: %v", d.At, masked(d.Err)))
	}
	return r
}

func (p *plan) nothingToSend(tally *request.Tally) error {
	switch {
	case len(tally.Skipped) > 0:
		return fmt.Errorf("%w: every record was skipped, most as records %s", ErrNothingToSend, tally.Skipped[0].Text)
	case len(tally.Damaged) > 0:
		return fmt.Errorf("%w: the input is damaged", ErrNothingToSend)
	}
	where := "the logs hold no requests"
	if len(p.Sources) == 0 {
		where = "the archive at " + blob.Display(p.Archive) + " holds no captured calls"
	}
	if times := (timerange.Range{From: p.Choose.From, To: p.Choose.To}); times != (timerange.Range{}) {
		where += " in the time range (" + times.String() + ")"
	}
	return fmt.Errorf("%w: %s", ErrNothingToSend, where)
}

// list hands out the rows of a dry run.
func (p *plan) list(ctx context.Context, table *collapse.Table) error {
	if p.List != nil {
		return p.List(table)
	}
	var result score.Result
	for i := 0; i < table.Len() && p.Each != nil && ctx.Err() == nil; i++ {
		result.Group = table.Group(i)
		if err := p.Each(report.Row{Result: &result}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
