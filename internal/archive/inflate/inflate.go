// Package inflate decompresses DEFLATE data (RFC 1951) that is whole in memory and
// whose size is known. With no window to keep and no reader to call, it is about
// twice as fast as a streaming decoder, and inflating is most of an archive scan.
//
// It is only a fast path. It does not say what is wrong with bad data and does not
// catch all of it: callers verify a checksum, and turn to a general decoder if
// either fails.
package inflate

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	// Padding is how many bytes of any value must follow the compressed data.
	Padding = 16
	// slack is room after the output for one step: the longest match, copied in whole words.
	slack = 258 + 32
)

// A Decoder holds tables between calls. The zero value is ready.
type Decoder struct {
	lengths, distances table

	src   []byte
	pos   int    // of the next byte to load
	input uint64 // loaded bits, the next one lowest
	n     uint   // how many of them count

	dst []byte // with slack
	out int
}

// Decode returns what src inflates to, in dst if that has the room, and reports
// whether it came to exactly size bytes.
func (d *Decoder) Decode(dst, src []byte, size int) ([]byte, bool) {
	d.src, d.pos, d.input, d.n = src, 0, 0, 0
	d.dst, d.out = slices.Grow(dst[:0], size+slack)[:size+slack], 0
	ok := true
	for last := false; ok && !last; {
		ok = d.load()
		last = d.take(1) == 1
		switch d.take(2) {
		case 0:
			ok = ok && d.stored()
		case 1:
			ok = ok && d.setTables(fixedLengths, maxSymbols) && d.symbols()
		case 2:
			ok = ok && d.readTables() && d.symbols()
		default:
			ok = false
		}
	}
	return d.dst[:size], ok && d.out == size
}

// load makes at least 56 bits count.
func (d *Decoder) load() bool {
	if d.pos+8 > len(d.src) {
		return false
	}
	d.input |= binary.LittleEndian.Uint64(d.src[d.pos:]) << (d.n & 63)
	d.pos, d.n = d.pos+int(63-d.n)>>3, d.n|56
	return true
}

func (d *Decoder) take(n uint) int {
	v := int(d.input & (1<<n - 1))
	d.input, d.n = d.input>>n, d.n-n
	return v
}

func (d *Decoder) stored() bool {
	d.take(d.n % 8)
	size := d.take(32) & 0xffff
	start := d.pos - int(d.n/8)
	if start+size > len(d.src) || d.out+size > len(d.dst) {
		return false
	}
	d.out += copy(d.dst[d.out:], d.src[start:start+size])
	d.pos, d.input, d.n = start+size, 0, 0
	return true
}

var fixedLengths = slices.Concat(bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112),
	bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8), bytes.Repeat([]byte{5}, 32))

func (d *Decoder) setTables(lengths []uint8, split int) bool {
	return d.lengths.build(lengths[:split], &lengthSymbols) && d.distances.build(lengths[split:], &distanceSymbols)
}

func (d *Decoder) readTables() bool {
	split := d.take(5) + 257
	total := split + d.take(5) + 1
	order := []uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var header [19]uint8
	for _, symbol := range order[:d.take(4)+4] {
		if !d.load() {
			return false
		}
		header[symbol] = uint8(d.take(3))
	}
	if !d.lengths.build(header[:], &headerSymbols) {
		return false
	}
	lengths := make([]uint8, 0, 512)
	for len(lengths) < total && d.load() {
		e := d.lengths.short[d.input%(1<<tableBits)]
		length, repeat := uint8(0), e.value(d.input)
		d.take(e.size())
		switch {
		case e&literal != 0:
			length, repeat = uint8(repeat), 1
		case e&end != 0 && len(lengths) > 0: // here, the length before
			length = lengths[len(lengths)-1]
		case e&match == 0: // here, zeros
			return false
		}
		for range repeat {
			lengths = append(lengths, length)
		}
	}
	return len(lengths) == total && d.setTables(lengths, split)
}

// symbols decodes to the end of a block. It keeps the state in locals, and so in
// registers. One load serves a match, which takes at most 48 bits, or three literals.
func (d *Decoder) symbols() bool {
	const mask = 1<<tableBits - 1
	pos, input, n, out := d.pos, d.input, d.n, d.out
	src, dst := d.src, d.dst
	for pos+8 <= len(src) && out+slack <= len(dst) {
		input |= binary.LittleEndian.Uint64(src[pos:pos+8]) << (n & 63)
		pos, n = pos+int(63-n)>>3, n|56
		e := d.lengths.short[input&mask]
		if e == 0 {
			e = d.lengths.long(input)
		}
		if e&literal != 0 {
			for i := 0; i < 3 && e&literal != 0; i++ {
				dst[out] = byte(e >> 16)
				out, input, n = out+1, input>>e.size(), n-e.size()
				e = d.lengths.short[input&mask]
			}
			continue
		}
		length := e.value(input)
		input, n = input>>e.size(), n-e.size()
		if e&match == 0 {
			d.pos, d.input, d.n, d.out = pos, input, n, out
			return e&end != 0
		}
		if e = d.distances.short[input&mask]; e == 0 {
			e = d.distances.long(input)
		}
		from, stop := out-e.value(input), out+length
		input, n = input>>e.size(), n-e.size()
		if e&match == 0 || from < 0 {
			return false
		}
		if out-from >= 32 {
			for ; out < stop; from, out = from+32, out+32 {
				to, words := (*[32]byte)(dst[out:out+32]), (*[32]byte)(dst[from:from+32])
				*(*[16]byte)(to[:16]) = [16]byte(words[:16])
				*(*[16]byte)(to[16:]) = [16]byte(words[16:])
			}
		} else {
			for ; out < stop; from, out = from+1, out+1 {
				dst[out] = dst[from]
			}
		}
		out = stop
	}
	return false
}
