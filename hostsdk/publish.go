package hostsdk

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/publish"
)

// ErrFull is what Publish returns when its queue is full, because collectors are slow or away. The event
// was not queued. It can be published again later, as after Flush.
var ErrFull = publish.ErrFull

// Publish sends an event to the archive, to tails and to queries of the stream "events". Unlike Log, it
// does so whether or not a query is running. A key is words joined by dots, such as "order.paid".
//
// data becomes JSON by the rules of NewStream, with its secrets null. It may also be a map, a slice, a
// scalar or a json.RawMessage, and may be reused after the call.
//
// Publish never waits. The event is queued, within Config.MaxBytes, and sent until a collector
// acknowledges it, even if ctx has ended. Flush and Close wait for that.
func (h *Host) Publish(_ context.Context, key string, data any) error {
	if h == nil {
		return nil
	}
	if err := event.CheckPublishKey(key); err != nil {
		return err
	}
	encoded, err := h.encodeEvent(data)
	if err != nil {
		return fmt.Errorf("encoding an event for %s: %w", key, err)
	}
	return h.agent.Publish(key, encoded)
}

func (h *Host) encodeEvent(data any) (encoded []byte, err error) {
	defer func() {
		if recover() != nil { // Its value may hold a secret.
			err = errors.New("reading it panicked, perhaps in an Error, MarshalText or MarshalJSON method")
		}
	}()
	switch reflect.ValueOf(data).Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return nil, fmt.Errorf("JSON has nothing like a %T", data)
	}
	return h.binder.AppendJSON(make([]byte, 0, 256), data)
}

// Flush returns nil once a collector has synced to disk every event that was published before the call.
// If ctx ends first, the events stay queued, and the error says what is holding them up.
func (h *Host) Flush(ctx context.Context) error {
	if h == nil {
		return nil
	}
	return h.agent.Flush(ctx)
}
