package replay

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/scrub/scrub/integration/testenv"
)

// BenchmarkHTTP sends distinct URLs to nginx. hey and wrk can only repeat one.
func BenchmarkHTTP(b *testing.B) {
	vegeta, hey, wrk := testenv.Program(b, "vegeta"), testenv.Program(b, "hey"), testenv.Program(b, "wrk")
	scrub := scrubBinary(b)
	url, served := startNginx(b)
	for _, requests := range []int{5_000, 300_000} {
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
				ours.measureScrub(b, served, scrub, requests, logFile, "--target", url)
				vegetas.measure(b, served, vegeta, "-cpus", "1", "attack", "-lazy", "-targets", targetsFile, "-header", "User-Agent: "+agent,
					"-rate", "0", "-workers", inFlight, "-max-workers", inFlight, "-output", os.DevNull)
				heys.measure(b, served, hey, "-cpus", "1", "-n", strconv.Itoa(requests), "-c", inFlight, url+"/items/1")
				wrks.measure(b, served, wrk, "-t", "1", "-c", inFlight, "-d", "1s", url+"/items/1")
			}
			ours.report(b, "scrub")
			vegetas.report(b, "vegeta")
			heys.report(b, "hey")
			wrks.report(b, "wrk")
			b.ReportMetric(float64(vegetas.wall)/float64(ours.wall), "x-vegeta")
		})
	}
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
