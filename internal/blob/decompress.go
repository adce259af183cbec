package blob

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Compression is a way that a file may be stored.
type Compression int

// The compressions that Decompress undoes.
const (
	Plain Compression = iota
	Gzip
	Zstd
)

// Sniff tells a file's compression from its first four bytes.
func Sniff(head []byte) Compression {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return Gzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return Zstd
	}
	return Plain
}

// Decompress returns the content of r, which may be plain, gzip or zstd whatever
// it is named. Closing the result does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	b := spareBuffers.Get().(*buffers)
	b.stored.Reset(r)
	c := &content{Reader: b.stored, buffers: b}
	head, err := b.stored.Peek(4)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	switch compression := Sniff(head); {
	case err != nil:
	case compression == Gzip:
		c.Reader, err = &b.gzip, b.gzip.Reset(b.stored)
	case compression == Zstd:
		c.zstd, err = zstd.NewReader(b.stored, zstd.WithDecoderConcurrency(1))
		c.Reader = c.zstd
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// buffers take longer to make than a small file takes to read.
type buffers struct {
	stored *bufio.Reader
	gzip   gzip.Reader
}

var spareBuffers = sync.Pool{New: func() any { return &buffers{stored: bufio.NewReaderSize(nil, 64<<10)} }}

type content struct {
	io.Reader
	buffers *buffers
	zstd    *zstd.Decoder
}

func (c *content) Close() error {
	if c.zstd != nil {
		c.zstd.Close()
	}
	if c.buffers != nil {
		c.buffers.stored.Reset(nil)
		spareBuffers.Put(c.buffers)
	}
	*c = content{}
	return nil
}
