package source_test

import (
	"strings"
	"testing"

	"github.com/scrub/scrub/replay/request"
)

// fuzzFormat reads any input as one format, or as detected if format is empty.
// Each record must be one that can be sent, and each line must be accounted for.
func fuzzFormat(f *testing.F, format string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
		f.Add(seed[:len(seed)*2/3])
	}
	f.Fuzz(func(t *testing.T, text string) {
		config := stdin(text)
		config.Format = format
		o, err := tryRead(t, config, 2)
		if err != nil {
			return
		}
		for _, r := range o.records {
			validTarget := r.Protocol == request.GRPC || r.Target == "*" || strings.HasPrefix(r.Target, "/")
			if r.Method == "" || !validTarget || r.Origin.Line < 1 || r.Answer.Latency < 0 {
				t.Errorf("bad record %+v", r)
			}
		}
		isPlainLines := format != "" && !strings.Contains("har gor grpc", format) &&
			!strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < '\t' || r == '#' })
		if !isPlainLines {
			return
		}
		var lines int64
		for line := range strings.Lines(text) {
			if strings.Trim(line, " \t\r\n") != "" {
				lines++
			}
		}
		if strings.TrimSpace(text) != "" && o.tally.Read() != lines {
			t.Errorf("%d lines, but %d were accounted for", lines, o.tally.Read())
		}
	})
}

func FuzzCombined(f *testing.F) {
	fuzzFormat(f, "combined", textSamples["combined"], getLine(`/\x22\"`))
}
func FuzzELB(f *testing.F)        { fuzzFormat(f, "elb", textSamples["elb"]) }
func FuzzALB(f *testing.F)        { fuzzFormat(f, "alb", textSamples["alb"]) }
func FuzzCloudFront(f *testing.F) { fuzzFormat(f, "cloudfront", textSamples["cloudfront"]) }
func FuzzEnvoy(f *testing.F)      { fuzzFormat(f, "envoy", textSamples["envoy"]) }
func FuzzCaddy(f *testing.F)      { fuzzFormat(f, "caddy", textSamples["caddy"]) }
func FuzzHAR(f *testing.F)        { fuzzFormat(f, "har", harText) }
func FuzzGor(f *testing.F)        { fuzzFormat(f, "gor", gorText) }
func FuzzBinaryLog(f *testing.F) {
	fuzzFormat(f, "grpc", frame(true, interleaved()), frame(false, interleaved()))
}

func FuzzDetect(f *testing.F) {
	seeds := []string{frame(true, interleaved()), gzipped(getLine("/"))}
	for _, text := range textSamples {
		seeds = append(seeds, text)
	}
	fuzzFormat(f, "", seeds...)
}
