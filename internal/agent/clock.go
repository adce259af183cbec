package agent

import "time"

// clock estimates the control plane's clock from pings. The estimate is never behind it, so a lease
// measured by it can only be too short.
type clock struct {
	// offset is the control plane's clock less the agent's, and doubt how far too high it may be.
	offset, doubt int64
	samples       int
}

// observe takes the answer to a ping: sent and answered are on the agent's clock, and received on
// the control plane's.
func (c *clock) observe(sent, received, answered int64) {
	least, most := received-answered, received-sent
	if c.samples++; c.samples == 1 || most < c.offset || least > c.offset {
		c.offset, c.doubt = most, most-least
	}
	c.doubt = min(c.doubt, c.offset-least)
}

// settled reports whether the estimate is good enough to align windows by, or as good as it will get.
func (c clock) settled() bool { return c.doubt < int64(250*time.Millisecond) || c.samples > 3 }
