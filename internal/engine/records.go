package engine

import (
	"encoding/binary"
	"iter"
)

// AddRecord adds a row that is opaque to the engine, made of parts end to end. A buffer that takes
// records takes nothing else.
func (b *Buffer) AddRecord(parts ...[]byte) Outcome {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if need := size + binary.MaxVarintLen64; need > cap(b.open.Data)-len(b.open.Data) && !b.openChunk(need) {
		return NoRoom
	}
	b.open.Data = binary.AppendUvarint(b.open.Data, uint64(size))
	for _, part := range parts {
		b.open.Data = append(b.open.Data, part...)
	}
	b.open.Rows++
	return Added
}

// Records yields the records in a Chunk, as parts of data. An error ends them.
func Records(data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for len(data) > 0 {
			size, n := binary.Uvarint(data)
			if n <= 0 || size > uint64(len(data)-n) {
				yield(nil, errDamaged)
				return
			}
			record := data[n : n+int(size)]
			if data = data[n+len(record):]; !yield(record, nil) {
				return
			}
		}
	}
}
