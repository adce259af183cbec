package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/replay/request"
)

// pool shares files among readers. Each takes a file of its own while any are
// left, and then helps with the chunks of those still open.
type pool struct {
	logs     *Logs
	progress *request.Progress
	// A reader borrows a sink only to parse, so waiting for input holds up nobody.
	sinks chan request.Sink

	mu       sync.Mutex
	changed  sync.Cond
	waiting  []blob.Entry
	opening  int         // files taken whose format is not yet known
	shared   []*lineFile // files that others may help with
	usable   int         // files in a known format
	unusable []request.Damage
}

func newPool(logs *Logs, files []blob.Entry, sinks []request.Sink, progress *request.Progress) *pool {
	p := &pool{logs: logs, progress: progress, waiting: files, sinks: make(chan request.Sink, len(sinks))}
	p.changed.L = &p.mu
	for _, sink := range sinks {
		p.sinks <- sink
	}
	return p
}

func (p *pool) run(ctx context.Context, readers int) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for range readers {
		group.Go(func() error { return p.work(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if p.usable == 0 && len(p.unusable) > 0 {
		first := slices.MinFunc(p.unusable, func(a, b request.Damage) int { return a.At.Compare(b.At) })
		if len(p.unusable) > 1 {
			return fmt.Errorf("none of %d files can be read; %s: %w", len(p.unusable), first.At, first.Err)
		}
		return fmt.Errorf("%s: %w", first.At, first.Err)
	}
	for _, d := range p.unusable {
		p.withSink(func(sink request.Sink) { sink.Damaged(d.At, d.Err) })
	}
	return nil
}

func (p *pool) work(ctx context.Context) error {
	r := &lineReader{head: make([]byte, headSizes[0])}
	for ctx.Err() == nil {
		switch entry, shared := p.take(); {
		case entry != nil:
			if err := p.read(ctx, *entry, r); err != nil {
				return err
			}
		case shared != nil:
			p.drain(ctx, shared, r)
		default:
			return ctx.Err()
		}
	}
	return ctx.Err()
}

// take returns a file to open or one to help with, or neither when all is done.
func (p *pool) take() (*blob.Entry, *lineFile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) > 0 {
		entry := &p.waiting[0]
		p.waiting = p.waiting[1:]
		p.opening++
		return entry, nil
	}
	for len(p.shared) == 0 && p.opening > 0 {
		p.changed.Wait()
	}
	if len(p.shared) == 0 {
		return nil, nil
	}
	shared := p.shared[0]
	p.shared = append(p.shared[1:], shared)
	return nil, shared
}

func (p *pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *pool) withSink(use func(request.Sink)) {
	sink := <-p.sinks
	defer func() { p.sinks <- sink }()
	use(sink)
}

// read reads one file. It returns only an error that ends the run.
func (p *pool) read(ctx context.Context, entry blob.Entry, r *lineReader) error {
	defer p.progress.FilesDone.Add(1)
	f, err := p.logs.open(ctx, entry, p.progress, r.head)
	defer f.close()
	var lines *lineFile
	p.update(func() {
		p.opening--
		switch {
		case errors.Is(err, errEmpty):
		case err != nil:
			p.unusable = append(p.unusable, request.Damage{At: request.Origin{File: f.name}, Err: err})
		case f.format.parseLine != nil:
			lines = newLineFile(f, p.logs.format == nil)
			p.shared = append(p.shared, lines)
			fallthrough
		default:
			p.usable++
		}
	})
	switch {
	case err != nil:
		return nil
	case lines != nil:
		p.drain(ctx, lines, r)
		return nil
	}
	p.withSink(func(sink request.Sink) {
		in := &entries{sink: sink, at: request.Origin{File: f.name}, describer: p.logs.describer}
		err = f.format.readAll(ctx, f.whole(), in)
		if _, fatal := errors.AsType[*reflectionError](err); err != nil && !fatal && ctx.Err() == nil {
			sink.Damaged(in.at, describeDamage(err))
			err = nil
		}
	})
	return err
}

// drain parses chunks of f until none are left. After it returns nobody reads f's input.
func (p *pool) drain(ctx context.Context, f *lineFile, r *lineReader) {
	for {
		c, ok := f.next(ctx, r)
		if !ok {
			break
		}
		p.withSink(func(sink request.Sink) { r.parse(f, &c, sink) })
	}
	p.update(func() { p.shared = slices.DeleteFunc(p.shared, func(s *lineFile) bool { return s == f }) })
}
