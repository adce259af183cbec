package hostsdk_test

import (
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/scrub/scrub/hostsdk"
)

type cache struct {
	sync.Mutex
	Items map[string]int
}

// slog formats a logger's attributes at once, so a program may go on to change them, on any goroutine.
func TestALoggersAttributesAreNotReadLater(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	counts := map[string]int{"n": 1}
	early := slog.New(host.SlogHandler(nil)).With("early", counts, "who", account{Name: "ann"}, "err", io.EOF)
	whole := run(t, host, fleet, "log", `SELECT attrs.early, attrs.who.name, attrs.err, attrs.g.late.n, attrs.accounts.name, attrs.cache FROM log`)
	inside := run(t, host, fleet, "log", `SELECT attrs.early.n FROM log`)
	late := early.With(slog.Group("g", "late", counts), "accounts", []account{{Name: "bo"}})
	counts["n"] = 2
	late.Info("hello", "cache", &cache{Items: counts})

	expect(t, whole.Finish().Text, "(not kept) | ann | EOF | 1 | [bo] | (has a lock)")
	if counters := inside.Finish().Counters; counters.GetFailed() != 1 || !strings.Contains(counters.GetFailure(), "not kept") {
		t.Errorf("reading inside a value that was not kept gave %v", counters)
	}
}

func TestURLsAreMaskedUnderAnyLogKey(t *testing.T) {
	t.Parallel()
	host, fleet := start(t, hostsdk.Config{})
	logger := slog.New(host.SlogHandler(nil))
	q := run(t, host, fleet, "log", `SELECT attrs FROM log`)
	logger.Debug("request", "query", "x=1&token=hunter2", "path", "/a?token=hunter2&b=2", "broker", "amqp://me:hunter2@mq/")
	expect(t, q.Finish().Text, "{broker:amqp://REDACTED@mq/ path:/a?token=REDACTED&b=2 query:x=1&token=REDACTED}")
}
