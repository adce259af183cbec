package faults

import (
	"context"
	"encoding/json"

	"github.com/scrub/scrub/internal/archive"
)

type tickID struct {
	host string
	seq  int64
}

// readArchive counts how often Scrub's reader gives each tick.
func readArchive(ctx context.Context, root string) (map[tickID]int, error) {
	counts := map[tickID]int{}
	_, err := archive.New(root).Scan(ctx, archive.Query{Workers: 1}, func(_ int, r *archive.Record) error {
		var event struct {
			Host string
			Data tick
		}
		err := json.Unmarshal(r.Line, &event)
		counts[tickID{event.Host, event.Data.Seq}]++
		return err
	})
	return counts, err
}

func (e *evidence) checkArchive(complain complain) {
	for host, entries := range e.ledger {
		flushed := entries[len(entries)-1].flushed
		for seq, tick := range entries {
			switch n := e.archived[tickID{host, int64(seq)}]; {
			case n == 0 && tick.published && tick.after < flushed:
				complain("tick %d of %s, from %s, was acknowledged and is not in the archive", seq, host, clockTime(tick.before))
			case n > 1, n == 1 && !tick.published:
				complain("tick %d of %s is read from the archive %d times, and published is %v", seq, host, n, tick.published)
			}
		}
	}
}
