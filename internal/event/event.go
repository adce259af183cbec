// Package event defines the envelope that published events, query results and
// captured calls share, with its keys, key patterns and ids.
//
// The SDK imports it, so it and its tests use no other module.
package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/jsonscan"
)

// Limits on one encoded event, not counting the newline that ends it.
const (
	MaxSize        = 1 << 20
	MaxCaptureSize = 4 << 20
)

// ErrTooLarge is wrapped by the error for an event over its size limit.
var ErrTooLarge = errors.New("event too large")

// An Event is a JSON value under a routing key.
type Event struct {
	// ID is any text. Readers drop repeats of those that [ID.String] made.
	ID      string    `json:"id"`
	Key     string    `json:"key"`
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Host    string    `json:"host"`
	// Data is never decoded, so numbers and text keep their spelling.
	Data json.RawMessage `json:"data"`
}

// SizeLimit returns the most bytes that an encoded event with this key may take.
func SizeLimit(key string) int {
	if IsCapture(key) {
		return MaxCaptureSize
	}
	return MaxSize
}

// AppendLine checks e and appends it to dst as one line of JSON, newline
// included. On error it returns dst as it was.
func (e *Event) AppendLine(dst []byte) ([]byte, error) {
	if err := CheckKey(e.Key); err != nil {
		return dst, err
	}
	if err := jsonscan.Check(e.Data); err != nil {
		return dst, fmt.Errorf("data is not valid JSON: %w", err)
	}
	return e.AppendTrusted(dst)
}

// AppendTrusted is AppendLine for a caller that already knows the key to be
// valid and the data to be well-formed JSON.
func (e *Event) AppendTrusted(dst []byte) ([]byte, error) {
	return e.appendAfterID(dst, AppendString(append(dst, `{"id":`...), e.ID))
}

// AppendNumbered is AppendTrusted with id in place of e.ID.
func (e *Event) AppendNumbered(dst []byte, id ID) ([]byte, error) {
	return e.appendAfterID(dst, append(id.append(append(dst, `{"id":"`...)), '"'))
}

var year10000 = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// appendAfterID finishes b, which is dst and the start of a line.
func (e *Event) appendAfterID(dst, b []byte) ([]byte, error) {
	t := e.Time.UTC()
	switch {
	case !utf8.Valid(e.Data):
		return dst, errors.New("data is not valid UTF-8")
	case t.IsZero():
		return dst, errors.New("the event has no time")
	case t.Before(time.Time{}) || !t.Before(year10000):
		return dst, fmt.Errorf("time is in the year %d, outside 1 to 9999", t.Year())
	}
	// The archive's reader relies on this order of fields. A valid key needs no escapes.
	b = append(append(b, `,"key":"`...), e.Key...)
	b = t.AppendFormat(append(b, `","time":"`...), time.RFC3339Nano)
	b = AppendString(append(b, `","service":`...), e.Service)
	b = AppendString(append(b, `,"host":`...), e.Host)
	b = appendOnOneLine(append(b, `,"data":`...), e.Data)
	b = append(b, '}')
	if n, limit := len(b)-len(dst), SizeLimit(e.Key); n > limit {
		return dst, fmt.Errorf("%w: %d bytes, and the limit is %d MiB", ErrTooLarge, n, limit>>20)
	}
	return append(b, '\n'), nil
}

func appendOnOneLine(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return append(dst, bytes.TrimSpace(value)...)
	}
	buf := bytes.NewBuffer(dst)
	_ = json.Compact(buf, value) // fails only on malformed JSON
	return buf.Bytes()
}
