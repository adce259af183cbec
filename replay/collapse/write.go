package collapse

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// blockRows is how many rows a goroutine formats between two writes.
const blockRows = 512

// WriteRows writes every row to w, in order, as appendRow formats it. A large
// table takes longer to format than to build, so appendRow is called on all
// cores at once. It must not keep the group.
func (t *Table) WriteRows(ctx context.Context, w io.Writer, appendRow func(dst []byte, g *Group) []byte) error {
	workers := runtime.GOMAXPROCS(0)
	// The turn to write goes round the workers, as the blocks do.
	turns := make([]chan struct{}, workers)
	for n := range turns {
		turns[n] = make(chan struct{}, 1)
	}
	turns[0] <- struct{}{}
	group, ctx := errgroup.WithContext(ctx)
	for n := range workers {
		group.Go(func() error {
			var text []byte
			for from := n * blockRows; from < t.Len(); from += workers * blockRows {
				text = t.appendBlock(text[:0], from, min(from+blockRows, t.Len()), appendRow)
				select {
				case <-turns[n]:
				case <-ctx.Done():
					return ctx.Err()
				}
				if _, err := w.Write(text); err != nil {
					return err
				}
				turns[(n+1)%workers] <- struct{}{}
			}
			return nil
		})
	}
	return group.Wait()
}

func (t *Table) appendBlock(dst []byte, from, to int, appendRow func([]byte, *Group) []byte) []byte {
	if t.timeline == nil {
		warmRows(t.groups[from:to])
	}
	g := new(Group)
	for i := from; i < to; i++ {
		*g = Group{Seen: g.Seen[:0]}
		t.unpack(i, g)
		dst = appendRow(dst, g)
	}
	return dst
}

// warmRows is like [index.warm]: rank order is not the order in memory.
//
//go:noinline
func warmRows(entries []*entry) (sum int) {
	for _, e := range entries {
		sum += int(e.timed) + len(e.first.target)
	}
	for _, e := range entries {
		if e.first.target != "" {
			sum += int(e.first.target[0])
		}
	}
	return sum
}
