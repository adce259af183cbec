package engine

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/schema"
)

// shortText is the longest text that a key holds itself.
const shortText = 16

// key is one value of a group's key, packed so that comparing it follows no pointer, and keeping it
// allocates nothing. Keys that are identical and not long are equal; others may be equal too, as 1 is to 1.0.
type key struct {
	// content is a number or short text. For longer text, it is an index into the table's texts.
	content [shortText]byte
	// shape is the kind, then the text's length or longText, then whether the number is big.
	shape uint32
}

// longText is the length in the shape of text that is not short.
const longText = shortText + 1

func shapeOf(kind schema.Kind, length int) uint32 { return uint32(kind) | uint32(length)<<8 }

const bigShape = 1 << 16

func (k *key) kind() schema.Kind { return schema.Kind(uint8(k.shape)) }
func (k *key) length() int       { return int(uint8(k.shape >> 8)) }
func (k *key) low() uint64       { return binary.LittleEndian.Uint64(k.content[:8]) }
func (k *key) high() uint64      { return binary.LittleEndian.Uint64(k.content[8:]) }

func (k *key) set(low, high uint64, shape uint32) {
	binary.LittleEndian.PutUint64(k.content[:8], low)
	binary.LittleEndian.PutUint64(k.content[8:], high)
	k.shape = shape
}

func (k *key) identical(other *key) bool {
	return (k.low()^other.low())|(k.high()^other.high())|uint64(k.shape^other.shape) == 0
}

// pack sets k to v, unless v has long text: then k has only its shape.
func (k *key) pack(v Value) {
	low, high := v.num, uint64(0)
	if v.str != "" && len(v.str) <= shortText {
		low, high = raw.Words(v.str)
	}
	if k.set(low, high, shapeOf(v.kind, min(len(v.str), longText))); v.big {
		k.shape |= bigShape
	}
}

// value undoes pack. Short text points into k.
func (k *key) value(texts []string) Value {
	switch n := k.length(); n {
	case 0:
		return Value{kind: k.kind(), big: k.shape&bigShape != 0, num: k.low()}
	case longText:
		return Value{kind: k.kind(), str: texts[k.low()]}
	default:
		return Value{kind: k.kind(), str: raw.String(k.content[:n])}
	}
}

// The seeds keep whoever chooses the keys from choosing their hashes.
var (
	textSeed            = maphash.MakeSeed()
	firstSeed, wordSeed = rand.Uint64(), rand.Uint64()
)

func mix(h, word uint64) uint64 {
	hi, lo := bits.Mul64(h^word, 0x9E3779B97F4A7C15)
	return hi ^ lo
}

// mixShort hashes short text, given its raw.Words.
func mixShort(h, low, high uint64, length int) uint64 {
	hi, lo := bits.Mul64(low^h, high^wordSeed)
	return hi ^ lo + uint64(length)
}

// hashValue gives equal values the same hash.
func hashValue(h uint64, v Value) uint64 {
	switch v.kind {
	case schema.String, schema.Bytes:
		if len(v.str) <= shortText {
			low, high := raw.Words(v.str)
			return mixShort(h, low, high, len(v.str))
		}
		return mix(h, maphash.String(textSeed, v.str))
	case schema.List, schema.Map:
		for element := range v.Elements() {
			h = hashValue(h, element)
		}
		return h
	case schema.Float:
		v = canonical(v)
	}
	return mix(h, v.num)
}
