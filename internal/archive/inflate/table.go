package inflate

import "math/bits"

const (
	maxCodeBits = 15
	tableBits   = 10 // longer codes are rare, and are decoded a bit at a time
	maxSymbols  = 288
)

// An entry says what a code means. Bits 0 to 5 count the code's bits together with
// the extra bits after it, 8 to 11 the code's alone, 12 to 14 are its kind, and 16
// to 31 its value. An entry with no kind is no code.
type entry uint32

const (
	literal entry = 1 << (12 + iota)
	match         // a length or a distance, to which the extra bits are added
	end
)

func (e entry) size() uint { return uint(e & 63) }

// value returns the entry's value plus its extra bits, given the input at its code.
func (e entry) value(input uint64) int {
	return int(e>>16) + int(input&(1<<(e&63)-1)>>(e>>8&15))
}

// The meanings of each alphabet's symbols (RFC 1951, 3.2.5 and 3.2.7).
var lengthSymbols, distanceSymbols, headerSymbols = func() (lengths, distances, header [maxSymbols]entry) {
	for i := range entry(256) {
		lengths[i] = literal | i<<16
	}
	lengths[256] = end
	for i, base := entry(0), entry(3); i < 28; i++ {
		extra := max(i/4, 1) - 1
		lengths[257+i], base = match|base<<16|extra, base+1<<extra
	}
	lengths[285] = match | 258<<16
	for i, base := entry(0), entry(1); i < 30; i++ {
		extra := max(i/2, 1) - 1
		distances[i], base = match|base<<16|extra, base+1<<extra
	}
	copy(header[:16], lengths[:])
	header[16], header[17], header[18] = end|3<<16|2, match|3<<16|3, match|11<<16|7
	return lengths, distances, header
}()

// A table decodes one canonical Huffman code.
type table struct {
	short  [1 << tableBits]entry // by the next bits of input
	count  [maxCodeBits + 1]int  // of codes of each length
	sorted [maxSymbols]entry     // in the order of their codes
}

// build sets t to the code that gives each symbol these many bits, and reports
// whether there is one.
func (t *table) build(lengths []uint8, symbols *[maxSymbols]entry) bool {
	clear(t.short[:])
	clear(t.count[:])
	for _, n := range lengths {
		t.count[n]++
	}
	var code, index [maxCodeBits + 2]int // the next of each length
	for n := 1; n <= maxCodeBits; n++ {
		if code[n]+t.count[n] > 1<<n {
			return false
		}
		code[n+1], index[n+1] = (code[n]+t.count[n])<<1, index[n]+t.count[n]
	}
	for symbol, n := range lengths {
		if n == 0 {
			continue
		}
		e := symbols[symbol] + entry(n)<<8 + entry(n)
		t.sorted[index[n]] = e
		if n <= tableBits {
			for i := int(bits.Reverse16(uint16(code[n])) >> (16 - n)); i < len(t.short); i += 1 << n {
				t.short[i] = e
			}
		}
		code[n]++
		index[n]++
	}
	return true
}

// long decodes a code that is not in t.short.
func (t *table) long(input uint64) entry {
	offset, index := 0, 0 // of the code among those of its length, and of those in t.sorted
	for _, count := range t.count[1:] {
		if offset = offset<<1 | int(input&1); offset < count {
			return t.sorted[index+offset]
		}
		offset, index, input = offset-count, index+count, input>>1
	}
	return 0
}
