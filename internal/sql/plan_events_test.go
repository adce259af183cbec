package sql_test

import (
	"testing"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestAQueryOfEventsSkipsItsOwnKey(t *testing.T) {
	collectors := []schema.Host{{Streams: map[string]*scrubv1.StreamSchema{schema.EventsStream: schema.Events()}}}
	for _, where := range []string{"", "WHERE data.ok", "WHERE data.ok AND key <> 'x'", "WHERE data.ok OR key = 'own'"} {
		plan, err := sql.Compile("SELECT count(*) FROM events e "+where+" INTO 'own'", collectors, sql.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		for key, want := range map[string]bool{"own": false, "other": true} {
			known := func(i int) (engine.Value, bool) { return engine.String(key), plan.GetInputs()[i].GetPath()[0] == "key" }
			if engine.MayPass(plan.GetFilter(), known) != want {
				t.Errorf("%q: whether %s may pass should be %t", where, key, want)
			}
		}
	}
}
