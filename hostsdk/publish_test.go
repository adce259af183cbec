package hostsdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/scrub/scrub/hostsdk"
)

type explosive struct{}

func (explosive) MarshalText() ([]byte, error) { panic("hunter2") }

func TestPublishNeverWaitsAndSaysWhatIsUnsent(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	const limit = 64 << 10
	host, err := hostsdk.Start(hostsdk.Config{Service: "s", Addr: silent.Addr().String(), MaxBytes: limit, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		key  string
		data any
		want string
	}{
		{"a b", 1, "bad key"},
		{"capture.q.grpc", 1, "reserved"},
		{"k", json.RawMessage(`{"a":`), "ends too soon"},
		{"k", func() {}, "JSON has nothing like"},
		{"k", explosive{}, "panicked"},
		{"k", strings.Repeat("x", limit), "too large"},
	} {
		if err := host.Publish(t.Context(), c.key, c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
	if err := host.Flush(t.Context()); err != nil {
		t.Errorf("with nothing queued, Flush gave %v", err)
	}
	for i := 0; err == nil && i < limit; i++ {
		err = host.Publish(t.Context(), "k", i)
	}
	if used := host.Status().Bytes; !errors.Is(err, hostsdk.ErrFull) || used < limit/4 || used > limit/2 {
		t.Errorf("with %d bytes queued, Publish gave %v", used, err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := host.Flush(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Flush gave %v", err)
	}
	if err := host.Close(); err == nil || !strings.Contains(err.Error(), "no collector had acknowledged") {
		t.Errorf("Close gave %v", err)
	}
	if err := host.Publish(t.Context(), "k", 1); err == nil || errors.Is(err, hostsdk.ErrFull) {
		t.Errorf("after Close, Publish gave %v", err)
	}
	var none *hostsdk.Host
	if err := errors.Join(none.Publish(t.Context(), "k", 1), none.Flush(t.Context())); err != nil {
		t.Errorf("a nil host gave %v", err)
	}
}
