package serve

import (
	"net/http"
	"slices"

	"github.com/scrub/scrub/internal/auth"
)

// Mux is an http.ServeMux that puts each route behind the role that package auth gives its pattern.
// Routes are added before the server runs.
type Mux struct {
	gate     *auth.Gate
	routes   http.ServeMux
	patterns []string
}

// Handle adds a route.
func (m *Mux) Handle(pattern string, handler http.Handler) {
	m.routes.Handle(pattern, m.gate.Route(pattern, handler))
	m.patterns = append(m.patterns, pattern)
}

// HandleFunc adds a route.
func (m *Mux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.Handle(pattern, http.HandlerFunc(handler))
}

// Patterns lists the routes.
func (m *Mux) Patterns() []string { return slices.Clone(m.patterns) }
