package outlet

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/event"
)

// Publishing itself is tested against RabbitMQ, under integration/events.

func openSpool(t *testing.T) *spool.Spool {
	s, err := spool.Open(spool.Config{Dir: t.TempDir(), Consumers: []string{Consumer}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestBadSettingsAreRefusedWithoutThePassword(t *testing.T) {
	for _, cfg := range []Config{{URL: "amqp://u:hunter2@h:port"}, {URL: "http://u:hunter2@h"}} {
		if _, err := New(openSpool(t), cfg); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", cfg.URL, err)
		}
	}
}

func TestASilentBrokerKeepsEventsAndDoesNotHoldUpAStop(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	s := openSpool(t)
	line, _ := (&event.Event{Key: "a", Time: time.Now(), Data: []byte("1")}).AppendLine(nil)
	if err := s.Append(t.Context(), line); err != nil {
		t.Fatal(err)
	}
	o, err := New(s, Config{URL: "amqp://" + l.Addr().String(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if conn, err := l.Accept(); err == nil {
			t.Cleanup(func() { conn.Close() })
		}
	}()
	o.Run(ctx)
	if backlog := s.Stats().Backlog[Consumer]; backlog < int64(len(line)) || o.Published() != 0 {
		t.Errorf("the backlog is %d bytes, with %d published", backlog, o.Published())
	}
}
