package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	budgetSize = 256 << 20
	// budgetWait is how long a sender that can be told to retry waits for memory.
	budgetWait = 10 * time.Second
	// overdraftWait is how long a patient one does before it asks for the overdraft.
	overdraftWait = 100 * time.Millisecond
)

// A budget is the memory that large messages share.
type budget struct {
	*semaphore.Weighted
	// overdraft lets one account at a time go past the budget, so that messages which each hold a
	// part of it and need more cannot wait for each other for ever.
	overdraft sync.Mutex
}

func newBudget() *budget { return &budget{Weighted: semaphore.NewWeighted(budgetSize)} }

// An account pays for the buffers of one request or connection.
type account struct {
	budget *budget
	// patient is set if the sender may not send its events again, and so must never be turned away.
	patient   bool
	overdrawn bool
}

// take waits until n more bytes may be allocated, and returns how many of them came from the budget.
func (a *account) take(ctx context.Context, n int64) (int64, error) {
	wait := budgetWait
	if a.patient {
		wait = overdraftWait
	}
	for !a.overdrawn {
		limited, cancel := context.WithTimeout(ctx, wait)
		err := a.budget.Acquire(limited, n)
		cancel()
		if err == nil {
			return n, nil
		}
		if !a.patient || ctx.Err() != nil {
			return 0, errors.Join(errRetry, errors.New("too many large messages are in progress"))
		}
		a.overdrawn = a.budget.overdraft.TryLock()
	}
	return 0, nil
}

// settle gives up the overdraft. The account's large buffers have been released.
func (a *account) settle() {
	if a.overdrawn {
		a.overdrawn = false
		a.budget.overdraft.Unlock()
	}
}
