package agent

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scrub/scrub/internal/engine"
)

// Whatever writers and the reader do at once, an event is either found whole or owned up to.
func TestARingHasEveryEventAfterThoseThatItForgot(t *testing.T) {
	const limit, writers, each, keys = 256 << 10, 12, 3000, 5
	var m memory
	m.init(limit)
	r := &ring{account: &account{memory: &m}}
	text := func(at int64) string { return strings.Repeat("x", int(at%300)) }
	var clock atomic.Int64
	var writing sync.WaitGroup
	for shard := range uint(writers) {
		writing.Go(func() {
			for range each {
				at := clock.Add(1)
				r.add(shard, header{key: uint64(at % keys), at: at}, []engine.Value{engine.String(text(at))})
			}
		})
	}
	read := func() (found map[int64]bool, forgot int64) {
		records, forgot := r.find([]uint64{1})
		found, row := map[int64]bool{}, make([]engine.Value, 1)
		for rec := range records {
			if rec.mark(shipped); !engine.ReadRow(rec.row(), row) || row[0].Text() != text(rec.at()) || rec.at()%keys != 1 || found[rec.at()] {
				t.Fatalf("the event at %d is wrong", rec.at())
			}
			found[rec.at()] = true
		}
		if used := m.used.Load(); used > limit/2 {
			t.Fatalf("the ring takes %d bytes", used)
		}
		return found, forgot
	}
	for range 50 {
		read()
	}
	writing.Wait()
	found, forgot := read()
	for at := forgot + 1; at <= writers*each; at++ {
		if at%keys == 1 && !found[at] {
			t.Fatalf("the event at %d is gone, though the ring forgot only up to %d", at, forgot)
		}
	}
	r.close()
	if r.add(0, header{}, nil); forgot == 0 || len(found) == 0 || m.used.Load() != 0 {
		t.Errorf("it forgot up to %d, kept %d, and holds %d bytes when closed", forgot, len(found), m.used.Load())
	}
}
