package raw

import (
	"encoding/binary"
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

func TestWordsAreShortTextPaddedWithZeros(t *testing.T) {
	const text = "\xffbcdefghijklmno\x80"
	for n := range len(text) + 1 {
		var want [16]byte
		copy(want[:], text[:n])
		if low, high := Words(text[:n]); low != binary.LittleEndian.Uint64(want[:]) || high != binary.LittleEndian.Uint64(want[8:]) {
			t.Errorf("%d bytes give %#x, %#x, want % x", n, low, high, want)
		}
	}
}
