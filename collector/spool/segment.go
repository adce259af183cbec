package spool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
)

// A segment file is named after the position at which it starts. It holds
// fileHeader and then records. A record is a marker byte, the payload's length
// and CRC-32C, both little-endian, and the payload: whole lines. The marker never
// occurs in UTF-8, so a reader can find the next record after damage.
const (
	formatName = "scrub spool "
	fileHeader = formatName + "001\n"
	segmentExt = ".spool"

	marker         = 0xff
	recordHeader   = 9
	recordSize     = 256 << 10 // the line that crosses it ends the record
	maxRecordSize  = recordHeader + recordSize + event.MaxCaptureSize + 1
	maxSegmentSize = 64 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type segment struct {
	start, end Position
	open       bool // more may be written to it
}

func segmentPath(dir string, start Position) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", start, segmentExt))
}

// fileOffset returns where in the segment's file pos is.
func (s segment) fileOffset(pos Position) int64 { return int64(pos-s.start) + int64(len(fileHeader)) }

// recordLength returns the length that the record at the start of b claims, or 0.
func recordLength(b []byte) int {
	if len(b) < recordHeader || b[0] != marker {
		return 0
	}
	if n := binary.LittleEndian.Uint32(b[1:]); n > 0 && n <= maxRecordSize-recordHeader {
		return recordHeader + int(n)
	}
	return 0
}

// cutRecord returns the payload of the record at the start of b, and its whole
// length. If none is intact there it returns nil, and how far on one might be.
func cutRecord(b []byte) (payload []byte, n int) {
	if n = recordLength(b); n > 0 && n <= len(b) &&
		crc32.Checksum(b[recordHeader:n], castagnoli) == binary.LittleEndian.Uint32(b[5:]) {
		return b[recordHeader:n], n
	}
	if i := bytes.IndexByte(b[1:], marker); i >= 0 {
		return nil, i + 1
	}
	return nil, len(b)
}

// A segmentWriter appends to the newest segment.
type segmentWriter struct {
	dir   string
	limit int64
	file  *os.File // nil if the next write starts a segment
	seg   segment
	buf   *bufio.Writer
}

// write puts the group at end, syncs it and returns the segment as it then is.
func (w *segmentWriter) write(end Position, group []*request) (segment, error) {
	if w.file == nil {
		if err := w.create(end); err != nil {
			return segment{}, w.abandon(err)
		}
	}
	for _, r := range group {
		for lines := r.lines; len(lines) > 0; {
			n := min(recordSize, len(lines)-1)
			n += bytes.IndexByte(lines[n:], '\n') + 1
			header := binary.LittleEndian.AppendUint32(append(w.buf.AvailableBuffer(), marker), uint32(n))
			_, _ = w.buf.Write(binary.LittleEndian.AppendUint32(header, crc32.Checksum(lines[:n], castagnoli)))
			_, _ = w.buf.Write(lines[:n]) // Flush reports any error
			lines, end = lines[n:], end+Position(recordHeader+n)
		}
	}
	if err := errors.Join(w.buf.Flush(), w.file.Sync()); err != nil {
		return segment{}, w.abandon(err)
	}
	w.seg.end, w.seg.open = end, int64(end-w.seg.start) < w.limit
	if !w.seg.open {
		_ = w.close() // all of it is synced
	}
	return w.seg, nil
}

func (w *segmentWriter) create(start Position) (err error) {
	w.seg = segment{start: start, end: start}
	if w.file, err = os.OpenFile(segmentPath(w.dir, start), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	w.buf.Reset(w.file)
	_, _ = w.buf.WriteString(fileHeader) // Flush reports any error
	return blob.SyncDir(w.dir)
}

// abandon gives up the segment, since after a failed sync the system may have
// forgotten pages that a later sync would vouch for.
func (w *segmentWriter) abandon(cause error) error {
	if w.file != nil {
		_ = w.file.Truncate(w.seg.fileOffset(w.seg.end)) // if it stays, it is at worst a repeat
		_ = w.close()
	}
	const windowsDiskFull = syscall.Errno(112)
	if errors.Is(cause, syscall.ENOSPC) || errors.Is(cause, syscall.EDQUOT) ||
		runtime.GOOS == "windows" && errors.Is(cause, windowsDiskFull) {
		return fmt.Errorf("%w: %w", ErrFull, cause)
	}
	return fmt.Errorf("writing to the spool: %w", cause)
}

func (w *segmentWriter) close() error {
	f := w.file
	if w.file = nil; f == nil {
		return nil
	}
	return f.Close()
}

// recoverSegments returns the segments in dir, the last trimmed of any torn write.
func recoverSegments(dir string, log *slog.Logger) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, e := range entries {
		digits, ok := strings.CutSuffix(e.Name(), segmentExt)
		start, err := strconv.ParseInt(digits, 10, 64)
		if !ok || err != nil {
			continue
		}
		if err := checkFormat(filepath.Join(dir, e.Name())); err != nil {
			return nil, err
		}
		if n := len(segments); n > 0 {
			segments[n-1].end = Position(start)
		}
		segments = append(segments, segment{start: Position(start)})
	}
	if n := len(segments); n > 0 {
		err = trim(dir, &segments[n-1], log)
	}
	return segments, err
}

// checkFormat refuses a file of another version. A header that is torn or
// damaged passes, as each record has its own checksum.
func checkFormat(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	b, _ := bufio.NewReader(f).Peek(len(fileHeader))
	if header := string(b); len(b) == len(fileHeader) && header != fileHeader && strings.HasPrefix(header, formatName) {
		return fmt.Errorf("%s is in the format %q, and this build reads %q: drain it with the build that wrote it",
			path, strings.TrimSpace(header), strings.TrimSpace(fileHeader))
	}
	return nil
}

// trim sets seg.end to the end of its last intact record, and cuts the file there.
func trim(dir string, seg *segment, log *slog.Logger) error {
	path := segmentPath(dir, seg.start)
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	whole := segment{start: seg.start, end: seg.start + Position(info.Size()) - Position(len(fileHeader))}
	seg.end = seg.start
	var r recordReader
	for pos := seg.start; pos < whole.end; {
		payload, next, err := r.read(dir, whole, pos)
		if err != nil {
			return err
		}
		if pos = next; payload != nil {
			seg.end = next
		}
	}
	if seg.end < whole.end {
		log.Warn("dropping an unfinished write from the end of the spool", "file", path, "bytes", whole.end-seg.end)
	}
	// Consumers must not get ahead of what a loss of power would leave.
	return errors.Join(f.Truncate(seg.fileOffset(seg.end)), f.Sync())
}
