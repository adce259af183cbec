package spool

import (
	"errors"
	"io"
	"os"
	"slices"
)

// readAhead is how much a recordReader takes from a file at once.
const readAhead = 1 << 20

// A recordReader reads records through a window on a segment. It holds no file
// open, so segments can be deleted on any system.
type recordReader struct {
	start  Position // of window
	window []byte
}

// read returns the payload of the record at pos, valid until the next call, and
// the position after it. A nil payload means that the bytes up to next are damaged.
func (r *recordReader) read(dir string, seg segment, pos Position) (payload []byte, next Position, err error) {
	b, err := r.view(dir, seg, pos, recordHeader)
	if n := recordLength(b); n > len(b) {
		b, err = r.view(dir, seg, pos, n)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, pos, err
	}
	if len(b) == 0 { // the file is gone, or shorter than it was
		return nil, seg.end, nil
	}
	payload, n := cutRecord(b)
	return payload, pos + Position(n), nil
}

// view returns the bytes from pos on: at least size, if the segment has them.
func (r *recordReader) view(dir string, seg segment, pos Position, size int) ([]byte, error) {
	if pos >= r.start && pos+Position(size) <= r.start+Position(len(r.window)) {
		return r.window[pos-r.start:], nil
	}
	f, err := os.Open(segmentPath(dir, seg.start))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size = int(min(Position(max(size, readAhead)), seg.end-pos))
	buf := slices.Grow(r.window[:0], size)[:size]
	n, err := f.ReadAt(buf, seg.fileOffset(pos))
	if r.start, r.window = pos, buf[:n]; err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return r.window, nil
}
