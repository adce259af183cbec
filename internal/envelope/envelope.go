// Package envelope reads events from JSON without copying them. It serves all
// that handle events in bulk: ingest, the archive and the outlets.
package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/jsonscan"
)

// A View is the fields of one event. Its slices point into the JSON that it was
// read from. A field that is absent is zero.
type View struct {
	ID, Key, Service, Host []byte // text, unescaped
	Time                   time.Time
	Data                   []byte // JSON
	// Unknown is the name of a field that is not part of an envelope, if any is.
	Unknown []byte

	date     [len("2006-01-02T")]byte // the last that was read in UTC
	midnight int64                    // its start, in Unix seconds
}

// Event returns a copy of v that shares no memory with it.
func (v *View) Event() event.Event {
	return event.Event{ID: string(v.ID), Key: string(v.Key), Time: v.Time,
		Service: string(v.Service), Host: string(v.Host), Data: bytes.Clone(v.Data)}
}

// Next reads the event that doc starts with, and returns its length.
func (v *View) Next(doc []byte) (n int, err error) {
	*v = View{date: v.date, midnight: v.midnight}
	if len(doc) == 0 || doc[0] != '{' {
		if n, err = jsonscan.ValueLen(doc); err != nil {
			return 0, err
		}
		return 0, fmt.Errorf(`an event is an object with "key" and "data", not %.32q`, doc[:n])
	}
	n, malformed := jsonscan.ObjectLen(doc, func(name, value []byte) {
		if err == nil {
			err = v.set(name, value)
		}
	})
	switch {
	case malformed != nil:
		return 0, malformed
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
		return &jsonscan.SyntaxError{Offset: n, Cause: "more follows the event on its line"}
	}
	return err
}

// ParseTrusted reads a line, without its newline, that [event.Event.AppendLine]
// made and that a checksum has guarded since. It does not look inside the data.
func (v *View) ParseTrusted(line []byte) error {
	id := cutText(line, 0, `{"id":"`)
	key := cutText(line, id.end, `","key":"`)
	stamp := cutText(line, key.end, `","time":"`)
	service := cutText(line, stamp.end, `","service":"`)
	host := cutText(line, service.end, `","host":"`)
	data := host.end + len(`","data":`)
	if data >= len(line) || line[host.end] != '"' || line[data-1] != ':' || !v.setUTC(line[stamp.start:stamp.end]) {
		return v.Parse(line) // Some text has an escape.
	}
	v.ID, v.Key = line[id.start:id.end], line[key.start:key.end]
	v.Service, v.Host = line[service.start:service.end], line[host.start:host.end]
	v.Data, v.Unknown = line[data:len(line)-1], nil
	return nil
}

type span struct{ start, end int }

// cutText finds the plain text that follows lead, which should be at i. If it is not, the span lies past
// the end of the line. Only two bytes of lead are compared, which is enough for a trusted line.
func cutText(line []byte, i int, lead string) span {
	start := i + len(lead)
	if start > len(line) || line[i] != lead[0] || line[i+3] != lead[3] {
		return span{len(line), len(line)}
	}
	return span{start, jsonscan.TextEnd(line, start)}
}

// set takes a member whose name is still quoted.
func (v *View) set(name, value []byte) (err error) {
	switch string(name) {
	case `"id"`:
		v.ID, err = textField(name, value)
	case `"key"`:
		v.Key, err = textField(name, value)
	case `"service"`:
		v.Service, err = textField(name, value)
	case `"host"`:
		v.Host, err = textField(name, value)
	case `"time"`:
		if value[0] != '"' || !v.setUTC(value[1:len(value)-1]) {
			v.Time, err = timeField(value)
		}
	case `"data"`:
		v.Data = value
	default:
		text := jsonscan.Unquote(name)
		for _, field := range fields {
			if bytes.EqualFold(text, field[1:len(field)-1]) {
				return v.set(field, value)
			}
		}
		v.Unknown = text
	}
	return err
}

var fields = bytes.Fields([]byte(`"id" "key" "service" "host" "time" "data"`))

func textField(name, value []byte) ([]byte, error) {
	switch c := value[0]; {
	case c == '"':
		return jsonscan.Unquote(value), nil
	case c == 'n':
		return nil, nil
	case c-'0' <= 9:
		return value, nil
	}
	return nil, fmt.Errorf("%s must be a string, not %.32q", name, value)
}
