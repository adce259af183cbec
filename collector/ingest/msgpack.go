package ingest

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/scrub/scrub/internal/event"
)

// maxDepth is the deepest nesting of a Fluent record.
const maxDepth = 1000

// A framer finds where a MessagePack value ends. It keeps its place as more bytes
// arrive, does not recurse, and allocates nothing for a length that is merely claimed.
type framer struct {
	pos     int
	pending uint64 // values yet to come
	last    int    // where the last element starts, if the value is an array
}

// scan returns the length of the value that b starts with, or 0 if b has only part of it.
func (f *framer) scan(b []byte) (int, error) {
	if f.pos == 0 {
		f.pending, f.last = 1, 0
	}
	for ; f.pending > 0; f.pending-- {
		if f.pending == 1 && f.last == 0 {
			f.last = f.pos
		}
		if f.pos < len(b) {
			if size := int(scalarSizes[b[f.pos]]); size > 0 && size <= len(b)-f.pos {
				f.pos += size
				continue
			}
		}
		rest, children, err := skipOne(b[f.pos:])
		if err != nil {
			if errors.Is(err, msgp.ErrShortBytes) {
				return 0, nil
			}
			return 0, fmt.Errorf("malformed MessagePack: %w", err)
		}
		f.pos = len(b) - len(rest)
		if f.pending += children; f.pending > MaxMessageSize {
			return 0, errMessageTooLarge
		}
	}
	n := f.pos
	f.pos = 0
	return n, nil
}

// scalarSizes is the size of each scalar whose first byte settles that, and otherwise 0. These are most
// of the values in a record.
var scalarSizes = func() [256]uint8 {
	t := [256]uint8{0xc0: 1, 0xc2: 1, 0xc3: 1, 0xca: 5, 0xcb: 9, 0xcc: 2, 0xcd: 3, 0xce: 5, 0xcf: 9, 0xd0: 2, 0xd1: 3, 0xd2: 5, 0xd3: 9, 0xd7: 10}
	for c := range t {
		if c <= 0x7f || c >= 0xe0 {
			t[c] = 1
		} else if isShortText(byte(c)) {
			t[c] = uint8(1 + c&0x1f)
		}
	}
	return t
}()

func isShortText(first byte) bool { return first&0xe0 == 0xa0 }

// skipOne passes a scalar, or only the header of a map or an array.
func skipOne(b []byte) (rest []byte, children uint64, err error) {
	var n uint32
	switch msgp.NextType(b) {
	case msgp.MapType:
		n, rest, err = msgp.ReadMapHeaderBytes(b)
		return rest, 2 * uint64(n), err
	case msgp.ArrayType:
		n, rest, err = msgp.ReadArrayHeaderBytes(b)
		return rest, uint64(n), err
	}
	rest, err = msgp.Skip(b)
	return rest, 0, err
}

// cutValue splits b after its first value.
func cutValue(b []byte) (value, rest []byte, err error) {
	var f framer
	n, err := f.scan(b)
	if n == 0 && err == nil {
		err = errors.New("malformed MessagePack: it ends too soon")
	}
	return b[:n], b[n:], err
}

// readText reads a string or a binary, which old encoders do not tell apart.
func readText(b []byte) (text, rest []byte, err error) {
	if msgp.NextType(b) == msgp.BinType {
		return msgp.ReadBytesZC(b)
	}
	return msgp.ReadStringZC(b)
}

// readEventTime reads Fluent's extension 0, in either of its encodings.
func readEventTime(b []byte) (t time.Time, rest []byte, ok bool) {
	switch {
	case len(b) >= 10 && string(b[:2]) == "\xd7\x00":
		b = b[2:]
	case len(b) >= 11 && string(b[:3]) == "\xc7\x08\x00":
		b = b[3:]
	default:
		return t, b, false
	}
	return time.Unix(int64(binary.BigEndian.Uint32(b)), int64(binary.BigEndian.Uint32(b[4:]))), b[8:], true
}

// appendJSON converts the value that b starts with. Unlike msgp's converter it
// takes any map key, and keeps text that was sent as binary readable.
func appendJSON(dst, b []byte, depth int) (out, rest []byte, err error) {
	if len(b) > 0 && isShortText(b[0]) && int(scalarSizes[b[0]]) <= len(b) {
		end := scalarSizes[b[0]]
		return event.AppendString(dst, b[1:end]), b[end:], nil
	}
	switch t := msgp.NextType(b); t {
	case msgp.StrType, msgp.BinType:
		text, rest, err := readText(b)
		if t == msgp.BinType && !utf8.Valid(text) {
			return appendBase64(dst, text), rest, err
		}
		if len(text) > event.MaxSize {
			return dst, rest, errEventTooLarge
		}
		return event.AppendString(dst, text), rest, err
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(b)
		return strconv.AppendInt(dst, n, 10), rest, err
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(b)
		return strconv.AppendUint(dst, n, 10), rest, err
	case msgp.Float64Type:
		f, rest, err := msgp.ReadFloat64Bytes(b)
		return appendFloat(dst, f, 64), rest, err
	case msgp.Float32Type:
		f, rest, err := msgp.ReadFloat32Bytes(b)
		return appendFloat(dst, float64(f), 32), rest, err
	case msgp.BoolType:
		v, rest, err := msgp.ReadBoolBytes(b)
		return strconv.AppendBool(dst, v), rest, err
	case msgp.NilType:
		return append(dst, "null"...), b[1:], nil
	case msgp.MapType, msgp.ArrayType:
		return appendContainer(dst, b, t == msgp.MapType, depth+1)
	}
	return appendExtension(dst, b)
}

func appendContainer(dst, b []byte, isMap bool, depth int) (out, rest []byte, err error) {
	if depth > maxDepth {
		return dst, b, fmt.Errorf("the record is nested more than %d deep", maxDepth)
	}
	brackets, readHeader := "[]", msgp.ReadArrayHeaderBytes
	if isMap {
		brackets, readHeader = "{}", msgp.ReadMapHeaderBytes
	}
	n, b, err := readHeader(b)
	dst = append(dst, brackets[0])
	for i := uint32(0); i < n && err == nil; i++ {
		if len(dst) > event.MaxSize {
			return dst, b, errEventTooLarge
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if isMap {
			if dst, b, err = appendName(dst, b, depth); err != nil {
				break
			}
		}
		dst, b, err = appendJSON(dst, b, depth)
	}
	return append(dst, brackets[1]), b, err
}

// appendName converts a map key. One that is not text becomes its JSON, quoted.
func appendName(dst, b []byte, depth int) (out, rest []byte, err error) {
	start := len(dst)
	if dst, b, err = appendJSON(dst, b, depth); err == nil && dst[start] != '"' {
		dst = event.AppendString(dst[:start], string(dst[start:]))
	}
	if len(dst) > event.MaxSize { // keys within keys double at each level
		return dst, b, errEventTooLarge
	}
	return append(dst, ':'), b, err
}

// appendExtension gives a time as RFC 3339, and any other extension whole, in base64.
func appendExtension(dst, b []byte) (out, rest []byte, err error) {
	t, rest, ok := readEventTime(b)
	if !ok {
		if t, rest, err = msgp.ReadTimeBytes(b); err != nil {
			value, rest, err := cutValue(b)
			return appendBase64(dst, value), rest, err
		}
	}
	return append(t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), rest, nil
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, "null"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}
