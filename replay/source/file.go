package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/replay/request"
)

const (
	// maxLine and maxEntry bound one log line and one recorded call.
	maxLine  = 1 << 20
	maxEntry = 4 << 20

	byteOrderMark = "\xef\xbb\xbf"
)

// headSizes are how much of a file is looked at, in turn, to tell its format.
var headSizes = [...]int{8 << 10, 2 * maxLine}

var errEmpty = errors.New("the file is empty")

// file is an open, decompressed log whose head has been read.
type file struct {
	name   string
	format *format
	head   []byte
	rest   io.Reader
	err    error // what ended the input, io.EOF included

	closers []io.Closer
}

// open opens a file and tells its format, reading its head into buf. The result
// must be closed even if there is an error.
func (l *Logs) open(ctx context.Context, entry blob.Entry, progress *request.Progress, buf []byte) (*file, error) {
	f := &file{name: blob.Display(entry.Location), head: buf}
	stored, err := l.client.Open(ctx, entry.Location)
	if err != nil {
		return f, err
	}
	f.closers = append(f.closers, stored)
	plain, err := blob.Decompress(&meter{ctx, stored, &progress.BytesDone})
	if err != nil {
		return f, describeDamage(err)
	}
	f.closers = append(f.closers, plain)
	f.rest = plain
	return f, f.detect(l.format)
}

func (f *file) close() {
	for _, c := range slices.Backward(f.closers) {
		_ = c.Close() // nothing was written
	}
}

// detect reads as much of the head as it takes to tell the format.
func (f *file) detect(forced *format) error {
	f.head = f.fill(f.head[:0])
	if bytes.HasPrefix(f.head, []byte("\xff\xfe")) || bytes.HasPrefix(f.head, []byte("\xfe\xff")) {
		f.rest, f.err = transform.NewReader(f.whole(), unicode.BOMOverride(transform.Nop)), nil
		f.head = nil
	}
	for _, size := range headSizes {
		f.head = f.fill(slices.Grow(f.head, max(size-len(f.head), 0)))
		f.head = bytes.TrimPrefix(f.head, []byte(byteOrderMark))
		if errors.Is(f.err, io.EOF) && len(bytes.TrimSpace(f.head)) == 0 {
			return errEmpty
		}
		if f.format = forced; forced == nil {
			f.format = detectFormat(f.head, errors.Is(f.err, io.EOF))
		}
		if f.format != nil || f.err != nil {
			break
		}
	}
	text := bytes.TrimSpace(f.head)
	switch {
	case f.format == nil && f.err != nil && !errors.Is(f.err, io.EOF):
		return describeDamage(f.err)
	case (f.format == nil || f.format.parseLine != nil) && !bytes.Contains(text, []byte("\n")) && bytes.Contains(text, []byte("\r")):
		return errors.New("its lines end in a bare carriage return: save it with LF or CRLF line ends")
	case f.format == nil && bytes.Contains(text, []byte(`"key":"`+event.CapturePrefix)):
		return errors.New("it holds captures, and is no log: name the archive's root with --archive, and give no source")
	case f.format == nil:
		line, _, _ := bytes.Cut(text, []byte("\n"))
		return fmt.Errorf("not in a known log format; its first line is %.200q", bytes.TrimSpace(line))
	}
	return nil
}

// fill reads into buf's spare capacity until it is full or the input ends.
// Unlike io.ReadFull, it keeps a short file distinct from a cut gzip stream.
func (f *file) fill(buf []byte) []byte {
	for len(buf) < cap(buf) && f.err == nil {
		var n int
		n, f.err = f.rest.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
	}
	return buf
}

// whole returns the content from its start.
func (f *file) whole() *bufio.Reader {
	rest := f.rest
	if f.err != nil {
		rest = failing{f.err}
	}
	return bufio.NewReaderSize(io.MultiReader(bytes.NewReader(f.head), cutMarker{rest}), 64<<10)
}

var errCut = errors.New("the file is cut short")

// describeDamage puts a read error in a user's terms.
func describeDamage(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

// cutMarker keeps a cut in the compressed stream from passing for a torn last entry.
type cutMarker struct{ io.Reader }

func (c cutMarker) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	return n, describeDamage(err)
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// meter counts the bytes read, and stops reading when its context ends.
type meter struct {
	ctx   context.Context
	input io.Reader
	count *atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.input.Read(p)
	m.count.Add(int64(n))
	return n, err
}
