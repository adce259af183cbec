package replay

import (
	"testing"
	"time"
)

func TestTheScheduleIsReckonedFromTheStart(t *testing.T) {
	p := pacer{first: time.Unix(500, 0), start: time.Unix(9000, 0), speed: 4}
	if got := p.due(time.Unix(560, 0)); !got.Equal(time.Unix(9015, 0)) || !p.due(time.Time{}).Equal(p.start) {
		t.Errorf("a minute in is due at %d", got.Unix())
	}
}

func TestTheDefaultRateSparesOtherMachines(t *testing.T) {
	const far, near = "https://staging.test", "localhost:1"
	for _, c := range []struct {
		Config
		want float64
	}{
		{Config{Target: far}, 100},
		{Config{Target: near, Baseline: far}, 100},
		{Config{Target: near, Baseline: "[::1]:2"}, Unlimited},
		{Config{Target: far, Speed: 1}, Unlimited},
		{Config{Target: far, Rate: Unlimited}, Unlimited},
		{Config{Target: near, Speed: 1, Rate: 5}, 5},
	} {
		c.Archive = "unread"
		p, err := newPlan(c.Config) // which connects to nothing
		if err != nil || p.rate() != c.want || (p.openRate(t.Context()) == nil) != (c.want == Unlimited) {
			t.Errorf("%+v: got %v, %v", c, p, err)
		}
	}
}
