package replay

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/capturetest"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// BenchmarkHTTP sends distinct URLs to nginx. hey and wrk can only repeat one.
func BenchmarkHTTP(b *testing.B) {
	vegeta, hey, wrk := testenv.Program(b, "vegeta"), testenv.Program(b, "hey"), testenv.Program(b, "wrk")
	scrub := scrubBinary(b)
	url, served := startNginx(b)
	const tenfold = 3_000_000 // is sent once, and by scrub alone
	for _, requests := range []int{5_000, 300_000, tenfold} {
		b.Run(strconv.Itoa(requests), func(b *testing.B) {
			const agent = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"
			var log, targets []byte
			for i := range requests {
				target := fmt.Sprintf("/%s/%d?page=%d&lang=en", []string{"items", "users", "orders"}[i%3], i*7919, i%10)
				log = fmt.Appendf(log, "192.0.2.1 - - [26/Nov/2026:10:30:00 +0000] \"GET %s HTTP/1.1\" 200 60 \"-\" %q\n", target, agent)
				targets = fmt.Appendf(targets, "GET %s%s\n", url, target)
			}
			logFile, targetsFile := save(b, "access.log", log), save(b, "targets.txt", targets)
			var ours, vegetas, heys, wrks cost
			for b.Loop() {
				if requests < tenfold || ours.wall == 0 {
					ours.measureScrub(b, served, scrub, requests, logFile, "--target", url)
				}
				if requests == tenfold {
					continue
				}
				vegetas.measure(b, served, vegeta, "-cpus", "1", "attack", "-lazy", "-targets", targetsFile, "-header", "User-Agent: "+agent,
					"-rate", "0", "-workers", inFlight, "-max-workers", inFlight, "-output", os.DevNull)
				heys.measure(b, served, hey, "-cpus", "1", "-n", strconv.Itoa(requests), "-c", inFlight, url+"/items/1")
				wrks.measure(b, served, wrk, "-t", "1", "-c", inFlight, "-d", "1s", url+"/items/1")
			}
			if ours.reportScrub(b); requests == tenfold {
				return
			}
			vegetas.report(b, "vegeta")
			heys.report(b, "hey")
			wrks.report(b, "wrk")
			b.ReportMetric(float64(vegetas.wall)/float64(ours.wall), "x-vegeta")
		})
	}
}

// BenchmarkLargeHTTP replays a capture of JSON answers of 130 KB. Each has a fresh id
// in every tenth of its 1,000 parts. Scrub reads the recorded answers from a gzipped
// archive and compares each by value, while vegeta throws its answers away.
func BenchmarkLargeHTTP(b *testing.B) {
	const requests = 1_000
	vegeta, scrub := testenv.Program(b, "vegeta"), scrubBinary(b)
	var served atomic.Int64
	var parts [1_000]string
	for i := range parts {
		parts[i] = partJSON(i)
	}
	answer := func() []byte {
		body, n := append(make([]byte, 0, 150_000), `{"parts":[`...), served.Add(1)
		for i, part := range parts {
			if i%10 == 0 {
				part = `{"trace_id":"` + freshID(n+int64(i)) + `",` + part[1:]
			}
			body = append(append(body, part...), ',')
		}
		return append(body[:len(body)-1], "]}"...)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer()) }))
	defer server.Close()
	var targets []byte
	archive := saveCalls(b, requests, func(i int) *scrubv1.CapturedCall {
		targets = fmt.Appendf(targets, "GET %s/items/%d\n", server.URL, i)
		return capturetest.HTTP(http.MethodGet, "/items/"+strconv.Itoa(i), http.StatusOK, string(answer()))
	})
	targetsFile := save(b, "targets.txt", targets)
	var ours, theirs cost
	for b.Loop() {
		ours.measureScrub(b, served.Load, scrub, requests, "--archive", archive, "--target", server.URL)
		theirs.measure(b, served.Load, vegeta, "-cpus", "1", "attack", "-lazy", "-targets", targetsFile, "-max-body", "0",
			"-rate", "0", "-workers", inFlight, "-max-workers", inFlight, "-output", os.DevNull)
	}
	ours.reportScrub(b)
	theirs.report(b, "vegeta")
	b.ReportMetric(float64(theirs.wall)/float64(ours.wall), "x-vegeta")
}

// startNginx returns a server's URL, and a function that counts its requests.
func startNginx(b *testing.B) (url string, served func() int64) {
	addr := testenv.FreeAddr(b)
	config := save(b, "nginx.conf", []byte(`
		daemon off; master_process off; pid nginx.pid; error_log stderr;
		events {}
		http {
			access_log off; keepalive_requests 100000000;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server {
				listen `+addr+`;
				location = /status { stub_status; }
				location / { default_type application/json; return 200 '{"id":1,"name":"Espresso cup","price":1299,"in_stock":true}'; }
			}
		}`))
	testenv.Start(b, exec.Command(testenv.Program(b, "nginx"), "-p", b.TempDir(), "-e", "stderr", "-c", config))
	url = "http://" + addr
	return url, func() (requests int64) {
		testenv.Eventually(b, "nginx's status", func() error {
			response, err := http.Get(url + "/status")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			text, err := io.ReadAll(response.Body)
			if err != nil {
				return err
			}
			_, counts, _ := strings.Cut(string(text), "requests\n")
			_, err = fmt.Sscan(counts, new(int64), new(int64), &requests)
			return err
		})
		return requests
	}
}
