package replay

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/shm"
	"github.com/scrub/scrub/replay/send"
)

const lookupTime = 5 * time.Second

// pacer says when each request may go. It is safe for concurrent use.
type pacer struct {
	rate *shm.Rate // nil for no limit
	// With a positive speed, the recorded time first is due at start. Every other
	// is reckoned from that, so lateness does not add up.
	speed        float64
	first, start time.Time
}

// awaitTurn waits for the schedule and the rate, and returns how late that leaves the request.
func (p *pacer) awaitTurn(ctx context.Context, recorded time.Time) (lag time.Duration) {
	if p.speed == 0 {
		p.awaitRate(ctx)
		return 0
	}
	due := p.due(recorded)
	if wait := time.Until(due); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	p.awaitRate(ctx)
	return time.Since(due)
}

func (p *pacer) awaitRate(ctx context.Context) {
	if p.rate != nil {
		p.rate.Wait(ctx)
	}
}

// due returns when to send a request. One with no time is due at the start.
func (p *pacer) due(recorded time.Time) time.Time {
	const century = 100 * 365 * 24 * time.Hour // rather than overflow
	return p.start.Add(time.Duration(min(float64(max(0, recorded.Sub(p.first)))/p.speed, float64(century))))
}

// openRate returns the run's limit, or nil for none. Other processes have a part
// in it, if that was asked for and can be done.
func (p *plan) openRate(ctx context.Context) *shm.Rate {
	if p.rate() >= Unlimited || p.DryRun {
		return nil
	}
	if p.ShareRate {
		keys := rateKeys(ctx, p.target.Target)
		if p.baseline != nil {
			keys = append(keys, rateKeys(ctx, p.baseline.Target)...)
		}
		shared, err := shm.SharedRate(p.rate(), keys...)
		if err == nil {
			return shared
		}
		if p.Warn != nil {
			p.Warn("The rate holds for this replay alone, and others would add to it: " + err.Error())
		}
	}
	return shm.PrivateRate(p.rate())
}

// rateKeys names a server in each way that another replay might: by its name, and by its addresses.
func rateKeys(ctx context.Context, target send.Target) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	name, port, _ := net.SplitHostPort(target.Addr())            // Addr has just joined them.
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // The name alone still counts.
	return spellings(name, port, addrs)
}

func spellings(name, port string, addrs []netip.Addr) []string {
	port = strings.TrimLeft(port, "0")
	keys := []string{net.JoinHostPort(strings.TrimSuffix(strings.ToLower(name), "."), port)}
	for _, addr := range addrs {
		keys = append(keys, net.JoinHostPort(addr.Unmap().String(), port))
	}
	return keys
}
