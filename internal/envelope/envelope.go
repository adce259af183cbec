// Package envelope reads events from JSON without copying them. It serves all
// that handle events in bulk: ingest, the archive and the outlets.
package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/scrub/scrub/internal/event"
)

// A View is the fields of one event. Its slices point into the JSON that it was
// read from. A field that is absent is zero.
type View struct {
	ID, Key, Service, Host []byte // text, unescaped
	Time                   time.Time
	Data                   []byte // JSON
	// Unknown is the name of a field that is not part of an envelope, if any is.
	Unknown []byte

	second [len("2006-01-02T15:04:05")]byte // the last that ParseTrusted read
	unix   int64                            // the same, as a number
}

// Event returns a copy of v that shares no memory with it.
func (v *View) Event() event.Event {
	return event.Event{ID: string(v.ID), Key: string(v.Key), Time: v.Time,
		Service: string(v.Service), Host: string(v.Host), Data: bytes.Clone(v.Data)}
}

// A SyntaxError is JSON that is malformed at Offset.
type SyntaxError struct {
	Offset int
	cause  string
}

func (e *SyntaxError) Error() string { return "malformed JSON: " + e.cause }

func syntaxError(doc []byte, offset int) error {
	if offset == len(doc) {
		return &SyntaxError{offset, "it ends too soon"}
	}
	// The standard library finds the same fault, and has the words for it.
	return &SyntaxError{offset, fmt.Sprint(json.Unmarshal(doc[:offset+1], new(json.RawMessage)))}
}

// Next reads the event that doc starts with, and returns its length.
func (v *View) Next(doc []byte) (n int, err error) {
	*v = View{}
	s := scanner(doc)
	if s.at(0) != '{' {
		if n = s.value(0, 0); n < 0 {
			return 0, syntaxError(doc, ^n)
		}
		return 0, fmt.Errorf(`an event is an object with "key" and "data", not %.32q`, doc[:n])
	}
	n = s.container(0, 0, '}', func(name, value []byte) {
		if err == nil {
			err = v.set(unquote(name), value)
		}
	})
	switch {
	case n < 0:
		return 0, syntaxError(doc, ^n)
	case err == nil && len(v.Key) == 0:
		return 0, errors.New(`the event has no "key"`)
	}
	return n, err
}

// Parse reads a line that anyone may have written.
func (v *View) Parse(line []byte) error {
	line = bytes.TrimSpace(line)
	n, err := v.Next(line)
	if err == nil && n < len(line) {
		return &SyntaxError{n, "more follows the event on its line"}
	}
	return err
}

// ParseTrusted reads a line, without its newline, that [event.Event.AppendLine]
// made and that a checksum has guarded since. It does not look inside the data.
func (v *View) ParseTrusted(line []byte) error {
	var stamp []byte
	rest := line
	v.ID, rest = cutText(after(rest, `{"id":"`))
	v.Key, rest = cutText(after(rest, `","key":"`))
	stamp, rest = cutText(after(rest, `","time":"`))
	v.Service, rest = cutText(after(rest, `","service":"`))
	v.Host, rest = cutText(after(rest, `","host":"`))
	rest = after(rest, `","data":`)
	if len(rest) == 0 || bytes.IndexByte(line[:len(line)-len(rest)], '\\') >= 0 || !v.setStamp(stamp) {
		return v.Parse(line)
	}
	v.Data, v.Unknown = rest[:len(rest)-1], nil
	return nil
}

// setStamp reads a time as AppendLine writes it. A view that is reused for the
// lines of a file mostly has only the fraction of a second to read.
func (v *View) setStamp(stamp []byte) bool {
	const n = len(v.second)
	if len(stamp) <= n || len(stamp) > n+11 || stamp[len(stamp)-1] != 'Z' {
		return false
	}
	if [n]byte(stamp) != v.second {
		if v.Time.UnmarshalText(stamp) != nil {
			return false
		}
		v.second, v.unix = [n]byte(stamp), v.Time.Unix()
		return true
	}
	var nanos int64
	for i := n + 1; i < n+10; i++ {
		if nanos *= 10; i < len(stamp)-1 {
			nanos += int64(stamp[i] - '0')
		}
	}
	v.Time = time.Unix(v.unix, nanos).UTC()
	return true
}

// after returns what follows lead, or nil if b does not start with it. It looks only at a letter of
// the field's name and at the last byte, since a whole comparison would be a call for each field.
func after(b []byte, lead string) []byte {
	if n := len(lead); len(b) >= n && b[3] == lead[3] && b[n-1] == lead[n-1] {
		return b[n:]
	}
	return nil
}

// cutText splits b before its first quote.
func cutText(b []byte) (text, rest []byte) {
	i := max(bytes.IndexByte(b, '"'), 0)
	return b[:i], b[i:]
}

func (v *View) set(name, value []byte) (err error) {
	switch string(name) {
	case "id":
		v.ID, err = textField(name, value)
	case "key":
		v.Key, err = textField(name, value)
	case "service":
		v.Service, err = textField(name, value)
	case "host":
		v.Host, err = textField(name, value)
	case "time":
		v.Time, err = timeField(value)
	case "data":
		v.Data = value
	default:
		if lower := bytes.ToLower(name); !bytes.Equal(lower, name) {
			return v.set(lower, value)
		}
		v.Unknown = name
	}
	return err
}

// unquote returns the text of a well-formed JSON string.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var s string
	_ = json.Unmarshal(quoted, &s) // the scanner has checked it
	return []byte(s)
}

func textField(name, value []byte) ([]byte, error) {
	switch c := value[0]; {
	case c == '"':
		return unquote(value), nil
	case c == 'n':
		return nil, nil
	case c-'0' <= 9:
		return value, nil
	}
	return nil, fmt.Errorf("%q must be a string, not %.32q", name, value)
}

// appendRFC3339 respells a time as databases and dataframes export it: with a
// space for the T, and with a short zone or, for UTC, none.
func appendRFC3339(dst, text []byte) []byte {
	const date, dateTime = len("2006-01-02"), len("2006-01-02 15:04:05")
	if dst = append(dst, text...); len(dst) < dateTime {
		return dst
	}
	if dst[date] == ' ' {
		dst[date] = 'T'
	}
	switch zone := bytes.TrimLeft(text[dateTime:], ".0123456789"); len(zone) {
	case 0:
		return append(dst, 'Z')
	case len("+01"):
		return append(dst, ":00"...)
	case len("+0100"):
		return append(dst[:len(dst)-2], ':', zone[3], zone[4])
	}
	return dst
}

// maxUnix is the start of the year 10000. Milliseconds since 1978 exceed it.
const maxUnix = 253402300800

func timeField(value []byte) (t time.Time, err error) {
	switch value[0] {
	case 'n':
		return t, nil
	case '"':
		var buf [40]byte
		if t.UnmarshalText(appendRFC3339(buf[:0], unquote(value))) == nil {
			return t, nil
		}
	default:
		if f, err := strconv.ParseFloat(string(value), 64); err == nil && f >= 0 && f < maxUnix {
			return time.UnixMicro(int64(math.Round(f * 1e6))).UTC(), nil
		}
	}
	return t, fmt.Errorf(`"time" must be like 2026-11-26T10:30:00Z, or seconds since 1970, not %.40q`, bytes.Trim(value, `"`))
}

// ValueLen checks the JSON value that doc starts with, and returns its length. If doc ends too soon, the
// error is a [SyntaxError] at len(doc).
func ValueLen(doc []byte) (int, error) {
	n := scanner(doc).value(0, 1)
	if n < 0 {
		return 0, syntaxError(doc, ^n)
	}
	return n, nil
}
