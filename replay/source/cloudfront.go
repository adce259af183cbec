package source

import (
	"bytes"
	"strings"

	"github.com/scrub/scrub/replay/request"
)

// column is a CloudFront field that matters to a replay.
type column uint8

const (
	colUnused column = iota
	colDate
	colTime
	colTimestamp
	colMethod
	colPath
	colQuery
	colStatus
	colAgent
	colDistribution
	colHost
	colProtocol
	colTimeTaken
	colResult
	colDetailedResult
	columnCount
)

var columnNames = map[string]column{
	"date": colDate, "time": colTime, "timestamp": colTimestamp, "timestamp(ms)": colTimestamp,
	"cs-method": colMethod, "cs-uri-stem": colPath, "cs-uri-query": colQuery, "sc-status": colStatus,
	"cs(user-agent)": colAgent, "cs(host)": colDistribution, "x-host-header": colHost,
	"cs-protocol": colProtocol, "time-taken": colTimeTaken,
	"x-edge-result-type": colResult, "x-edge-detailed-result-type": colDetailedResult,
}

// columns is what a #Fields line says.
type columns struct {
	order []column // up to the last that matters
	// required is how many fields show that a line holds the whole request.
	required int
}

const fieldsPrefix = "#Fields:"

// defaultColumns serve for lines whose header was cut off, by grep for instance.
var defaultColumns = parseColumns(`date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem
	sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id
	x-host-header cs-protocol cs-bytes time-taken x-forwarded-for ssl-protocol ssl-cipher
	x-edge-response-result-type cs-protocol-version fle-status fle-encrypted-fields c-port
	time-to-first-byte x-edge-detailed-result-type`)

func parseColumns(names string) *columns {
	c := new(columns)
	fields, last := strings.Fields(strings.ToLower(names)), 0
	for i, name := range fields {
		col := columnNames[name]
		c.order = append(c.order, col)
		if col != colUnused {
			last = i + 1
		}
		if col == colPath || col == colQuery || col == colHost {
			c.required = min(i+2, len(fields)) // the next field shows that this one is whole
		}
	}
	c.order = c.order[:max(last, c.required)]
	return c
}

// lastColumns returns the columns in force after text, given those before it.
func lastColumns(text []byte, current *columns) *columns {
	for from := 0; ; {
		n := bytes.Index(text[from:], []byte(fieldsPrefix))
		if n < 0 {
			return current
		}
		start := from + bytes.LastIndexByte(text[from:from+n], '\n') + 1
		line, rest, _ := bytes.Cut(text[start:], []byte("\n"))
		if names, ok := strings.CutPrefix(trimLine(string(line)), fieldsPrefix); ok {
			current = parseColumns(names)
		}
		from = len(text) - len(rest)
	}
}

// cloudFront parses a line of a CloudFront standard log, whose fields are
// separated by tabs and named by the latest #Fields line.
func (p *parser) cloudFront(line string) *request.Reason {
	if names, ok := strings.CutPrefix(line, fieldsPrefix); ok {
		p.columns = parseColumns(names)
		return headerLine
	} else if strings.HasPrefix(line, "#Version:") {
		return headerLine
	}
	var field [columnCount]string
	n := 0
	for ; n < len(p.columns.order) && line != ""; n++ {
		field[p.columns.order[n]], line = cutByte(line, '\t')
	}
	r := &p.record
	var ok bool
	if r.Time, ok = p.clock.utc(field[colDate], field[colTime]); !ok {
		r.Time, ok = epoch(field[colTimestamp])
	}
	switch {
	case !ok || field[colPath] == "":
		return malformed
	case n < p.columns.required:
		return truncated
	}
	target := field[colPath]
	if query := optional(field[colQuery]); query != "" {
		target += "?" + query
	}
	if why := p.request(field[colMethod], decodeCloudFront(target)); why != nil {
		return why
	}
	host := optional(field[colHost])
	if host == "" {
		host = optional(field[colDistribution])
	}
	r.Scheme = httpScheme(field[colProtocol])
	r.Host, r.ForwardedProto = request.CanonicalHost(r.Scheme, host), r.Scheme != ""
	r.UserAgent = decodeCloudFront(optional(field[colAgent]))
	if status, ok := statusCode(field[colStatus]); ok {
		r.Answer.Status, r.Answer.By = answer(status, !edgeAnswered(field[colResult]) && !edgeAnswered(field[colDetailedResult]))
		r.Answer.Latency = seconds(field[colTimeTaken])
	}
	return nil
}

// edgeAnswered reports whether a result type means that no origin gave the answer.
func edgeAnswered(result string) bool {
	switch result {
	case "Redirect", "LimitExceeded", "CapacityExceeded", "ClientGeoBlocked",
		"OriginDnsError", "OriginConnectError", "OriginCommError":
		return true
	}
	return strings.HasPrefix(result, "InvalidRequest") || strings.HasPrefix(result, "Function") || strings.HasPrefix(result, "Lambda")
}

// decodeCloudFront undoes the log's own layer of percent-encoding, which covers
// only some bytes. An escape of any other byte is the client's.
func decodeCloudFront(s string) string {
	i := strings.IndexByte(s, '%')
	if i < 0 {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for ; i >= 0; i = strings.IndexByte(s, '%') {
		out.WriteString(s[:i])
		b, ok := hexByte(s[i+1:])
		if ok && (b <= ' ' || b >= 0x7f || strings.IndexByte("<>\"#%{}|\\^~[]`'", b) >= 0) {
			out.WriteByte(b)
			s = s[i+3:]
		} else {
			out.WriteByte('%')
			s = s[i+1:]
		}
	}
	out.WriteString(s)
	return out.String()
}
