package timeline

import (
	"maps"
	"slices"
	"testing"

	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestAnEmptyRouteIsNotShown(t *testing.T) {
	for route, want := range map[string][]string{"": nil, "GET /items/{id}": {"route"}} {
		e := newEvent(&host{}, &scrubv1.TraceEvent{Stream: "http.client", Columns: map[string]*scrubv1.Value{
			"path": engine.String("/items/7").Proto(), "route": engine.String(route).Proto(),
		}})
		if got := slices.Sorted(maps.Keys(e.shown.GetFields())); !slices.Equal(got, want) {
			t.Errorf("with the route %q the fields are %v", route, got)
		}
	}
}
