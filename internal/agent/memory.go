package agent

import "sync/atomic"

// memory is the host's budget for buffers and for batches that await an acknowledgement.
type memory struct {
	// pool is what buffers may take. The rest of the limit is left for encoding a buffer, for the
	// transport's copy of what is being sent, and for batches that carry only counters.
	pool, ceiling int64
	used          atomic.Int64
	// accounts is how many queries share the pool, equally.
	accounts atomic.Int64
	// events is the queue of published events. The queries share what it leaves.
	events account
}

func (m *memory) init(limit int) {
	m.pool, m.ceiling, m.events.memory = int64(limit)/8*5, int64(limit)/8*6, m
}

// Hold takes memory for a call in flight, if there is room. Such calls may have half of the pool.
func (a *Agent) Hold(bytes int) bool {
	return a.held.used.Load()+int64(bytes) <= a.memory.pool/2 && a.held.take(bytes, a.memory.pool)
}

// Release gives back what Hold took.
func (a *Agent) Release(bytes int) { a.held.release(bytes) }

// account is one query's part of the memory.
type account struct {
	memory *memory
	used   atomic.Int64
}

func (a *account) share() int64 {
	return (a.memory.pool - a.memory.events.used.Load()) / max(a.memory.accounts.Load(), 1)
}

// reserve takes n bytes if they fit both the query's share and the pool.
func (a *account) reserve(n int) bool {
	if a.used.Load()+int64(n) > a.share() {
		return false
	}
	return a.take(n, a.memory.pool)
}

// reserveSpare takes n bytes even from a query that has used its share, so that it can still report
// what it has dropped.
func (a *account) reserveSpare(n int) bool { return a.take(n, a.memory.ceiling) }

func (a *account) take(n int, limit int64) bool {
	for {
		used := a.memory.used.Load()
		if used+int64(n) > limit {
			return false
		}
		if a.memory.used.CompareAndSwap(used, used+int64(n)) {
			a.used.Add(int64(n))
			return true
		}
	}
}

func (a *account) release(n int) {
	a.used.Add(int64(-n))
	a.memory.used.Add(int64(-n))
}
