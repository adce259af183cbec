package report

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
)

// WriteSummary writes r as one JSON object.
func (r *Report) WriteSummary(w io.Writer) error {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	if err := out.Encode(r); err != nil {
		return err
	}
	_, err := w.Write(escapeForTerminal(text.Bytes()))
	return err
}

// NewJSONRows returns rows as JSON, an object a line.
func NewJSONRows(w io.Writer) Rows { return jsonRows{bufio.NewWriterSize(w, 64<<10)} }

type jsonRows struct{ out *bufio.Writer }

func (j jsonRows) Flush() error { return j.out.Flush() }

func (j jsonRows) Write(r Row) error {
	b := appendRequest(j.out.AvailableBuffer(), &r.Group, r.shownBody())
	if r.Sending != nil {
		b = appendOutcome(b, r)
	}
	_, err := j.out.Write(endLine(b, 0))
	return err
}

// AppendJSON appends the line that [NewJSONRows] writes for g in a dry run. It
// is safe for concurrent use.
func AppendJSON(b []byte, g *collapse.Group) []byte {
	return endLine(appendRequest(b, g, shownBody(&g.Request)), len(b))
}

// endLine closes the object that began at start.
func endLine(b []byte, start int) []byte {
	if line := escapeForTerminal(b[start:]); len(line) != len(b)-start {
		b = append(b[:start], line...)
	}
	return append(b, '}', '\n')
}

func appendRequest(b []byte, g *collapse.Group, body string) []byte {
	q := &g.Request
	b = event.AppendString(append(b, `{"method":`...), q.Method)
	b = event.AppendString(append(b, `,"host":`...), q.Host)
	b = event.AppendString(append(b, `,"url":`...), urlOf(q))
	b = event.AppendString(append(b, `,"user_agent":`...), mask.URL(q.UserAgent))
	b = append(b, `,"seen":{`...)
	eachSeen(g, func(i, status int, count int64) {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(append(appendStatus(b, q.Protocol, status), ':'), count, 10)
	})
	b = strconv.AppendInt(append(b, `},"count":`...), g.Count, 10)
	if body != "" {
		b = event.AppendString(append(b, `,"body":`...), body)
	}
	return b
}

func appendStatus(b []byte, protocol request.Protocol, status int) []byte {
	if protocol == request.HTTP {
		return append(strconv.AppendInt(append(b, '"'), int64(status), 10), '"')
	}
	return event.AppendString(b, protocol.StatusText(status))
}

func appendOutcome(b []byte, r Row) []byte {
	b = event.AppendString(append(b, `,"endpoint":`...), r.Endpoint.Name)
	if r.Err == nil {
		b = appendStatus(append(b, `,"status":`...), r.Request.Protocol, r.Status)
	} else {
		b = event.AppendString(append(b, `,"status":"","error":`...), cause(r.Result))
	}
	b = appendNumber(append(b, `,"match":`...), r.Match, r.History.Usable())
	b = appendNumber(append(b, `,"score":`...), r.Score, r.Verdict != score.Unscored)
	b = event.AppendString(append(b, `,"verdict":`...), r.Verdict.String())
	b = appendNumber(append(b, `,"latency_ms":`...), millis(r.Now), r.Err == nil)
	diffs := []byte("[]")
	if len(r.Diffs) > 0 {
		diffs, _ = json.Marshal(r.Diffs) // they hold only text and numbers
	}
	b = append(append(b, `,"diffs":`...), diffs...)
	if r.Verdict.Fails() {
		b = event.AppendString(append(b, `,"reproduce":`...), Reproduce(r.Sending, &r.Request))
	}
	return b
}

func appendNumber(b []byte, x float64, known bool) []byte {
	if !known {
		return append(b, "null"...)
	}
	return strconv.AppendFloat(b, x, 'f', -1, 64)
}

// escapeForTerminal escapes the characters that JSON lets through and that a
// terminal would act on.
func escapeForTerminal(line []byte) []byte {
	if isASCII(line) && bytes.IndexByte(line, 0x7f) < 0 {
		return line
	}
	var out bytes.Buffer
	for _, c := range string(line) {
		if s := string(c); c == '\n' || c > 0xffff || textout.Safe(s) == s {
			out.WriteString(s)
		} else {
			fmt.Fprintf(&out, `\u%04x`, c)
		}
	}
	return out.Bytes()
}

func isASCII(b []byte) bool {
	var all uint64
	for ; len(b) >= 8; b = b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	for _, c := range b {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}
