package report

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/send"
)

// Row is one request of a replay.
type Row struct {
	// Result has only its Group in a dry run.
	*score.Result
	// Sending is how the request was sent. It is nil in a dry run.
	Sending *send.Config
}

// Rows writes a line for each request. It is for one goroutine at a time.
type Rows interface {
	// Write does not keep the row.
	Write(Row) error
	// Flush writes what is buffered.
	Flush() error
}

// urlOf returns r's URL for showing. Bytes that are not UTF-8 are
// percent-encoded, as no format here can hold them.
func urlOf(r *request.Record) string {
	url := mask.URL(r.URL())
	if utf8.ValidString(url) {
		return url
	}
	var b []byte
	for i, c := range url {
		if c == utf8.RuneError && !strings.HasPrefix(url[i:], "\uFFFD") {
			b = fmt.Appendf(b, "%%%02X", url[i])
		} else {
			b = utf8.AppendRune(b, c)
		}
	}
	return string(b)
}

// eachSeen visits the recorded statuses, each once.
func eachSeen(g *collapse.Group, visit func(i, status int, count int64)) {
	for i, seen := 0, g.Seen; len(seen) > 0; i++ {
		status, count := seen[0].Status, int64(0)
		for ; len(seen) > 0 && seen[0].Status == status; seen = seen[1:] {
			count += seen[0].Count
		}
		visit(i, status, count)
	}
}

// seenText returns the recorded statuses as "200:3 301:1".
func seenText(g *collapse.Group) string {
	var b []byte
	eachSeen(g, func(_, status int, count int64) {
		b = fmt.Appendf(b, " %s:%d", g.Request.Protocol.StatusText(status), count)
	})
	return strings.TrimSpace(string(b))
}

// shownBody tells apart rows that differ only in their bodies. Decoding is
// costly, so requests that passed go without.
func (r Row) shownBody() string {
	if r.Sending != nil && !r.Verdict.Fails() {
		return ""
	}
	return shownBody(&r.Request)
}

func shownBody(r *request.Record) string {
	if len(r.Body)+len(r.Messages) == 0 {
		return ""
	}
	text, whole := bodyText(r)
	if !whole {
		return "(not shown)"
	}
	return text
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// NewCSVRows returns rows as CSV, under a heading.
func NewCSVRows(w io.Writer) Rows { return &csvRows{CSV: textout.NewCSV(w)} }

type csvRows struct {
	*textout.CSV
	started bool
}

func (c *csvRows) Write(r Row) error {
	if !c.started {
		c.started = true
		heading := []string{"method", "host", "url", "user_agent", "seen", "count", "body"}
		if r.Sending != nil {
			heading = append(heading, "endpoint", "status", "match", "score", "verdict", "diffs", "latency_ms", "error", "reproduce")
		}
		if err := c.CSV.Write(heading...); err != nil {
			return err
		}
	}
	q := &r.Request
	cells := []string{q.Method, q.Host, urlOf(q), mask.URL(q.UserAgent), seenText(&r.Group), strconv.FormatInt(r.Count, 10), r.shownBody()}
	if r.Sending == nil {
		return c.CSV.Write(cells...)
	}
	number := func(x float64, known bool) string {
		if !known {
			return ""
		}
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	var diffs []string
	for _, d := range r.Diffs {
		diffs = append(diffs, d.String())
	}
	var failure, reproduce string
	if r.Err != nil {
		failure = cause(r.Result)
	}
	if r.Verdict.Fails() {
		reproduce = Reproduce(r.Sending, q)
	}
	return c.CSV.Write(append(cells, r.Endpoint.Name, r.StatusText(), number(r.Match, r.History.Usable()),
		number(r.Score, r.Verdict != score.Unscored), r.Verdict.String(), strings.Join(diffs, "; "),
		number(millis(r.Now), r.Err == nil), failure, reproduce)...)
}

// tablePart is how many rows are aligned and printed together.
const tablePart = 1000

// NewTableRows returns the rows of a dry run as a table. A width of 0 is no limit.
func NewTableRows(w io.Writer, width int) Rows {
	columns := append([]textout.Column{{Name: "COUNT", Number: true}}, textout.Left("METHOD", "HOST", "SEEN", "REQUEST")...)
	return &tableRows{out: bufio.NewWriter(w), table: textout.Table{Columns: columns, MaxWidth: width}}
}

type tableRows struct {
	out   *bufio.Writer
	table textout.Table
	rows  int
	// skip is 1 once the heading has been printed.
	skip int
}

func (t *tableRows) Write(r Row) error {
	method, what := r.Request.Method, urlOf(&r.Request)
	if r.Request.Protocol == request.GRPC {
		method = "gRPC"
	}
	if body := r.shownBody(); body != "" {
		what += " " + body
	}
	t.table.Add(strconv.FormatInt(r.Count, 10), method, r.Request.Host, seenText(&r.Group), what)
	if t.rows++; t.rows == tablePart {
		return t.Flush()
	}
	return nil
}

func (t *tableRows) Flush() error {
	if t.rows > 0 {
		for _, line := range t.table.Lines()[t.skip:] {
			fmt.Fprintln(t.out, line) // Flush returns the error
		}
		t.table.Clear()
		t.rows, t.skip = 0, 1
	}
	return t.out.Flush()
}
