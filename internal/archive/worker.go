package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/scrub/scrub/internal/event"
)

// groupSize is how many records share one turn at the lock on the seen ids.
const groupSize = 64

// A worker turns pieces into records.
type worker struct {
	*scan
	number          int
	visit           func(worker int, r *Record) error
	events, repeats int64

	gzip  gzip.Reader
	lines []byte

	n       int // records in the group
	records [groupSize]Record
	ids     [groupSize]event.ID
	repeat  [groupSize]bool
}

func (w *worker) run(ctx context.Context) error {
	for p := range w.pieces {
		if err := ctx.Err(); err != nil {
			return err
		}
		lines, trusted := w.open(p)
		if err := w.split(p, lines, trusted); err != nil {
			return err
		}
		w.buffers.Put(p.data)
	}
	return nil
}

// open returns the piece's lines, and whether they are provably as Scrub wrote them.
func (w *worker) open(p piece) (lines []byte, trusted bool) {
	if p.header.stored == 0 {
		return *p.data, false
	}
	var err error
	w.lines, err = inflateBlock(&w.gzip, w.lines, *p.data, p.header)
	switch {
	case err == nil:
		return w.lines, true
	case len(*p.data) < p.header.stored:
		lines = w.lines[:bytes.LastIndexByte(w.lines, '\n')+1]
		w.damage(p.file, p.line+int64(bytes.Count(lines, []byte("\n"))), errCutShort)
		return lines, false
	}
	// A changed byte can leave lines that parse but lie, so none is given.
	w.damage(p.file, p.line, fmt.Errorf("%d events are lost: %w", p.header.lines, err))
	return nil, false
}

func (w *worker) split(p piece, lines []byte, trusted bool) error {
	allUTF8 := trusted || utf8.Valid(lines)
	allInRange := trusted && w.Times.Covers(p.header.period())
	for lineNo := p.line; len(lines) > 0; lineNo++ {
		r := &w.records[w.n]
		if end := bytes.IndexByte(lines, '\n'); end >= 0 {
			r.Line, lines = lines[:end], lines[end+1:]
		} else {
			r.Line, lines = lines, nil
		}
		r.File, r.LineNo = p.file.Location, lineNo
		var err error
		if trusted {
			err = r.ParseTrusted(r.Line)
		} else if r.Line = trimLine(r.Line); len(r.Line) == 0 {
			continue
		} else if !allUTF8 && !utf8.Valid(r.Line) {
			err = errors.New("the line is not valid UTF-8")
		} else {
			err = r.parseForeign(p.file)
		}
		if err != nil {
			w.damage(p.file, lineNo, err)
			continue
		}
		if !allInRange && !w.Times.Contains(r.Time) {
			continue
		}
		w.ids[w.n].Parse(r.ID)
		if w.n++; w.n == groupSize {
			if err := w.deliver(); err != nil {
				return err
			}
		}
	}
	return w.deliver()
}

func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
}

// parseForeign is lenient, as the line's writer may know only part of the envelope.
func (r *Record) parseForeign(f *File) error {
	if err := r.Parse(r.Line); err != nil {
		return err
	}
	if r.Time.IsZero() {
		r.Time = f.Day
	}
	if r.Data == nil {
		r.Data = []byte("null")
	}
	return nil
}

// deliver hands out the group. Ids are noted before keys are matched, so that a
// narrow pattern leaves no gaps in the runs of counters.
func (w *worker) deliver() error {
	n := w.n
	w.n = 0
	w.seen.add(w.ids[:n], w.repeat[:n])
	for i := range n {
		switch r := &w.records[i]; {
		case !w.Keys.MatchBytes(r.Key):
		case w.repeat[i]:
			w.repeats++
		default:
			w.events++
			if err := w.visit(w.number, r); err != nil {
				return err
			}
		}
	}
	return nil
}
