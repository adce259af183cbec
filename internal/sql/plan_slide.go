package sql

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

// maxPanes bounds the steps in a sliding window, since each answer merges them all.
const maxPanes = 360

// every plans EVERY, once WINDOW is planned. Hosts then cut windows of one step, and know nothing more.
func (p *planner) every(q *query) {
	step := q.every
	if step == nil || p.failed() {
		return
	}
	switch window := q.window.length; {
	case step.length < p.limits.MinWindow || step.length%time.Millisecond != 0:
		p.fail(step.span, "EVERY is a whole number of milliseconds, and at least "+brief(p.limits.MinWindow), "")
	case window%step.length != 0:
		p.fail(step.span, "the window must be a whole number of steps of EVERY", "write WINDOW 1m EVERY 10s for the last minute, every ten seconds")
	case window/step.length > maxPanes:
		p.fail(step.span, fmt.Sprintf("a window is at most %d steps of EVERY", maxPanes), "make EVERY longer")
	case window > step.length:
		p.plan.Window, p.plan.Panes = durationpb.New(step.length), uint32(window/step.length)
	}
}

// startIn plans START IN, once FOR is planned.
func (p *planner) startIn(wait *period) {
	switch {
	case wait == nil || wait.length == 0:
	case wait.length < 0 || wait.length > p.limits.MaxLifetime-p.plan.GetLifetime().AsDuration():
		p.fail(wait.span, "START IN and FOR together are at most "+brief(p.limits.MaxLifetime), "")
	default:
		p.plan.StartIn = durationpb.New(wait.length)
	}
}
