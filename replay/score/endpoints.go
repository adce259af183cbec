package score

import (
	"slices"
	"strings"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/request"
)

// maxEndpoints bounds a report. The rarest requests go to one last endpoint.
const maxEndpoints = 2000

// Endpoints sorts the requests of a table into endpoints.
type Endpoints struct {
	// All is in order of each endpoint's most frequent request.
	All []*Endpoint
	// Rows counts the table's rows by protocol.
	Rows [2]int64
	// Services names those that captured the requests, in the same order as All.
	Services []string

	byName  map[string]*Endpoint
	byGroup []*route
}

// route is requests that are sure to share an endpoint.
type route struct {
	method   string
	name     string   // if it was recorded
	segments []string // if not
	endpoint *Endpoint
}

// NewEndpoints finds the endpoints of a table and learns the noise in their
// recorded answers. Each ignores what the patterns pick.
func NewEndpoints(table *collapse.Table, ignore []diff.Pattern) *Endpoints {
	e := &Endpoints{byName: map[string]*Endpoint{}, byGroup: make([]*route, table.Distinct())}
	var paths pathTree
	named := map[[2]string]*route{}
	var instructive []int
	for i := range table.Len() {
		g := table.Group(i)
		e.Rows[g.Request.Protocol]++
		if e.byGroup[g.Index] != nil {
			continue
		}
		if s := g.Request.Service; s != "" && !slices.Contains(e.Services, s) {
			e.Services = append(e.Services, s)
		}
		if r := &g.Request; r.Protocol == request.HTTP && r.Route == "" {
			e.byGroup[g.Index] = paths.add(r.Method, r.Path(), g.Count)
		} else {
			key := [2]string{r.Method, r.Route}
			if named[key] == nil {
				named[key] = &route{name: recordedName(r)}
			}
			e.byGroup[g.Index] = named[key]
		}
		if len(g.Answers) > 1 || len(g.Answers) == 1 && len(g.Answers[0].Redacted) > 0 {
			instructive = append(instructive, i)
		}
	}
	paths.root.fold()
	for _, r := range e.byGroup {
		if r.endpoint == nil {
			if r.name == "" {
				r.name = r.method + " " + mask.URL(paths.root.template(r.segments))
			}
			r.endpoint = e.named(r.name, ignore)
		}
	}
	for _, i := range instructive {
		g := table.Group(i)
		e.Of(&g).learnRecorded(&g)
	}
	return e
}

// Of returns the endpoint of one of the table's rows.
func (e *Endpoints) Of(g *collapse.Group) *Endpoint { return e.byGroup[g.Index].endpoint }

func (e *Endpoints) named(name string, ignore []diff.Pattern) *Endpoint {
	if e.byName[name] == nil && len(e.All) >= maxEndpoints {
		name = "(other)"
	}
	endpoint := e.byName[name]
	if endpoint == nil {
		endpoint = &Endpoint{Name: name, Index: len(e.All)}
		for _, p := range ignore {
			endpoint.Noise.Ignore(p, diff.ByUser)
		}
		e.byName[name], e.All = endpoint, append(e.All, endpoint)
	}
	return endpoint
}

func recordedName(r *request.Record) string {
	if r.Protocol == request.GRPC {
		return r.Method
	}
	if _, path, hasVerb := strings.Cut(r.Route, " "); hasVerb {
		return r.Method + " " + strings.TrimSpace(path)
	}
	return r.Method + " " + r.Route
}
