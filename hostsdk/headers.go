package hostsdk

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/scrub/scrub/internal/engine"
)

// openHeaders reads all of an event's headers, or the one that path names. spell gives a name as the map has it.
func openHeaders[T any](h *Host, path []string, spell func(string) string, of func(context.Context, *T) map[string][]string) reader[T] {
	if len(path) == 0 {
		return func(ctx context.Context, event *T) engine.Value { return h.headers(of(ctx, event)) }
	}
	key := spell(path[0])
	return openHeader(h, path[0], func(ctx context.Context, event *T) []string { return of(ctx, event)[key] })
}

// openHeader reads one header, given the way to its values.
func openHeader[T any](h *Host, name string, values func(context.Context, *T) []string) reader[T] {
	if name = strings.ToLower(name); h.secrets.Has(name) {
		return func(context.Context, *T) engine.Value { return engine.Value{} }
	}
	return func(ctx context.Context, event *T) engine.Value { return h.header(name, values(ctx, event)) }
}

// header returns the value of one HTTP header or gRPC metadata key, whose name is in lower case and not secret.
// Repeats are joined by commas, and binary values are in base64, as on the wire.
func (h *Host) header(name string, values []string) engine.Value {
	switch {
	case len(values) == 0:
		return engine.Value{}
	case len(values) == 1 && !strings.HasSuffix(name, "-bin"):
		return engine.String(h.secrets.RedactURL(values[0]))
	}
	parts := make([]string, 0, 2)
	for _, v := range values {
		if strings.HasSuffix(name, "-bin") {
			parts = append(parts, base64.StdEncoding.EncodeToString([]byte(v)))
		} else {
			parts = append(parts, h.secrets.RedactURL(v))
		}
	}
	return engine.String(strings.Join(parts, ", "))
}

// headers returns all the headers as a map.
func (h *Host) headers(all map[string][]string) engine.Value {
	entries := make([]engine.Entry, 0, len(all))
	for name, values := range all {
		if name = strings.ToLower(name); h.secrets.Has(name) {
			values = nil
		}
		entries = append(entries, engine.Entry{Key: name, Value: h.header(name, values)})
	}
	return engine.Map(entries)
}
