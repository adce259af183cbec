package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
)

var errNotForward = errors.New("not a Fluent Forward message, which is a MessagePack array of a tag and events")

// A message is one request of the Fluent Forward protocol, in any of its modes:
//
//	[tag, time, record, option?]             Message
//	[tag, [[time, record], ...], option?]    Forward
//	[tag, bytes of [time, record]s, option?] PackedForward, gzipped or not
type message struct {
	tag     []byte
	entries []byte // [time, record] pairs, one after another
	single  bool   // entries is one time and record with no array around them
	chunk   []byte // what to acknowledge with, as sent; nil if the sender does not ask
}

// parseMessage reads raw, a whole MessagePack array whose last element starts at last.
func parseMessage(raw []byte, last int) (m message, err error) {
	fields, b, err := msgp.ReadArrayHeaderBytes(raw)
	if err != nil || fields < 2 {
		return m, errNotForward
	}
	if m.tag, b, err = readText(b); err != nil {
		return m, errNotForward
	}
	kind, required := msgp.NextType(b), uint32(2)
	if m.single = kind != msgp.StrType && kind != msgp.BinType && kind != msgp.ArrayType; m.single {
		required = 3
	}
	var option []byte
	if fields == required+1 {
		b, option = raw[len(raw)-len(b):last], raw[last:]
	} else if fields != required {
		return m, errNotForward
	}
	switch {
	case m.single:
		m.entries = b
	case kind == msgp.ArrayType:
		_, m.entries, err = msgp.ReadArrayHeaderBytes(b)
	default:
		m.entries, _, err = readText(b)
	}
	if err == nil && option != nil && !msgp.IsNil(option) {
		m.chunk, err = findChunk(option)
	}
	return m, err
}

func findChunk(option []byte) ([]byte, error) {
	n, b, err := msgp.ReadMapHeaderBytes(option)
	for ; n > 0 && err == nil; n-- {
		var name, value []byte
		if name, b, err = readText(b); err == nil {
			value, b, err = cutValue(b)
		}
		if err == nil && string(name) == "chunk" && !msgp.IsNil(value) {
			return value, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("bad options: %w", err)
	}
	return nil, nil
}

// A decoder turns one connection's messages into a batch.
type decoder struct {
	*batch
	host    string // the sender's address
	now     time.Time
	record  []byte // as JSON
	unasked bool   // the batch has events whose sender will not send them again
	// drop is told of each bad entry that is left out of its message.
	drop func(error)
	// spill may store the batch. It is called between the entries of a message that need not be kept whole.
	spill func(context.Context) error
}

// decode adds m's events to the batch. If the sender wants an acknowledgement,
// then any bad entry refuses them all, so that the sender keeps them. Otherwise
// nobody would send them again, and all that can be kept is.
func (d *decoder) decode(ctx context.Context, m message) error {
	size, events := len(d.bytes), d.events
	err := d.decodeEntries(ctx, m)
	if err == nil {
		return nil
	}
	if m.chunk != nil {
		d.bytes, d.events = d.bytes[:size], events
	}
	return fmt.Errorf("tag %.64q: %w", m.tag, err)
}

func (d *decoder) decodeEntries(ctx context.Context, m message) error {
	if err := d.setKey(m.tag); err != nil {
		return err
	}
	if m.single {
		d.unasked = d.unasked || m.chunk == nil
		_, err := d.timeAndRecord(ctx, m.entries)
		return err
	}
	b := m.entries
	if blob.Sniff(b) == blob.Gzip {
		plain := buffer{account: d.account}
		defer plain.release()
		if err := plain.inflate(ctx, bytes.NewReader(b)); err != nil {
			return fmt.Errorf("decompressing: %w", err)
		}
		b = plain.bytes
	}
	for i := 1; len(b) > 0; i++ {
		rest, err := d.entry(ctx, b)
		if err != nil {
			err = fmt.Errorf("entry %d: %w", i, err)
			var cutErr error
			if _, rest, cutErr = cutValue(b); cutErr != nil || m.chunk != nil || errors.Is(err, errRetry) {
				return err
			}
			d.drop(fmt.Errorf("tag %.64q: %w", m.tag, err))
		}
		if b = rest; m.chunk == nil {
			d.unasked = true
			if err := d.spill(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) entry(ctx context.Context, b []byte) (rest []byte, err error) {
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil || n != 2 {
		return nil, errors.New("it is not a pair of a time and a record")
	}
	return d.timeAndRecord(ctx, b)
}

func (d *decoder) timeAndRecord(ctx context.Context, b []byte) (rest []byte, err error) {
	t, b, err := readEntryTime(b)
	if err != nil {
		return nil, err
	}
	if d.record, b, err = appendJSON(d.record[:0], b, 0); err != nil {
		return nil, err
	}
	return b, d.add(ctx, event.Event{Time: t, Host: d.host, Data: d.record}, d.now)
}

// readEntryTime returns the zero time for nil and 0, by which senders mean now.
func readEntryTime(b []byte) (t time.Time, rest []byte, err error) {
	n, inner := uint32(0), b
	if msgp.NextType(b) == msgp.ArrayType { // Fluent Bit sends [time, metadata]
		if n, inner, err = msgp.ReadArrayHeaderBytes(b); err != nil || n != 2 {
			return t, nil, errBadTime
		}
	}
	if t, rest, err = readTime(inner); err == nil && n == 2 {
		_, rest, err = cutValue(rest)
	}
	return t, rest, err
}

var errBadTime = errors.New("the time is neither seconds since 1970 nor an EventTime")

func readTime(b []byte) (t time.Time, rest []byte, err error) {
	if t, rest, ok := readEventTime(b); ok {
		return t, rest, nil
	}
	if msgp.IsNil(b) {
		return t, b[1:], nil
	}
	var seconds float64
	if kind := msgp.NextType(b); kind == msgp.IntType || kind == msgp.UintType {
		var n int64
		n, rest, err = msgp.ReadInt64Bytes(b)
		seconds = float64(n)
	} else {
		seconds, rest, err = msgp.ReadFloat64Bytes(b)
	}
	switch {
	case err != nil || !(seconds >= 0 && seconds < 1e12):
		return t, nil, errBadTime
	case seconds == 0:
		return t, rest, nil
	}
	whole, fraction := math.Modf(seconds)
	return time.Unix(int64(whole), int64(math.Round(fraction*1e6))*1e3), rest, nil
}
