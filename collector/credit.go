package collector

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// standingCredit is what every host may have in flight without asking.
	standingCredit = 16 << 10
	// maxGrant is the most that one host is lent at a time, unless its next batch needs more.
	maxGrant = 4 << 20
	// loanTime is how long, in all, a collector waits for a loan to be used before it stops counting it
	// against the pool. Without a limit, a few hosts that froze or asked for too much could starve the rest.
	loanTime = 500 * time.Millisecond
)

// pool is the credit that a collector lends to its busier hosts, first come first served.
type pool struct {
	free *semaphore.Weighted
	size int64
}

// account is one stream's credit. Once all that it has sent is acknowledged, a host holds
// standingCredit plus borrowed.
type account struct {
	pool     pool
	borrowed int64
	reserved int64 // the part of borrowed that is taken out of the pool
	// waited is the time spent waiting for the host since its latest loan.
	waited time.Duration
}

// await returns a host's next message, and meanwhile gives the pool back a loan that is overdue. It
// reports false if stopping is closed or ctx ends first.
func await[M any](ctx context.Context, a *account, messages <-chan M, stopping <-chan struct{}) (message M, ok bool) {
	var overdue <-chan time.Time
	if a.reserved > 0 {
		overdue = time.After(loanTime - a.waited)
		defer func(began time.Time) { a.waited += time.Since(began) }(time.Now())
	}
	for {
		select {
		case message = <-messages:
			return message, true
		case <-overdue:
			a.reserveAtMost(0)
		case <-ctx.Done():
			return message, false
		case <-stopping:
			return message, false
		}
	}
}

func (a *account) balance() int64 { return standingCredit + a.borrowed }

// settle accounts for bytes that have been stored, and returns the credit that the host gets back.
func (a *account) settle(bytes int64) int64 {
	repaid := min(bytes, a.borrowed)
	a.borrowed -= repaid
	a.reserveAtMost(a.borrowed)
	return bytes - repaid
}

// borrow waits until the pool can meet a demand, and returns the credit to grant.
func (a *account) borrow(ctx context.Context, demand *scrubv1.Demand) (int64, error) {
	wanted := int64(max(min(demand.GetLeast(), scrubv1.MaxBatchBytes), min(demand.GetMost(), maxGrant)))
	// A host demands again only after a grant, so none may be empty.
	grant := max(min(wanted, scrubv1.MaxBatchBytes+maxGrant-a.borrowed), 1)
	// Hosts that each held some of the pool while waiting for more could wait for ever.
	a.reserveAtMost(0)
	reserve := min(a.borrowed+grant, a.pool.size)
	if err := a.pool.free.Acquire(ctx, reserve); err != nil {
		return 0, err
	}
	a.borrowed, a.reserved, a.waited = a.borrowed+grant, reserve, 0
	return grant, nil
}

func (a *account) reserveAtMost(bytes int64) {
	if a.reserved > bytes {
		a.pool.free.Release(a.reserved - bytes)
		a.reserved = bytes
	}
}
