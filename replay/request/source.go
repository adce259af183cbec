package request

import (
	"context"
	"sync/atomic"
)

// Source is somewhere that records come from: logs, or an archive's captures.
type Source interface {
	// Read passes everything in the source to sinks, in any order. There is at
	// least one sink, and each may be used by one goroutine at a time. An error
	// ends the run, so it is for input that cannot be read at all.
	Read(ctx context.Context, sinks []Sink, progress *Progress) error
}

// Sink takes what one worker of a [Source] reads.
type Sink interface {
	// Add takes a record. Its strings and slices may lie in a buffer that the
	// caller is about to reuse, so a sink keeps only copies; see [Record.Clone].
	// Origin.File and Descriptor are the exceptions.
	Add(r *Record)
	// Skip accounts for an entry that gave no record.
	Skip(why Reason, at Origin)
	// Damaged reports that a file could be read only in part, or not at all.
	Damaged(at Origin, err error)
}

// Progress counts work as it happens, and may be read at any time. Sources add
// to the totals as they find files. Bytes are as stored, before decompression.
type Progress struct {
	Files, FilesDone atomic.Int64
	Bytes, BytesDone atomic.Int64
	// Records is kept by the sinks, and may lag a little.
	Records atomic.Int64
}
