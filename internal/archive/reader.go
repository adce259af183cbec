package archive

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
)

var (
	errCutShort = errors.New("the file ends too soon")
	errLongLine = fmt.Errorf("the line is longer than %d MiB", event.MaxCaptureSize>>20)
)

// A piece is whole lines of a file: one of Scrub's blocks, still compressed, or
// plain text if header is zero.
type piece struct {
	file   *File
	line   int64 // the number of the first
	header blockHeader
	data   *[]byte // from scan.buffers
}

// A fileReader cuts files into pieces, one after another.
type fileReader struct {
	*scan
	in *bufio.Reader

	file   *File
	source io.Reader
	failed error // from source, which is no fault of the file's content
	line   int64 // the number of the next
}

func (s *scan) newFileReader() *fileReader {
	return &fileReader{scan: s, in: bufio.NewReaderSize(nil, 64<<10)}
}

func (r *fileReader) read(ctx context.Context, f *File) error {
	source, err := r.blobs.Open(ctx, f.Location)
	if err != nil {
		return err
	}
	defer source.Close()
	r.file, r.source, r.line = f, source, 1
	r.in.Reset(r)
	if err := r.cut(ctx); err != nil {
		return err
	}
	return r.failed
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.Progress.Done.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		r.failed = err
	}
	return n, err
}

// fault records damage at the next line.
func (r *fileReader) fault(err error) {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	if r.failed == nil {
		r.damage(r.file, r.line, err)
	}
}

func (r *fileReader) cut(ctx context.Context) error {
	for first := true; r.failed == nil; first = false {
		head, _ := r.in.Peek(headerSize) // an error is in r.failed
		h, ok := parseBlockHeader(head)
		switch {
		case ok:
			if err := r.cutBlock(ctx, h); err != nil {
				return err
			}
		case len(head) == 0:
			if first { // even no lines make some bytes of gzip
				r.fault(errors.New("the file is empty"))
			}
			return nil
		case first || blob.Sniff(head) == blob.Gzip:
			return r.cutText(ctx)
		default:
			r.fault(errors.New("the bytes there are not gzip"))
			r.skipToBlock()
		}
	}
	return nil
}

func (r *fileReader) skipToBlock() {
	for {
		head, _ := r.in.Peek(headerSize)
		if _, ok := parseBlockHeader(head); ok || len(head) == 0 {
			return
		}
		_, _ = r.in.Discard(1) // it was just peeked at
	}
}

func (r *fileReader) cutBlock(ctx context.Context, h blockHeader) error {
	buf := r.buffer(h.stored)
	*buf, _ = fill(r.in, *buf, h.stored) // a short block shows in its length
	if len(*buf) == h.stored && !r.Times.Overlaps(h.period()) {
		r.buffers.Put(buf)
		r.line += int64(h.lines)
		return nil
	}
	return r.send(ctx, h, buf, h.lines)
}

// cutText cuts the rest of a file that some other program wrote.
func (r *fileReader) cutText(ctx context.Context) error {
	text, err := blob.Decompress(r.in)
	if err != nil {
		r.fault(err)
		return nil
	}
	defer text.Close()
	var carry []byte  // the start of a line
	skipping := false // through a line that is too long
	for {
		size := len(carry) + blockSize
		buf := r.buffer(size)
		data, readErr := fill(text, append(*buf, carry...), size)
		if skipping {
			end := bytes.IndexByte(data, '\n')
			if skipping = end < 0; skipping {
				end = len(data)
			}
			data = data[:copy(data, data[end:])]
		}
		end := bytes.LastIndexByte(data, '\n') + 1
		if errors.Is(readErr, io.EOF) {
			end = len(data)
		}
		*buf, carry = data[:end], append(carry[:0], data[end:]...)
		if err := r.send(ctx, blockHeader{}, buf, bytes.Count(*buf, []byte("\n"))); err != nil {
			return err
		}
		if len(carry) > event.MaxCaptureSize+1 {
			r.fault(errLongLine)
			carry, skipping = carry[:0], true
		}
		if readErr != nil {
			if !errors.Is(readErr, io.EOF) {
				r.fault(readErr)
			}
			return nil
		}
	}
}

func (r *fileReader) buffer(size int) *[]byte {
	buf := r.buffers.Get().(*[]byte)
	*buf = slices.Grow((*buf)[:0], size)
	return buf
}

func (r *fileReader) send(ctx context.Context, h blockHeader, data *[]byte, lines int) error {
	if r.failed != nil {
		return r.failed
	}
	select {
	case r.pieces <- piece{r.file, r.line, h, data}:
		r.line += int64(lines)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
