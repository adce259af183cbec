package raw

import (
	"runtime"
	"sync"
	"testing"
)

func TestCounterAndLatchLoseNothing(t *testing.T) {
	const goroutines, each = 16, 50_000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	counter := NewCounter()
	runtime.GOMAXPROCS(4) // Two processors have no cell.
	var latch Latch
	var guarded int
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for range each {
				for counter.Add(); !latch.TryLock(); {
					runtime.Gosched()
				}
				guarded++
				latch.Unlock()
			}
		})
	}
	group.Wait()
	if counter.Total() != goroutines*each || guarded != goroutines*each {
		t.Errorf("the counter has %d and the guarded number %d, want %d", counter.Total(), guarded, goroutines*each)
	}
}

func TestEndsCoverEveryByteOfShortText(t *testing.T) {
	for n := range 17 {
		text := make([]byte, n)
		a, b := Ends(string(text))
		for i := range text {
			text[i] = 1
			if c, d := Ends(string(text)); c == a && d == b {
				t.Errorf("byte %d of %d makes no difference", i, n)
			}
			text[i] = 0
		}
	}
}
