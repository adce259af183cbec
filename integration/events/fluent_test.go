package events

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/scrub/scrub/collector/ingest"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
)

const pythonSender = `
import sys
from fluent import sender
for precise in (False, True):
    log = sender.FluentSender('shop', host='127.0.0.1', port=int(sys.argv[1]), timeout=60, nanosecond_precision=precise)
    for i in range(500):
        when = 1795689000.25 if precise else 1795689000
        assert log.emit_with_time('order', when, {'i': i, 'big': 2**64 - 1, 'text': 'Gr\u00fc\u00dfe <b>', 'list': [1.5, None, True]})
    log.close()
`

// fluentPython returns a Python that has the fluent-logger package.
func fluentPython(t *testing.T) string {
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import fluent.sender").Run() == nil {
			return python
		}
	}
	if os.Getenv("SCRUB_TEST_REQUIRE_SERVERS") == "1" {
		t.Fatal("no Python has the fluent-logger package")
	}
	t.Skip("no Python has the fluent-logger package")
	return ""
}

func serveFluent(t testing.TB, in *ingest.Server) *net.TCPAddr {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	background(t, func(ctx context.Context) error { return in.ServeFluent(ctx, l) })
	return l.Addr().(*net.TCPAddr)
}

func TestPythonsFluentLoggerReachesTheArchive(t *testing.T) {
	python := fluentPython(t)
	s, a := openSpool(t, t.TempDir()), archive.New(t.TempDir())
	u, in := upload(t, s, a, 0), ingest.New(s, quiet)
	if out, err := exec.Command(python, "-c", pythonSender, fmt.Sprint(serveFluent(t, in).Port)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testenv.Eventually(t, "all events are in", func() error {
		if st := in.Stats(); st.Accepted < 1000 {
			return fmt.Errorf("%+v", st)
		}
		return nil
	})
	check(t, u.Flush(t.Context()))

	got := map[string]int{}
	for _, e := range readArchive(t, a) {
		got[fmt.Sprintf("%s %s %s", e.Key, e.Time.Format(time.RFC3339Nano), e.Data)]++
	}
	for i := range 500 {
		for _, when := range []string{"2026-11-26T10:30:00Z", "2026-11-26T10:30:00.25Z"} {
			want := fmt.Sprintf(`shop.order %s {"i":%d,"big":18446744073709551615,"text":"Grüße <b>","list":[1.5,null,true]}`, when, i)
			if got[want] != 1 {
				t.Fatalf("%s came out %d times", want, got[want])
			}
		}
	}
}
