package auth

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/status"
)

// strangersPerSecond bounds the records of refused strangers, who could otherwise fill the disk.
const strangersPerSecond = 20

// Audit records that the caller did something. attrs are as for slog.Info.
func Audit(ctx context.Context, action string, attrs ...any) { callOf(ctx).record(action, attrs...) }

func (c *call) record(action string, attrs ...any) {
	if c.gate != nil && c.gate.audit != nil {
		// A stranger chooses the name of the call, so it is cut short.
		who := []any{"action", action, "who", c.Name, "peer", c.peer, "call", fmt.Sprintf("%.200s", c.name)}
		c.gate.audit.Info("audit", append(who, attrs...)...)
	}
}

// refuse counts and records a refusal, and returns it.
func (c *call) refuse(refusal error) error {
	if c.gate == nil {
		return refusal
	}
	c.gate.refusals.Add(1)
	attrs := []any{"reason", status.Convert(refusal).Message()}
	if !c.Has(Known) {
		allowed, omitted := c.gate.strangers.allow(time.Now())
		if !allowed {
			return refusal
		}
		if omitted > 0 {
			attrs = append(attrs, "omitted", omitted)
		}
	}
	c.record("refuse", attrs...)
	return refusal
}

type throttle struct {
	mu               sync.Mutex
	second           int64
	allowed, omitted int
}

// allow reports whether there is room for a record, and if so how many there has not been room for.
func (t *throttle) allow(now time.Time) (ok bool, omitted int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Unix() != t.second {
		t.second, t.allowed = now.Unix(), 0
	}
	if t.allowed == strangersPerSecond {
		t.omitted++
		return false, 0
	}
	t.allowed++
	omitted, t.omitted = t.omitted, 0
	return true, omitted
}
