package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/score"
)

//go:embed page.html
var page string

// htmlCharts is how many endpoints get a chart and their details, beyond those that fail.
const htmlCharts = 100

// WriteHTML writes one page that has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"safe": textout.Safe, "number": humanize.Comma, "count": count, "score": scoreText, "alike": alike,
		"accounts": (*Report).accounts, "extent": (*Problem).extent, "shares": shares, "chart": newChart,
		"p50":      func(s Stats) string { return s.change(p50) },
		"p99":      func(s Stats) string { return s.change(p99) },
		"detailed": func(i int, e *Endpoint) bool { return i < htmlCharts || len(e.Problems) > 0 },
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// share is one verdict's part of a bar.
type share struct {
	Verdict score.Verdict
	Count   int64
}

func shares(s Stats) (all []share) {
	for v := range score.Verdicts {
		if n := s.Verdicts[v]; n > 0 {
			all = append(all, share{v, n})
		}
	}
	return all
}

// The plot's edges within a chart of 520 by 190.
const (
	plotLeft, plotRight = 62.0, 505.0
	plotTop, plotBottom = 10.0, 165.0
)

// chart plots latency against percentile, on a logarithmic scale.
type chart struct {
	// Before and Now are the points of SVG polylines. Before may be empty.
	Before, Now    string
	XTicks, YTicks []tick
}

type tick struct {
	At    string
	Label string
}

func newChart(s Stats) *chart {
	if s.Now == nil {
		return nil
	}
	low, high := s.Now.curve[0], s.Now.P99
	if s.Before != nil {
		low, high = min(low, s.Before.curve[0]), max(high, s.Before.P99)
	}
	bottom := math.Floor(math.Log10(low))
	top := max(math.Ceil(math.Log10(high)), bottom+1)
	x := func(q float64) float64 { return plotLeft + q*(plotRight-plotLeft) }
	y := func(log float64) float64 { return plotBottom - (log-bottom)/(top-bottom)*(plotBottom-plotTop) }
	points := func(l *Latency) (text string) {
		if l != nil {
			for i, q := range curveQuantiles {
				text += fmt.Sprintf("%.1f,%.1f ", x(q), y(math.Log10(l.curve[i])))
			}
		}
		return text
	}
	c := &chart{Before: points(s.Before), Now: points(s.Now)}
	for _, percent := range []int{10, 25, 50, 75, 90, 99} {
		c.XTicks = append(c.XTicks, tick{fmt.Sprintf("%.1f", x(float64(percent)/100)), "p" + strconv.Itoa(percent)})
	}
	for log := bottom; log <= top; log++ {
		c.YTicks = append(c.YTicks, tick{fmt.Sprintf("%.1f", y(log)), strconv.FormatFloat(math.Pow10(int(log)), 'f', -1, 64) + " ms"})
	}
	return c
}
