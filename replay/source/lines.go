package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/replay/request"
)

// chunkSize is small enough for a chunk to stay in a core's cache from the
// read to the end of parsing, and large enough that readers seldom meet at the lock.
const chunkSize = 512 << 10

// lineFile cuts a file into chunks of whole lines, for any number of readers.
type lineFile struct {
	format *format
	name   string
	// mixed lets a line be in another format, as when files were concatenated.
	mixed bool

	mu      sync.Mutex
	input   *file
	carry   []byte // read, but not yet in a chunk
	line    int64  // the number of the first line in carry
	columns *columns
	done    bool
}

// chunk is a run of lines, with the state that parsing them starts from.
type chunk struct {
	text    []byte
	line    int64
	columns *columns
	// lost, if set, accounts for one more line, which follows text.
	lost *request.Reason
	// err, if set, ended the file after that.
	err error
}

// lineReader is what one goroutine needs to read chunks.
type lineReader struct {
	head   []byte // of the file that it opened last
	buf    []byte
	parser parser
}

func newLineFile(f *file, mixed bool) *lineFile {
	return &lineFile{format: f.format, name: f.name, mixed: mixed, input: f, carry: f.head, line: 1, columns: defaultColumns}
}

// next reads a chunk into r's buffer. Once it reports false it never reads again.
func (f *lineFile) next(ctx context.Context, r *lineReader) (chunk, bool) {
	f.lock()
	defer f.mu.Unlock()
	if f.done = f.done || ctx.Err() != nil; f.done {
		return chunk{}, false
	}
	buf, end := append(r.buf[:0], f.carry...), 0
	for end == 0 {
		buf = slices.Grow(buf, chunkSize)
		buf = buf[:len(f.input.fill(buf[:len(buf):len(buf)+chunkSize]))]
		end = bytes.LastIndexByte(buf, '\n') + 1
		if f.input.err != nil || len(buf) > maxLine+len("\r\n") {
			break
		}
	}
	r.buf = buf
	c := chunk{text: buf[:end], line: f.line, columns: f.columns}
	rest := buf[end:]
	switch err := f.input.err; {
	case errors.Is(err, io.EOF):
		c.text, f.done = buf, true
	case err != nil && ctx.Err() != nil:
		f.done = true
	case err != nil:
		c.err, f.done = describeDamage(err), true
		if len(rest) > 0 {
			c.lost = truncated
		}
	case end == 0:
		c.lost, rest = tooLarge, f.skipLine(buf)
		f.line++
	}
	f.carry = append(f.carry[:0], rest...)
	f.line += int64(bytes.Count(c.text, []byte("\n")))
	f.columns = lastColumns(c.text, f.columns)
	return c, true
}

// lock tries for a while before it waits. A chunk of a plain file is read in
// microseconds, and a thread that went to sleep takes far longer to run again.
func (f *lineFile) lock() {
	for range 200 {
		if f.mu.TryLock() {
			return
		}
		runtime.Gosched()
	}
	f.mu.Lock()
}

// skipLine reads past the next newline, and returns what was read after it.
func (f *lineFile) skipLine(buf []byte) []byte {
	for f.input.err == nil {
		if _, rest, found := bytes.Cut(f.input.fill(buf[:0]), []byte("\n")); found {
			return rest
		}
	}
	return nil
}

// parse passes a chunk's records to sink.
func (r *lineReader) parse(f *lineFile, c *chunk, sink request.Sink) {
	p := &r.parser
	p.columns = c.columns
	at := request.Origin{File: f.name, Line: c.line}
	p.mayEscape = bytes.IndexByte(c.text, '\\') >= 0
	// Every field is a piece of the buffer, which the next chunk overwrites.
	for text := raw.String(c.text); text != ""; at.Line++ {
		var line string
		line, text = cutByte(text, '\n')
		if line = trimLine(line); line == "" {
			continue
		}
		why := tooLarge
		if len(line) <= maxLine {
			why = p.parse(f.format, line)
		}
		if why == malformed && f.mixed {
			_, why = p.parseAny(line)
		}
		switch why {
		case nil:
			p.record.Origin = at
			sink.Add(&p.record)
		case headerLine:
		default:
			sink.Skip(*why, at)
		}
	}
	if c.lost != nil {
		sink.Skip(*c.lost, at)
	}
	if c.err != nil {
		sink.Damaged(at, c.err)
	}
}

// trimLine drops surrounding space, and the byte order mark of a file that was
// appended to another.
func trimLine(line string) string {
	if line != "" && line[0]-'!' < 0x80-'!' && line[len(line)-1] > ' ' {
		return line
	}
	return strings.Trim(strings.TrimPrefix(line, byteOrderMark), " \t\r\x00")
}
