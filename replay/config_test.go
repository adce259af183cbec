package replay

import "testing"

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
		if err != nil || p.rate() != c.want || (p.Limiter == nil) != (c.want == Unlimited) {
			t.Errorf("%+v: got %v, %v", c, p, err)
		}
	}
}
