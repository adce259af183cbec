package engine

// AppendJSON appends v as JSON. Times, durations and bytes become text, as a cast makes them. It stops
// adding once b is over MaxValueBytes, so a result longer than that may lack parts.
func AppendJSON(b []byte, v Value) []byte { return appendJSON(b, v, maxDepth) }
