package source

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	binlogpb "google.golang.org/grpc/binarylog/grpc_binarylog_v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/replay/request"
)

// maxBinaryEntry tells a length from the noise of a file that is out of step.
const maxBinaryEntry = 1 << 30

// sniffBinaryLog looks for a length and then an entry's first two fields, a
// timestamp and a call id, since the whole entry may not be in head.
func sniffBinaryLog(head []byte) bool {
	r := bufio.NewReader(bytes.NewReader(head))
	size, err := entrySize(r, isFixedWidth(r))
	start, _ := r.Peek(16)
	if err != nil || size < 4 || len(start) < 4 {
		return false
	}
	if start[0] == 0x0a && int(start[1])+2 < len(start) { // the timestamp
		return start[start[1]+2] == 0x10
	}
	var entry binlogpb.GrpcLogEntry
	whole, err := r.Peek(int(min(size, maxEntry)))
	return err == nil && proto.Unmarshal(whole, &entry) == nil && entry.GetClientHeader() != nil
}

// isFixedWidth tells grpc-go's 4-byte lengths from grpc-java's varints.
func isFixedWidth(r *bufio.Reader) bool {
	first, _ := r.Peek(1)
	return len(first) == 1 && first[0] == 0
}

func entrySize(r *bufio.Reader, fixedWidth bool) (uint64, error) {
	if !fixedWidth {
		return binary.ReadUvarint(r)
	}
	var size [4]byte
	_, err := io.ReadFull(r, size[:])
	return uint64(binary.BigEndian.Uint32(size[:])), err
}

// callKey names a call within one file, to which a process may log both sides.
type callKey struct {
	id     uint64
	logger binlogpb.GrpcLogEntry_Logger
}

// grpcCall is a call being put together from its entries.
type grpcCall struct {
	record request.Record
	why    *request.Reason // set once the call cannot be replayed
	// sent says that the client has sent all that it was going to.
	sent bool
	// partAnswer says that some of the answer's messages are missing.
	partAnswer  bool
	requestSize int
	answerSize  int
}

// readBinaryLog reads a gRPC binary log, version 1. Origins count entries.
func readBinaryLog(ctx context.Context, r *bufio.Reader, out *entries) error {
	calls := inFlight[callKey, grpcCall]{finish: func(c *grpcCall) { out.emit(&c.record, c.reject()) }}
	defer calls.endAll()
	fixedWidth := isFixedWidth(r)
	var buf []byte
	for {
		out.at.Line++
		size, err := entrySize(r, fixedWidth)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && size > maxBinaryEntry {
			return fmt.Errorf("not a gRPC binary log from here on: an entry claims %d bytes", size)
		}
		// Of an oversize entry only the start is kept, which says whose it is.
		buf = slices.Grow(buf[:0], int(min(size, maxEntry)))[:min(size, maxEntry)]
		if err == nil {
			_, err = io.ReadFull(r, buf)
		}
		if err == nil {
			_, err = r.Discard(int(size) - len(buf))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // a running process has not flushed it all
			out.sink.Skip(request.Truncated, out.at)
			return nil
		} else if err != nil {
			return err
		}
		entry := new(binlogpb.GrpcLogEntry)
		if err := proto.Unmarshal(buf, entry); err != nil && size <= maxEntry {
			out.sink.Skip(request.Malformed, out.at)
			continue
		}
		if err := addEntry(ctx, &calls, entry, int(size), out); err != nil {
			return err
		}
	}
}

func addEntry(ctx context.Context, calls *inFlight[callKey, grpcCall], e *binlogpb.GrpcLogEntry, size int, out *entries) (err error) {
	key := callKey{e.GetCallId(), e.GetLogger()}
	c := calls.find(key)
	if e.GetType() == binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_HEADER {
		c = calls.start(key)
		c.begin(e, out.at)
		if c.why == nil {
			c.record.Descriptor, err = out.describer.describe(ctx, c.record.Method)
		}
	} else if c == nil { // it began before the file did
		c = calls.start(key)
		c.record.Origin, c.why = out.at, truncated
	}
	before := c.requestSize + c.answerSize
	if c.add(e, size) {
		calls.end(key)
	} else if c.why == nil && c.requestSize+c.answerSize > before {
		calls.grew(key, size)
	} else {
		calls.grew(key, 0)
	}
	return err
}

func (c *grpcCall) begin(e *binlogpb.GrpcLogEntry, at request.Origin) {
	header := e.GetClientHeader()
	c.record = request.Record{
		Protocol: request.GRPC, Origin: at, HeadersRecorded: !e.GetPayloadTruncated(),
		Method: "/" + strings.TrimPrefix(header.GetMethodName(), "/"), // grpc-java leaves the slash out
		Host:   request.CanonicalHost("", header.GetAuthority()),
	}
	if t := e.GetTimestamp().AsTime(); e.GetTimestamp() != nil && plausible(t) {
		c.record.Time = t
	}
	for _, m := range header.GetMetadata().GetEntry() {
		addHeader(&c.record, m.GetKey(), string(m.GetValue()))
	}
	if strings.Count(c.record.Method, "/") != 2 {
		c.why = malformed
	}
}

// add adds an entry of the given size, and reports whether it ends the call.
func (c *grpcCall) add(e *binlogpb.GrpcLogEntry, size int) (ended bool) {
	r, a := &c.record, &c.record.Answer
	data := e.GetMessage().GetData()
	partial := e.GetPayloadTruncated() || int(e.GetMessage().GetLength()) > len(data)
	switch e.GetType() {
	case binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_HEADER:
		c.requestSize += size
	case binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_MESSAGE:
		switch c.requestSize += size; {
		case c.why != nil:
		case c.requestSize > maxEntry:
			c.why, r.Messages = tooLarge, nil
		case partial:
			c.why, r.Messages = truncated, nil
		default:
			r.Messages = append(r.Messages, data)
		}
	case binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_HALF_CLOSE:
		c.sent = true
	case binlogpb.GrpcLogEntry_EVENT_TYPE_SERVER_MESSAGE:
		if c.partAnswer = c.partAnswer || partial || c.why != nil || c.answerSize+size > maxEntry; c.partAnswer {
			a.Messages = nil
		} else {
			a.Messages = append(a.Messages, data)
			c.answerSize += size
		}
	case binlogpb.GrpcLogEntry_EVENT_TYPE_SERVER_TRAILER:
		trailer := e.GetTrailer()
		a.By, a.Status, a.Message = request.Application, int(trailer.GetStatusCode()), trailer.GetStatusMessage()
		if codes.Code(a.Status) == codes.Canceled {
			a.By = request.Other
		}
		if !r.Time.IsZero() {
			a.Latency = max(e.GetTimestamp().AsTime().Sub(r.Time), 0)
		}
		a.BodyRecorded, c.sent = !c.partAnswer, true
		return true
	case binlogpb.GrpcLogEntry_EVENT_TYPE_CANCEL:
		a.By, a.Status, a.Messages = request.Other, int(codes.Canceled), nil
		return true
	}
	return false
}

// reject returns why the finished call cannot be replayed, or nil.
func (c *grpcCall) reject() *request.Reason {
	r := &c.record
	switch oneMessage := r.Descriptor != nil && !r.Descriptor.IsStreamingClient(); {
	case c.why != nil:
		return c.why
	case oneMessage && len(r.Messages) != 1, !oneMessage && !c.sent:
		return truncated
	}
	return nil
}
