package events

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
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

func TestPythonsFluentLoggerReachesTheArchive(t *testing.T) {
	t.Parallel()
	python, s := fluentPython(t), newServer(t, "dev", "")
	_, port, _ := net.SplitHostPort(s.fluent)
	tail := s.tail(t, "shop.#")
	if out, err := exec.Command(python, "-c", pythonSender, port).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testenv.Eventually(t, "all events are in", func() error {
		if n := strings.Count(tail.stdout.String(), "\n"); n < 1000 {
			return fmt.Errorf("%d have come", n)
		}
		return nil
	})
	s.stop(t)

	got := map[string]int{}
	for _, e := range s.cat(t) {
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
