package collector

import (
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestCreditIsLentOnlyAsItIsRepaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		shared := pool{semaphore.NewWeighted(size), size}
		a, b := &account{pool: shared}, &account{pool: shared}
		if grant, err := a.borrow(t.Context(), &scrubv1.Demand{Least: 1, Most: size}); grant != size || err != nil {
			t.Fatalf("granted %d, %v", grant, err)
		}
		granted := make(chan int64, 1)
		go func() {
			// A batch larger than the whole pool must still get through.
			grant, _ := b.borrow(t.Context(), &scrubv1.Demand{Least: 2 * size, Most: 2 * size})
			granted <- grant
		}()
		if back := a.settle(size / 2); back != 0 {
			t.Errorf("%d bytes of a loan came back as credit", back)
		}
		if synctest.Wait(); len(granted) > 0 {
			t.Fatal("credit was granted while the pool was short")
		}
		if back := a.settle(size/2 + 100); back != 100 || a.balance() != standingCredit {
			t.Errorf("%d bytes came back, leaving a balance of %d", back, a.balance())
		}
		if grant := <-granted; grant != 2*size {
			t.Errorf("granted %d", grant)
		}
		if b.reserveAtMost(0); !shared.free.TryAcquire(size) {
			t.Error("the pool is not whole again")
		}
	})
}

func TestATrickleOfBatchesDoesNotKeepALoanAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		a := &account{pool: pool{semaphore.NewWeighted(size), size}}
		if _, err := a.borrow(t.Context(), &scrubv1.Demand{Least: 1, Most: size}); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			await(t.Context(), a, time.After(loanTime*2/5), nil)
			a.settle(100)
		}
		if !a.pool.free.TryAcquire(size) {
			t.Error("the unused loan still holds the pool")
		}
	})
}
