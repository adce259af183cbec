package sql

import (
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// times plans FOR and WINDOW.
func (p *planner) times(q *query) {
	if life := q.lifetime; life != nil {
		if life.length < p.limits.MinLifetime || life.length > p.limits.MaxLifetime {
			p.fail(life.span, fmt.Sprintf("a query runs for %s to %s", brief(p.limits.MinLifetime), brief(p.limits.MaxLifetime)), "")
		}
		p.plan.Lifetime = durationpb.New(life.length)
	}
	switch w := q.window; {
	case w == nil:
	case p.plan.Grouping == nil && q.orderBy == nil:
		p.fail(q.clauses["WINDOW"], "WINDOW needs an aggregate or ORDER BY", "without WINDOW, rows stream as they come")
	case w.length < p.limits.MinWindow:
		p.fail(w.span, "a window is at least "+brief(p.limits.MinWindow), "")
	case w.length%time.Millisecond != 0:
		p.fail(w.span, "a window is a whole number of milliseconds", "")
	default:
		p.plan.Window = durationpb.New(w.length)
	}
}

// brief writes a duration as a query would: 24h, not 24h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// sampling plans SAMPLE.
func (p *planner) sampling(samples []sample) {
	if len(samples) == 0 {
		return
	}
	out := &scrubv1.Sampling{}
	for _, s := range samples {
		switch {
		case s.hosts && out.Hosts != nil, !s.hosts && out.Events != 0:
			p.fail(s.span, "SAMPLE takes HOSTS once and EVENTS once", "")
		case s.percent && (s.amount < minSamplePercent || s.amount > 100):
			p.fail(s.span, fmt.Sprintf("a share is from %f%% to 100%%", minSamplePercent), "")
		case s.percent && s.hosts:
			out.Hosts = &scrubv1.HostSample{Share: s.amount / 100}
		case s.percent:
			out.Events = s.amount / 100
		case !s.hosts:
			p.fail(s.span, "events are sampled by a share, such as 10% EVENTS", "LIMIT stops after a number of rows")
		case s.amount < 1 || s.amount > math.MaxUint32 || s.amount != math.Trunc(s.amount):
			p.fail(s.span, "a number of hosts is whole and at least 1", "write a share as 10% HOSTS")
		default:
			out.Hosts = &scrubv1.HostSample{Count: uint32(s.amount)}
		}
	}
	p.plan.Sampling = out
}

const minSamplePercent = 0.000001
