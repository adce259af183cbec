package engine

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// An encoded value is a tag and then its content. The tag is the value's kind, or one of these.
const (
	tagBig      = 16 // an integer above the range of int64
	tagEstimate = 17 // in finished rows: how good the value that follows is
	tagGroup    = 18 // in partial aggregates: the start of a group
	tagOverflow = 19 // in a Table: what did not fit
	tagStratum  = 20 // in partial aggregates: how the groups that follow were sampled
)

var errDamaged = errors.New("the encoded rows or aggregates are damaged")

// appendValue encodes v, which must not be a failure.
func appendValue(b []byte, v Value) []byte {
	switch v.kind {
	case schema.Null:
		return append(b, byte(schema.Null))
	case schema.Float:
		return binary.LittleEndian.AppendUint64(append(b, byte(schema.Float)), v.num)
	case schema.String, schema.Bytes, schema.List, schema.Map:
		return appendText(append(b, byte(v.kind)), v.str)
	}
	if v.big {
		return binary.AppendVarint(append(b, tagBig), v.Int())
	}
	return binary.AppendVarint(append(b, byte(v.kind)), v.Int())
}

// maxValueOverhead is the most that an encoded value takes beyond its text.
const maxValueOverhead = 1 + binary.MaxVarintLen64

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func appendFloats(b []byte, floats ...float64) []byte {
	for _, f := range floats {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
	}
	return b
}

// decoder reads what the append functions wrote. After the first error it gives zeros.
type decoder struct {
	data string
	err  error
}

// newDecoder reads data in place: the text that it gives is valid until data changes.
func newDecoder(data []byte) decoder { return decoder{data: raw.String(data)} }

func (d *decoder) more() bool { return d.data != "" }

func (d *decoder) fail() { d.data, d.err = "", errDamaged }

func (d *decoder) take(n uint64) string {
	if n > uint64(len(d.data)) {
		d.fail()
		return ""
	}
	s := d.data[:n]
	d.data = d.data[n:]
	return s
}

func (d *decoder) byte() byte {
	if !d.more() {
		d.fail()
		return 0
	}
	c := d.data[0]
	d.data = d.data[1:]
	return c
}

func (d *decoder) uvarint() (u uint64) {
	for i := range min(len(d.data), binary.MaxVarintLen64) {
		c := d.data[i]
		if u |= uint64(c&0x7f) << (7 * uint(i) & 63); c < 0x80 {
			d.data = d.data[i+1:]
			return u
		}
	}
	d.fail()
	return 0
}

func (d *decoder) varint() int64 {
	u := d.uvarint()
	return int64(u>>1) ^ -int64(u&1)
}

func (d *decoder) uint64() uint64 {
	var word [8]byte
	copy(word[:], d.take(8))
	return binary.LittleEndian.Uint64(word[:])
}

func (d *decoder) float() float64 { return math.Float64frombits(d.uint64()) }

func (d *decoder) text() string { return d.take(d.uvarint()) }

func (d *decoder) value() Value {
	switch kind := schema.Kind(d.byte()); kind {
	case schema.Null:
	case schema.Float:
		return Float(d.float())
	case schema.String, schema.Bytes, schema.List, schema.Map:
		return Value{kind: kind, str: d.text()}
	case schema.Bool, schema.Int, schema.Time, schema.Duration:
		return Value{kind: kind, num: uint64(d.varint())}
	case tagBig:
		return Uint(uint64(d.varint()))
	default:
		d.fail()
	}
	return Value{}
}
