package agent

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
)

func (a *Agent) rankCollectors() []string {
	list := a.collectors.Load()
	if list == nil {
		return nil
	}
	return rank(a.cfg.Host.GetIncarnation(), *list)
}

// rank orders the collectors' addresses for one host, by rendezvous hashing. Hosts spread evenly, and
// when a collector joins or leaves, only its share of them changes address. An address is listed, and
// so drawn, once for each collector behind it.
func rank(incarnation string, addrs []string) []string {
	type draw struct {
		addr  string
		score uint64
	}
	draws, earlier := make([]draw, len(addrs)), map[string]uint64{}
	for i, addr := range addrs {
		draws[i] = draw{addr, xxh3.HashStringSeed(incarnation+addr, earlier[addr])}
		earlier[addr]++
	}
	slices.SortFunc(draws, func(x, y draw) int { return cmp.Compare(x.score, y.score) })
	ranked := make([]string, len(draws))
	for i, d := range draws {
		ranked[i] = d.addr
	}
	return ranked
}

// shouldMove reports whether a host that reports to addr should dial again now that its ranking has
// changed. Which of the collectors behind one address gets a connection is left to chance, so a new
// one there gets its share only if all of that address's hosts dial again.
func shouldMove(addr string, before, now []string) bool {
	if len(now) == 0 || slices.Equal(before, now) {
		return false
	}
	return now[0] != addr || count(now, addr) > count(before, addr)
}

func count(addrs []string, addr string) (n int) {
	for _, other := range addrs {
		if other == addr {
			n++
		}
	}
	return n
}

// maxStagger keeps a first batch well within the grace of a window, whatever the host is told.
const maxStagger = time.Second

// stagger is the time over which the hosts of a large fleet spread what all would otherwise do at once.
type stagger struct{ nanos atomic.Int64 }

func (s *stagger) set(d time.Duration) { s.nanos.Store(int64(min(max(d, 0), maxStagger))) }
func (s *stagger) get() time.Duration  { return time.Duration(s.nanos.Load()) }

// draw returns a random part of it.
func (s *stagger) draw() time.Duration { return rand.N(s.get() + 1) }
