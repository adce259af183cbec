package hostsdk_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"strings"
	"testing"
	"testing/slogtest"
	"time"

	"github.com/scrub/scrub/hostsdk"
)

func TestSlogHandlerKeepsSlogsRules(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	var out bytes.Buffer
	check := func(t *testing.T) {
		slogtest.Run(t, func(*testing.T) slog.Handler {
			out.Reset()
			return host.SlogHandler(slog.NewJSONHandler(&out, nil))
		}, func(t *testing.T) (line map[string]any) {
			if err := json.Unmarshal(out.Bytes(), &line); err != nil {
				t.Fatal(err)
			}
			return line
		})
	}
	t.Run("idle", check)
	run(t, host, fleet, "log", "SELECT * FROM log")
	t.Run("queried", check)
}

type valuer func() slog.Value

func (v valuer) LogValue() slog.Value { return v() }

func TestLogsAreQueryable(t *testing.T) {
	host, fleet := start(t, hostsdk.Config{})
	var next logs
	logger := slog.New(host.SlogHandler(slog.NewTextHandler(&next, nil)))
	const from = " FROM log WHERE message <> 'nested'"
	whole := run(t, host, fleet, "log", "SELECT level, severity, message, attrs::text"+from)
	parts := run(t, host, fleet, "log", "SELECT _request_id, attrs.g.n + 1, attrs.user.name, attrs.bid.exchange, attrs['a.b']"+from)

	user := valuer(func() slog.Value {
		logger.Debug("nested")
		return slog.GroupValue(slog.String("name", "ann"), slog.String("Password", "hidden"))
	})
	logger.With("n", 1, "n", 2).WithGroup("g").With("d", time.Second).WithGroup("").DebugContext(hostsdk.WithRequestID(ctx, "r"), "one", "n", 3)
	logger.WithGroup("empty").Log(ctx, slog.LevelDebug-1, "two")
	logger.Debug("three", "user", user, "err", errors.New("no"), slog.Group("", "a.b", true), "bid", &Bid{Exchange: "adx", Email: "hidden"})
	logger.Debug("four", "api_key", "hidden", "url", "/x?token=hidden&a=1", slog.Group("cookie", "a", "hidden"), "m", map[string]string{"secret": "hidden"})
	logger.With(slog.Group("g", "m", 1)).Warn("five", slog.Group("g", "n", 1))

	answer := whole.Finish().Text
	if strings.Contains(strings.Join(answer, ""), "hidden") {
		t.Errorf("a secret left the host: %q", answer)
	}
	expect(t, answer,
		`DEBUG | -4 | one | {"g":{"d":"1s","n":3},"n":2}`,
		`DEBUG-1 | -5 | two | {}`,
		`DEBUG | -4 | three | {"a.b":true,"bid":{"email":null,"exchange":"adx","price":0,"slot":0},"err":"no","user":{"Password":null,"name":"ann"}}`,
		`DEBUG | -4 | four | {"api_key":null,"cookie":null,"m":{"secret":null},"url":"/x?token=REDACTED&a=1"}`,
		`WARN | 4 | five | {"g":{"m":1,"n":1}}`)
	expect(t, parts.Finish().Text, "r | 4 | NULL | NULL | NULL", "NULL | NULL | NULL | NULL | NULL", "NULL | NULL | ann | adx | true", "NULL | NULL | NULL | NULL | NULL", "NULL | 2 | NULL | NULL | NULL")
	if got := next.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "msg=five") {
		t.Errorf("the next handler got %q", got)
	}
	if _, err := fleet.Compile("log", "SELECT attrs.user.password FROM log"); err == nil {
		t.Error("a query named a secret")
	}
}

func TestAnIdleSlogHandlerAddsNothing(t *testing.T) {
	host, _ := start(t, hostsdk.Config{})
	plain := slog.NewTextHandler(bytes.NewBuffer(nil), nil)
	logger := slog.New(host.SlogHandler(plain)).With("a", 1)
	if logger.Enabled(ctx, slog.LevelDebug) {
		t.Error("a level that nobody wants is enabled")
	}
	if n := testing.AllocsPerRun(100, func() { logger.LogAttrs(ctx, slog.LevelDebug, "m", slog.Int("n", 1000)) }); n != 0 {
		t.Errorf("a disabled line allocates %v times", n)
	}
	handler, record := host.SlogHandler(nil), slog.NewRecord(time.Now(), slog.LevelInfo+1, "m", 0)
	if n := testing.AllocsPerRun(100, func() { _ = handler.Handle(ctx, record) }); n != 0 {
		t.Errorf("passing a line on allocates %v times", n)
	}
	if (*hostsdk.Host)(nil).SlogHandler(plain) != slog.Handler(plain) {
		t.Error("a nil host wraps the handler")
	}
}

// The SDK's own lines then come back to it, and slog's first handler would write to itself through log.
func TestASlogHandlerCanBeTheDefault(t *testing.T) {
	var out logs
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() { slog.SetDefault(logger); log.SetOutput(writer); log.SetFlags(flags) })
	log.SetOutput(&out)
	host, fleet := start(t, hostsdk.Config{})
	slog.SetDefault(slog.New(host.SlogHandler(slog.Default().Handler())))
	q := run(t, host, fleet, "log", "SELECT message FROM log")

	slog.Info("by slog")
	log.Print("by log")
	hostsdk.NewStream[Bid](host, "not a name")
	expect(t, q.Finish().Text, "by slog", "by log", `WARN scrub: a stream cannot be queried stream="not a name" reason="a stream's name must be words of letters, digits and underscores, joined by dots"`)
	if got := out.String(); strings.Count(got, "\n") != 3 {
		t.Errorf("the output is %q", got)
	}
}
