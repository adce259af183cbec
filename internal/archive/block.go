package archive

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/scrub/scrub/internal/timerange"
)

// Scrub's own files are series of blocks. A block is a gzip member of whole
// lines whose header has an extra field (RFC 1952, 2.3.1.1), which other tools
// ignore. The field lets a reader inflate one file on all cores, pass over blocks
// outside its time range, and lose no more than a block to damage.
//
// The field's tag is the format's version. A member with any other tag is read as
// plain gzip, so a release that changes the field or the lines needs only a new tag.
const (
	blockSize    = 512 << 10 // of lines; the line that crosses it ends the block
	maxBlockSize = 8 << 20

	extraAt    = 12 // after gzip's fixed header and XLEN
	extraTag   = "Sb\x20\x00"
	headerSize = extraAt + len(extraTag) + 32
)

type blockHeader struct {
	stored, raw int   // bytes in the whole member, and in its lines
	lines       int   // how many
	first, last int64 // the least and greatest event time, in Unix seconds
}

func (h blockHeader) period() timerange.Range {
	return timerange.Range{From: time.Unix(h.first, 0), To: time.Unix(h.last+1, 0)}
}

func (h blockHeader) extra() []byte {
	le := binary.LittleEndian
	b := []byte(extraTag)
	b = le.AppendUint32(le.AppendUint32(le.AppendUint32(b, uint32(h.stored)), uint32(h.raw)), uint32(h.lines))
	b = le.AppendUint64(le.AppendUint64(b, uint64(h.first)), uint64(h.last))
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// parseBlockHeader reports false unless b starts with an intact block header.
func parseBlockHeader(b []byte) (blockHeader, bool) {
	le := binary.LittleEndian
	if len(b) < headerSize || !bytes.HasPrefix(b[extraAt:], []byte(extraTag)) ||
		crc32.ChecksumIEEE(b[extraAt:headerSize-4]) != le.Uint32(b[headerSize-4:]) {
		return blockHeader{}, false
	}
	b = b[extraAt+len(extraTag):]
	stored, raw := le.Uint32(b), le.Uint32(b[4:])
	h := blockHeader{int(stored), int(raw), int(le.Uint32(b[8:])), int64(le.Uint64(b[12:])), int64(le.Uint64(b[20:]))}
	return h, h.stored > headerSize && max(stored, raw) <= maxBlockSize
}

// deflateBlock returns lines as a block, given h's line count and times.
func deflateBlock(z *gzip.Writer, scratch *bytes.Buffer, h blockHeader, lines []byte) []byte {
	scratch.Reset()
	z.Reset(scratch)
	z.Extra = h.extra()
	_, _ = z.Write(lines) // a bytes.Buffer does not fail
	_ = z.Close()
	h.stored, h.raw = scratch.Len(), len(lines)
	block := bytes.Clone(scratch.Bytes())
	copy(block[extraAt:], h.extra())
	return block
}

// inflateBlock reuses dst for the lines of block. On error it returns as many
// bytes as it could make, which no checksum vouches for.
func inflateBlock(z *gzip.Reader, dst, block []byte, h blockHeader) ([]byte, error) {
	err := z.Reset(bytes.NewReader(block))
	if err != nil {
		return dst[:0], err
	}
	z.Multistream(false)
	// The spare byte makes the read go on to the checksum.
	dst, err = fill(z, slices.Grow(dst[:0], h.raw+1), h.raw+1)
	switch err {
	case io.EOF: //nolint:errorlint // a reader returns it bare
		return dst, nil
	case nil:
		return dst, gzip.ErrChecksum
	}
	return dst, err
}

// fill reads until buf, which has the room, holds size bytes. Unlike io.ReadFull
// it keeps a clean end (io.EOF) apart from a stream that was cut short.
func fill(r io.Reader, buf []byte, size int) ([]byte, error) {
	for len(buf) < size {
		n, err := r.Read(buf[len(buf):size])
		buf = buf[:len(buf)+n]
		if err != nil {
			return buf, err
		}
	}
	return buf, nil
}
