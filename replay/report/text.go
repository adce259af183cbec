package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/score"
)

// How much the text shows. The other formats have the rest.
const (
	textEndpoints = 25
	textProblems  = 5
	textDiffs     = 10
	textIgnored   = 20
)

// lines gathers text that is safe for a terminal.
type lines struct{ strings.Builder }

func (l *lines) addf(format string, args ...any) {
	l.WriteString(textout.Safe(fmt.Sprintf(format, args...)) + "\n")
}

func (l *lines) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, l.String())
	return err
}

// WriteText writes the verdict by endpoint, worst first, then each failure with
// a command that reproduces it, and what was ignored. A width of 0 is no limit.
func (r *Report) WriteText(w io.Writer, width int) error {
	table := textout.Table{MaxWidth: width, Columns: []textout.Column{
		{Name: "VERDICT"}, {Name: "ENDPOINT"}, {Name: "SENT", Number: true}, {Name: "FAILED", Number: true}, {Name: "SCORE", Number: true},
		{Name: "P50 MS", Number: true}, {Name: "P99 MS", Number: true},
	}}
	shown := r.Endpoints[:min(len(r.Endpoints), textEndpoints)]
	for _, e := range shown {
		table.Add(e.Verdict.String(), e.Name, humanize.Comma(e.Sent), humanize.Comma(e.Failed()), scoreText(e.Score), e.change(p50), e.change(p99))
	}
	var l lines
	l.WriteString(strings.Join(table.Lines(), "\n") + "\n")
	if more := len(r.Endpoints) - len(shown); more > 0 {
		l.addf("and %s, none worse (--report or --summary lists them)", count(int64(more), "more endpoint"))
	}
	for _, e := range shown {
		if len(e.Problems) > 0 {
			l.addf("")
			l.addf("%s", e.Name)
			l.addProblems(e, textProblems, 1, textDiffs)
		}
	}
	l.addIgnored(r.Endpoints)
	if r.Baseline == "" && slices.ContainsFunc(shown, (*Endpoint).hasDiffs) {
		l.addf("")
		l.addf("If a field differs by nature, as a timestamp does, --baseline learns that and --ignore says it.")
	}
	return l.writeTo(w)
}

func (e *Endpoint) hasDiffs() bool {
	return slices.ContainsFunc(e.Problems, func(p *Problem) bool { return len(p.Examples[0].Diffs) > 0 })
}

func (l *lines) addProblems(e *Endpoint, problems, examples, diffs int) {
	rest := e.Failed()
	for _, p := range e.Problems[:min(len(e.Problems), problems)] {
		rest -= p.Requests
		l.addf("  %s: %s", p.Verdict, p.extent())
		for _, x := range p.Examples[:min(len(p.Examples), examples)] {
			if x.Cause != "" {
				l.addf("    %s", x.Cause)
			}
			for _, d := range x.Diffs[:min(len(x.Diffs), diffs)] {
				l.addf("    %s%s", d, alike(d))
			}
			if more := len(x.Diffs) - diffs; more > 0 {
				l.addf("    and %s", count(int64(more), "more field"))
			}
			l.addf("    $ %s", x.Reproduce)
		}
	}
	if rest > 0 {
		l.addf("  and %s (--format json lists each)", count(rest, "other failure"))
	}
}

func (p *Problem) extent() string {
	if p.Traffic == p.Requests {
		return count(p.Requests, "request")
	}
	return fmt.Sprintf("%s, recorded %s times", count(p.Requests, "request"), humanize.Comma(p.Traffic))
}

func alike(d diff.Field) string {
	if d.Count < 2 {
		return ""
	}
	return fmt.Sprintf(" (and %d more of %s)", d.Count-1, d.Pattern)
}

func (l *lines) addIgnored(endpoints []*Endpoint) {
	n := 0
	for _, e := range endpoints {
		var whys []diff.Why
		fields := map[diff.Why][]string{}
		for _, i := range e.Ignored {
			if i.Why == diff.ByUser {
				continue
			}
			if fields[i.Why] == nil {
				whys = append(whys, i.Why)
			}
			if i.What != "value" && i.What != "all" {
				i.Pattern += " (" + i.What + ")"
			}
			fields[i.Why] = append(fields[i.Why], i.Pattern)
		}
		for _, why := range whys {
			if n++; n == 1 {
				l.addf("")
				l.addf("Ignored")
			}
			if n <= textIgnored {
				l.addf("  %s, %s: %s", e.Name, why, textout.Truncate(textout.Safe(strings.Join(fields[why], ", ")), 300))
			}
		}
	}
	if n > textIgnored {
		l.addf("  and %d more (--report or --summary lists them)", n-textIgnored)
	}
}

// WriteAccounts writes what became of the records read.
func (r *Report) WriteAccounts(w io.Writer) error {
	var l lines
	for _, line := range r.accounts() {
		l.addf("%s", line)
	}
	return l.writeTo(w)
}

func (r *Report) accounts() []string {
	all := []string{fmt.Sprintf("Read %s: used %s (%s distinct), skipped %s.",
		count(r.Read, "record"), humanize.Comma(r.Used), humanize.Comma(int64(r.Distinct)), humanize.Comma(r.Read-r.Used))}
	for _, s := range r.Tally.Skipped {
		line := fmt.Sprintf("  %s %s, first at %s", humanize.Comma(s.Count), s.Text, s.First)
		if s.Flag != "" {
			line += "; to include them: " + s.Flag
		}
		all = append(all, line)
	}
	return all
}

// Outcome sums up the sending in a sentence or two.
func (r *Report) Outcome() string {
	text := fmt.Sprintf("Sent %s to %s in %.1fs: %s. Score %s.", count(r.Sent, "request"), r.Target, r.Seconds, r.verdictsText(), scoreText(r.Score))
	if r.LagMillis != nil {
		text += fmt.Sprintf(" It ran at most %s ms behind the schedule.", millisText(*r.LagMillis))
		if *r.LagMillis > 1000 {
			text += " A higher --concurrency may keep up."
		}
	}
	return text
}

func (s *Stats) verdictsText() string {
	var parts []string
	for v := range score.Verdicts {
		if n := s.Verdicts[v]; n > 0 {
			parts = append(parts, humanize.Comma(n)+" "+v.String())
		}
	}
	return strings.Join(parts, ", ")
}

func p50(l *Latency) float64 { return l.P50 }
func p99(l *Latency) float64 { return l.P99 }

// change gives a percentile as "before -> now".
func (s *Stats) change(percentile func(*Latency) float64) string {
	switch {
	case s.Now == nil:
		return "-"
	case s.Before == nil:
		return millisText(percentile(s.Now))
	}
	return millisText(percentile(s.Before)) + " -> " + millisText(percentile(s.Now))
}

func millisText(ms float64) string {
	switch {
	case ms >= 10:
		return strconv.FormatFloat(ms, 'f', 0, 64)
	case ms >= 1:
		return strconv.FormatFloat(ms, 'f', 1, 64)
	}
	return strconv.FormatFloat(ms, 'f', 2, 64)
}

// scoreText rounds down, so that only a perfect score reads 1.
func scoreText(score *float64) string {
	if score == nil {
		return "-"
	}
	return strconv.FormatFloat(math.Floor(*score*1e4+1e-9)/1e4, 'f', 4, 64)
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(n) + " " + noun + "s"
}
