// Package eventsql runs SQL on published events. A [Row] shows the engine one event, whether a collector
// has just taken it or it comes from the archive, and [Query] answers a query from the archive with no server.
package eventsql

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// A Row is one event in the layout that [Bind] describes. One goroutine uses it at a time, and may reuse it.
type Row struct {
	columns
	data bind.Document
	// Frame is the engine's handle on the row.
	Frame engine.Frame
}

// columns are read in place. They come first in a Row, so that their offsets hold for it.
type columns struct {
	ID, Key, Service, Host string
	Time                   time.Time
}

// NewRow returns a row that is ready for Set.
func NewRow() *Row {
	r := &Row{}
	r.Frame.Event = raw.To(r)
	return r
}

// Set makes the row show an event, without copying it or looking into its data.
func (r *Row) Set(v *envelope.View) {
	r.ID, r.Key, r.Service, r.Host = raw.String(v.ID), raw.String(v.Key), raw.String(v.Service), raw.String(v.Host)
	r.Time = v.Time
	r.data.Reset(v.Data)
}

var binder = bind.New(schema.Secrets{})

// Bind says where an input of the stream events is in a Row. Events have no labels and no request id.
func Bind(in *scrubv1.Input) (engine.Input, error) {
	path := in.GetPath()
	if strings.EqualFold(path[0], "data") {
		read := binder.JSONPath(path[1:])
		return engine.Loaded(func(_ context.Context, row raw.Ptr) engine.Value { return read(&raw.At[Row](row, 0).data) }), nil
	}
	return binder.Input(reflect.TypeFor[columns](), []string{strings.TrimPrefix(path[0], "_")}), nil
}
