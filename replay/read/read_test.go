package read_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"testing"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/read"
	"github.com/scrub/scrub/replay/request"
)

// script is a source that deals a GET, a POST and a bad entry to the sinks in
// turn, many times over, and then fails if it has an error.
type script struct {
	name string
	err  error
}

func (s script) Read(_ context.Context, sinks []request.Sink, _ *request.Progress) error {
	for i := range 3000 {
		sink, at := sinks[i%len(sinks)], request.Origin{File: s.name, Line: int64(i + 1)}
		if method := []string{"GET", "POST", ""}[i%3]; method != "" {
			sink.Add(&request.Record{Method: method, Target: "/" + s.name, Origin: at})
		} else {
			sink.Skip(request.Malformed, at)
		}
	}
	sinks[0].Damaged(request.Origin{File: s.name}, errors.New("cut short"))
	return s.err
}

func TestEveryRecordIsAccountedFor(t *testing.T) {
	failure := errors.New("the disk is gone")
	for _, workers := range []int{1, 4} {
		config := read.Config{Workers: workers, Collapse: collapse.Config{Limit: 1}, Progress: new(request.Progress)}
		result, err := read.Run(t.Context(), config, script{name: "a"}, script{"b", failure}, script{name: "never read"})
		if !errors.Is(err, failure) {
			t.Fatalf("got the error %v", err)
		}
		tally, want := &result.Tally, map[string]int64{"write": 2000, "malformed": 2000, "over_limit": 1000}
		if !maps.Equal(tally.SkippedByName(), want) || tally.Used != 1000 || len(tally.Damaged) != 2 || config.Progress.Records.Load() != 6000 {
			t.Errorf("%d workers: the tally is %+v, with %d records in progress", workers, tally, config.Progress.Records.Load())
		}
		if first := tally.Skipped[0].First.String(); first != "a:3" {
			t.Errorf("%d workers: the first malformed entry is %s, want a:3", workers, first)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for _, config := range []collapse.Config{{Sample: 1.5}, {Sample: math.NaN()}, {Limit: -1}} {
		if _, err := read.Run(t.Context(), read.Config{Collapse: config}); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}
