package replay

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/metric"
	"github.com/scrub/scrub/internal/shm"
	"github.com/scrub/scrub/replay/send"
)

const lookupTime = 5 * time.Second

// shareRate swaps the run's own limiter for one that other processes have a part in, if that was asked
// for and can be done. The function returned gives the part up.
func (p *plan) shareRate(ctx context.Context) (release func()) {
	if !p.ShareRate || !p.ownLimiter || p.DryRun {
		return func() {}
	}
	var keys []string
	for _, server := range []*send.Config{p.target, p.baseline} {
		if server != nil {
			keys = append(keys, rateKeys(ctx, server.Target)...)
		}
	}
	shared, err := shm.SharedRate(p.rate(), keys...)
	if err != nil {
		if p.Warn != nil {
			p.Warn("The rate holds for this replay alone, and others would add to it: " + err.Error())
		}
		return func() {}
	}
	p.Limiter = shared
	return shared.Close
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

// Metrics returns the counts under the names that `scrub inspect` shows.
func (p *Progress) Metrics() []metric.Metric {
	return []metric.Metric{
		metric.New("replay_records_read_total", "Records read from logs or captures.", p.Reading.Records.Load),
		metric.New("replay_requests_planned", "Requests to send, once reading has ended.", p.Planned.Load),
		metric.New("replay_requests_sent_total", "Requests sent.", p.Sent.Load),
		metric.New("replay_requests_failed_total", "Requests whose verdict is regressed, changed or error.", p.Failed.Load),
	}
}
