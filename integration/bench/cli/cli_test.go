package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/integration/testenv"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func scrubBinary(b *testing.B) string {
	if path := os.Getenv("SCRUB_BIN"); path != "" {
		return path
	}
	return testenv.Scrub(b)
}

func medianMS(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func BenchmarkStart(b *testing.B) {
	empty := filepath.Join(b.TempDir(), "empty")
	check(b, exec.Command("go", "build", "-o", empty, "./testdata/empty").Run())
	programs := []struct {
		name, prints string
		args         []string
		times        []time.Duration
	}{
		{name: "scrub", prints: "scrub version", args: []string{scrubBinary(b), "--version"}},
		{name: "duckdb", prints: "1", args: []string{testenv.Program(b, "duckdb"), "-c", "select 1"}},
		{name: "floor", args: []string{empty}},
	}
	for b.Loop() {
		for turn := range 20 * len(programs) {
			p := &programs[turn%len(programs)]
			began := time.Now()
			out, err := exec.Command(p.args[0], p.args[1:]...).Output()
			if p.times = append(p.times, time.Since(began)); err != nil || !strings.Contains(string(out), p.prints) {
				b.Fatalf("%s printed %q: %v", p.name, out, err)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, p := range programs {
		b.ReportMetric(medianMS(p.times), p.name+"-ms")
	}
	b.ReportMetric(librariesStart(b, programs[0].args), "libraries-init-ms")
	b.ReportMetric(medianMS(programs[1].times)/medianMS(programs[0].times), "x-duckdb")
}

// librariesStart is how long the packages of other modules take to initialise, which no command can avoid.
func librariesStart(b *testing.B, args []string) float64 {
	var times []time.Duration
	for range 21 {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
		trace, err := cmd.CombinedOutput()
		check(b, err)
		var total time.Duration
		for line := range strings.Lines(string(trace)) {
			var name string
			var at, ms float64
			if n, _ := fmt.Sscanf(line, "init %s @%f ms, %f ms", &name, &at, &ms); n == 3 && !strings.Contains(name, "/scrub/") {
				total += time.Duration(ms * float64(time.Millisecond))
			}
		}
		times = append(times, total)
	}
	return medianMS(times)
}

// A way asks a query from nothing: a new process, or a new connection. It calls seen at each row that
// has the text of the events, and returns at the query's end.
type way func(sql string, seen func()) error

const mark = "tick-tock"

func BenchmarkAnswer(b *testing.B) {
	scrub, addr, web := scrubBinary(b), testenv.FreeAddr(b), testenv.FreeAddr(b)
	testenv.Start(b, exec.Command(scrub, "dev", "--listen", addr, "--http", web, "--data-dir", b.TempDir()))
	tick(b, addr)
	ways := []struct {
		name string
		ask  way
	}{{"command", byCommand(scrub, addr)}, {"grpc", byGRPC(addr)}, {"http", byHTTP(web)}}
	for _, w := range ways {
		b.Run(w.name, func(b *testing.B) {
			check(b, rig.Until(func() error { return w.ask("SELECT text FROM tick LIMIT 1", func() {}) }))
			var firstRow, oneRow, total []time.Duration
			for b.Loop() {
				first, _ := timed(b, w.ask, "SELECT text FROM tick FOR 1s")
				_, whole := timed(b, w.ask, "SELECT text FROM tick LIMIT 1")
				_, grouped := timed(b, w.ask, "SELECT text, count(*) FROM tick GROUP BY 1 FOR 1s")
				firstRow, oneRow, total = append(firstRow, first), append(oneRow, whole), append(total, grouped-time.Second)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMS(firstRow), "first-row-ms")
			b.ReportMetric(medianMS(oneRow), "limit-1-ms")
			b.ReportMetric(medianMS(total), "aggregate-ms-past-FOR")
		})
	}
}

func timed(b *testing.B, ask way, sql string) (firstRow, whole time.Duration) {
	began := time.Now()
	check(b, ask(sql, sync.OnceFunc(func() { firstRow = time.Since(began) })))
	if firstRow == 0 {
		b.Fatalf("%s gave no row", sql)
	}
	return firstRow, time.Since(began)
}

// tick runs a host that logs an event each millisecond.
func tick(b *testing.B, addr string) {
	type event struct{ Text string }
	host, err := hostsdk.Start(hostsdk.Config{Service: "clock", Addr: addr, Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	ticks := hostsdk.NewStream[event](host, "tick")
	var logging sync.WaitGroup
	logging.Go(func() {
		for ; b.Context().Err() == nil; time.Sleep(time.Millisecond) {
			ticks.Log(b.Context(), &event{mark})
		}
	})
	b.Cleanup(func() {
		logging.Wait()
		_ = host.Close()
	})
}

func byCommand(scrub, addr string) way {
	return func(sql string, seen func()) error {
		cmd := exec.Command(scrub, "query", "--addr", addr, sql)
		stdout, err := cmd.StdoutPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			return err
		}
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if strings.Contains(lines.Text(), mark) {
				seen()
			}
		}
		return cmd.Wait() // which fails if the answer is incomplete
	}
}

func byGRPC(addr string) way {
	return func(sql string, seen func()) error {
		client, err := rig.Connect(addr)
		if err != nil {
			return err
		}
		defer client.Close()
		stream, err := client.RunQuery(context.Background(), &scrubv1.RunQueryRequest{Sql: sql})
		if err != nil {
			return err
		}
		return follow(stream.Recv, seen)
	}
}

func byHTTP(addr string) way {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return func(sql string, seen func()) error {
		response, err := client.Post("http://"+addr+"/api/RunQuery", "application/json", strings.NewReader(fmt.Sprintf(`{"sql": %q}`, sql)))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		lines := json.NewDecoder(response.Body)
		return follow(func() (*scrubv1.RunQueryResponse, error) {
			var line struct{ Message json.RawMessage }
			if err := lines.Decode(&line); err != nil || line.Message == nil {
				return nil, errors.Join(err, io.ErrUnexpectedEOF)
			}
			message := &scrubv1.RunQueryResponse{}
			return message, protojson.Unmarshal(line.Message, message)
		}, seen)
	}
}

func follow(next func() (*scrubv1.RunQueryResponse, error), seen func()) error {
	for {
		response, err := next()
		if err != nil {
			return err
		}
		if rows := response.GetUpdate().GetResult().GetRows(); len(rows) > 0 && rows[0].GetValues()["text"].GetString_() == mark {
			seen()
		}
		if end := response.GetUpdate().GetEnd(); end.GetCompleteness().GetComplete() {
			return nil
		} else if end != nil {
			return fmt.Errorf("the answer is incomplete: %v", end.GetCompleteness())
		}
	}
}
