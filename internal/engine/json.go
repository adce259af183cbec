package engine

import (
	"math"
	"strconv"

	"github.com/scrub/scrub/internal/event"
)

// AppendJSON appends v as JSON. Times, durations and bytes become text, as a cast makes them. It stops
// adding once b is over MaxValueBytes, so a result longer than that may lack parts.
func AppendJSON(b []byte, v Value) []byte { return appendJSON(b, v, maxDepth) }

// appendJSON stops adding elements once b is over the limit of a value.
func appendJSON(b []byte, v Value, depth int) []byte {
	switch {
	case v.IsNull() || depth == 0:
		return append(b, "null"...)
	case v.kind == tInt && !v.big:
		return strconv.AppendInt(b, v.Int(), 10)
	case v.kind == tBool || v.IsNumber() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return append(b, scalarText(v)...)
	case v.kind != tList && v.kind != tMap:
		text := scalarText(v)
		return event.AppendString(b, text[:min(len(text), MaxValueBytes)])
	}
	brackets, separators := "[]", ",,"
	if v.kind == tMap { // Its elements are keys and values in turn.
		brackets, separators = "{}", ",:"
	}
	b = append(b, brackets[0])
	i := 0
	for element := range v.Elements() {
		if i > 0 {
			b = append(b, separators[i%2])
		}
		if b, i = appendJSON(b, element, depth-1), i+1; len(b) > MaxValueBytes {
			break
		}
	}
	return append(b, brackets[1])
}
