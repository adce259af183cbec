package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// One line logs "took" as a time.Duration, and another as milliseconds.
func TestDurationsAndNumbersDoNotAddUp(t *testing.T) {
	host := schema.Host{Info: &scrubv1.HostInfo{}, Streams: map[string]*scrubv1.StreamSchema{"e": bind.Describe[struct{ Took any }]("e")}}
	second, millis := engine.Duration(time.Second), engine.Float(1000)
	for _, call := range []string{"sum(took)", "avg(took)", "stddev(took)", "percentile(took, 50)"} {
		plan, err := sql.Compile("SELECT "+call+" FROM e", []schema.Host{host}, sql.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		for _, batches := range [][][]engine.Value{{{second, millis}}, {{millis, second}}, {{second}, {engine.Int(1000)}}} {
			for _, rate := range []float64{1, 0.5} {
				if answer := finishRows(t, plan, rate, batches); answer.Failed != 1 || !strings.Contains(answer.Failure, "durations and numbers") {
					t.Errorf("%s of %v at a rate of %v gave %+v", call, batches, rate, answer)
				}
			}
		}
	}
}

func finishRows(t *testing.T, plan *scrubv1.Plan, rate float64, batches [][]engine.Value) engine.Answer {
	t.Helper()
	program, err := engine.NewProgram(plan, engine.RowInputs(1))
	if err != nil {
		t.Fatal(err)
	}
	table, err := engine.NewTable(plan, engine.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		buffer := program.NewBuffer(engine.Stratum{Rate: rate}, nil)
		for _, v := range batch {
			frame := &engine.Frame{Row: []engine.Value{v}}
			program.Stage(frame.Event, frame)
			buffer.Add(frame.Event, frame)
		}
		if err := table.Merge(buffer.Encode()[0].Data); err != nil {
			t.Fatal(err)
		}
	}
	return table.Finish(time.Unix(0, 0), time.Unix(1, 0))
}
