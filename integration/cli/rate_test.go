//go:build linux || darwin

package cli_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

// A starved CPU can only slow replays down, so this holds real processes to the rate from above.
// Package shm holds them to it from both sides, on a clock of its own.
func TestThreeReplaysShareOneRate(t *testing.T) {
	const rate, requests = 200, 600
	t.Setenv("SCRUB_SHM_DIR", t.TempDir())
	var served atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	t.Cleanup(target.Close)
	var log strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&log, `192.0.2.1 - - [26/Nov/2026:10:30:00 +0000] "GET /%d HTTP/1.1" 200 0 "-" "-"`+"\n", i)
	}
	scrub := testenv.Scrub(t)
	var replays []*testenv.Process
	for _, addr := range []string{target.URL, target.Listener.Addr().String(), strings.Replace(target.URL, "127.0.0.1", "localhost", 1)} {
		replay := exec.Command(scrub, "replay", "-", "--target", addr, "--rate", fmt.Sprint(rate))
		replay.Stdin = strings.NewReader(log.String())
		replays = append(replays, testenv.Start(t, replay))
	}
	sending := func(want int, note string) {
		var all string
		testenv.Eventually(t, "scrub inspect", func() error {
			out, err := exec.Command(scrub, "inspect", "--format", "csv").CombinedOutput()
			text := string(out)
			all += text
			if strings.Count(text, "sent_total,") != want || strings.Contains(text, "sent_total,0,") || !strings.Contains(all, note) {
				return errors.Join(err, errors.New(text))
			}
			return err
		})
	}
	sending(3, "")

	const inFlight = 3 * 16 // requests whose turns came before the count began
	began, before := time.Now(), served.Load()
	testenv.Eventually(t, "the requests", func() error {
		if served.Load() < before+requests+inFlight {
			return errors.New("too few")
		}
		return nil
	})
	sent, seconds := float64(served.Load()-before), time.Since(began).Seconds()
	if t.Logf("%.1f requests a second", sent/seconds); sent-inFlight > 1.05*rate*seconds {
		t.Errorf("%g requests in %g s", sent, seconds)
	}

	replays[0].Kill()
	sending(2, "Cleaned up after dead processes: 1")
}
