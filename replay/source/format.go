package source

import (
	"bufio"
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/scrub/scrub/replay/request"
)

// format is a kind of log. It has either parseLine, or sniff and readAll.
type format struct {
	name    string
	aliases []string

	// parseLine fills p.record from a line, or returns why there is none. It
	// returns malformed only for a line that is not in this format.
	parseLine func(p *parser, line string) *request.Reason

	// sniff reports whether a file that starts with head is in this format.
	sniff func(head []byte) bool
	// readAll reads a whole file. An error means that the rest of it is lost.
	readAll func(ctx context.Context, r *bufio.Reader, out *entries) error
}

var formats = []*format{
	{name: "alb", parseLine: (*parser).alb},
	{name: "elb", parseLine: (*parser).elb},
	{name: "cloudfront", parseLine: (*parser).cloudFront},
	{name: "envoy", aliases: []string{"istio"}, parseLine: (*parser).envoy},
	{name: "caddy", parseLine: (*parser).caddy},
	{name: "combined", aliases: []string{"common", "nginx", "apache"}, parseLine: (*parser).combined},
	{name: "har", sniff: sniffHAR, readAll: readHAR},
	{name: "gor", aliases: []string{"goreplay"}, sniff: sniffGor, readAll: readGor},
	{name: "grpc", aliases: []string{"binlog", "grpc-binlog"}, sniff: sniffBinaryLog, readAll: readBinaryLog},
}

// What a parser returns.
var (
	malformed  = &request.Malformed
	notRequest = &request.NotRequest
	truncated  = &request.Truncated
	tooLarge   = &request.TooLarge
	// headerLine is part of the file's structure, and is not counted.
	headerLine = new(request.Reason)
)

// Formats returns the names that [Config.Format] takes.
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

func formatNamed(name string) *format {
	name = strings.ToLower(name)
	for _, f := range formats {
		if f.name == name || slices.Contains(f.aliases, name) {
			return f
		}
	}
	return nil
}

// detectFormat returns the format of a file that starts with head, or nil. For
// a file of lines, it is that of the first line that any format accepts.
func detectFormat(head []byte, isWholeFile bool) *format {
	for _, f := range formats {
		if f.sniff != nil && f.sniff(head) {
			return f
		}
	}
	p := parser{columns: defaultColumns, mayEscape: true}
	for line := range bytes.Lines(head) {
		// A file with bare carriage returns is one endless line, and gets its own message.
		if !isWholeFile && !bytes.ContainsAny(line, "\r\n") {
			break
		}
		if f, _ := p.parseAny(trimLine(string(bytes.TrimSuffix(line, []byte("\n"))))); f != nil {
			return f
		}
	}
	return nil
}

// parser holds the record being parsed, and what carries over between lines.
// Only the record may point into a line.
type parser struct {
	record  request.Record
	clock   clock
	columns *columns
	// mayEscape is false if the input is known to hold no backslash.
	mayEscape bool
	vhost     struct{ field, scheme, host string }
	site      site            // the last
	sites     map[string]site // by prefix
}

func (p *parser) parse(f *format, line string) *request.Reason {
	p.record = request.Record{}
	return f.parseLine(p, line)
}

// parseAny parses a line in the first format that accepts it.
func (p *parser) parseAny(line string) (*format, *request.Reason) {
	for _, f := range formats {
		if f.parseLine == nil || line == "" {
			continue
		}
		if why := p.parse(f, line); why != malformed {
			return f, why
		}
	}
	return nil, malformed
}

// entries is where a format that is not made of lines puts what it reads.
type entries struct {
	sink      request.Sink
	at        request.Origin // kept by the reader at the entry being read
	describer *describer
}

// emit passes on r, or skips it if there is a reason to.
func (e *entries) emit(r *request.Record, why *request.Reason) {
	if why != nil {
		e.sink.Skip(*why, r.Origin)
	} else {
		e.sink.Add(r)
	}
}
