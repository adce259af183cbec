package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/jsonscan"
)

const (
	readSize = 64 << 10
	// maxRecordSize leaves room for the indentation of a record that is within the limit without it.
	maxRecordSize = 4 * event.MaxSize
)

// records cuts text into JSON values. Each is a record, except that an array stands for its elements. It
// holds no more than one record and one read.
type records struct {
	in    io.Reader
	space []byte
	rest  []byte // read from in, and not yet passed
	ended error  // what in said after the last of rest
	// line is where rest starts. While a record is being handled, or is found to be bad, that is its first line.
	line    int
	inArray bool
}

// each calls handle with every record, which is valid only during the call.
func (r *records) each(handle func(record []byte) error) error {
	r.line = 1
	for r.more() {
		read := r.value
		if r.inArray = r.take('['); r.inArray {
			read = r.array
		}
		if err := read(handle); err != nil {
			return err
		}
	}
	return r.failure()
}

// failure returns the error of the input, if it has ended with one.
func (r *records) failure() error {
	if errors.Is(r.ended, io.EOF) {
		return nil
	}
	if errors.Is(r.ended, io.ErrUnexpectedEOF) {
		return errors.New("the file ends too soon")
	}
	return r.ended
}

func (r *records) array(handle func([]byte) error) error {
	for first := true; !r.take(']'); first = false {
		if !first && !r.take(',') && r.more() {
			return errors.New("malformed JSON: a comma or ] must follow each record of an array")
		}
		r.more()
		if err := r.value(handle); err != nil {
			return err
		}
	}
	return nil
}

var errTooLarge = fmt.Errorf("the record is over the limit of %d MiB for an event; if it holds many records, "+
	"make them an array or JSON lines", event.MaxSize>>20)

func (r *records) value(handle func([]byte) error) error {
	for {
		n, err := jsonscan.ValueLen(r.rest)
		syntax, _ := errors.AsType[*jsonscan.SyntaxError](err)
		scalar := err == nil && r.rest[0] != '{' && r.rest[0] != '['
		after := bytes.TrimLeft(r.rest[n:], " \t\r")
		switch partial := syntax != nil && syntax.Offset == len(r.rest) || scalar && len(after) == 0; {
		case partial && len(r.rest) > maxRecordSize:
			return errTooLarge
		case partial && r.ended == nil:
			r.fill()
			continue
		case partial && r.failure() != nil:
			return r.failure()
		case syntax != nil:
			if lines := bytes.Count(bytes.TrimRight(r.rest[:syntax.Offset], " \r\n"), newline); lines > 0 {
				return fmt.Errorf("%w, found on line %d", err, r.line+bytes.Count(r.rest[:syntax.Offset], newline))
			}
			return err
		case scalar && !r.inArray && len(after) > 0 && after[0] != '\n': // as in a CSV file or a log
			return fmt.Errorf("malformed JSON: more follows %.32s on its line", r.rest[:n])
		}
		if err := handle(r.rest[:n]); err != nil {
			return err
		}
		r.line, r.rest = r.line+bytes.Count(r.rest[:n], newline), r.rest[n:]
		return nil
	}
}

var newline = []byte("\n")

// more passes over space, and reports whether anything follows it.
func (r *records) more() bool {
	for {
		for ; len(r.rest) > 0; r.rest = r.rest[1:] {
			switch r.rest[0] {
			case '\n':
				r.line++
			case ' ', '\t', '\r':
			default:
				return true
			}
		}
		if r.ended != nil {
			return false
		}
		r.fill()
	}
}

func (r *records) take(c byte) bool {
	if !r.more() || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// fill reads once, so that a record from a pipe is not held back for the next. A long record is scanned
// from its start after each fill, so for that it reads on until it has half as much again, or a line.
func (r *records) fill() {
	held := len(r.rest)
	if need := 2*held + readSize; need > len(r.space) {
		r.space = make([]byte, need)
	}
	copy(r.space, r.rest)
	for size := held; ; {
		n, err := r.in.Read(r.space[size:])
		size += n
		r.rest, r.ended = r.space[:size], err
		if err != nil || held < readSize || size > held+held/2 || n > 0 && r.space[size-1] == '\n' {
			return
		}
	}
}
