package events

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
)

// ask starts a query, and returns its id once that many collectors have answered to it.
func ask(t *testing.T, fleet []*server, sql string) (id string) {
	id = strings.TrimSpace(start(t, fleet[0].client(t, "", "query", "--detach", sql)).finish(t, 0))
	// A collector takes up its queries in order, so a later one that gives a row shows that this one runs.
	probe := start(t, fleet[0].client(t, "", "query", "SELECT data FROM events WHERE key = 'probe'"))
	for _, s := range fleet {
		testenv.Eventually(t, "a query to start", func() error {
			if s.mustPost(t, fmt.Sprintf(`{"key":"probe","data":%q}`, s.http)); !strings.Contains(probe.stdout.String(), s.http) {
				return fmt.Errorf("%s", &probe.stderr)
			}
			return nil
		})
	}
	probe.interrupt(t, 0)
	return id
}

func answer(t *testing.T, s *server, id string) string {
	start(t, s.client(t, "", "cancel", id)).finish(t, 0)
	return start(t, s.client(t, "", "results", id, "--format", "csv")).finish(t, 0)
}

func TestEveryWayInReachesQueriesTailsAndTheArchive(t *testing.T) {
	t.Parallel()
	fleet := newFleet(t, 2, "")
	s := fleet[0]
	if hosts := start(t, s.client(t, "", "hosts", "--format", "json")).finish(t, 0); hosts != "" {
		t.Errorf("collectors are listed as hosts: %s", hosts)
	}
	id := ask(t, fleet, "SELECT _service, max(data.n) AS n, count(*) FROM events WHERE key MATCHES 'ui.#' AND _host <> 'b' GROUP BY 1")
	tail := s.tail(t, "ui.*", "errors.#")

	const exact = `{"n":18446744073709551615,"huge":123456789012345678901234567890,"s":"Grüße 日本 <b>"}`
	s.mustPost(t, `{"key":"ui.a","service":"web","host":"a","data":`+exact+`}`)
	fleet[1].mustPost(t, `[{"key":"ui.b","service":"web","host":"b","data":{"n":1}}, {"key":"ui.deep.er","service":"web","data":{}}]`)
	start(t, s.client(t, exact, "publish", "ui.cli")).finish(t, 0, "published 1")
	host := s.host(t, hostsdk.Config{})
	check(t, host.Publish(t.Context(), "ui.sdk", struct{ N, APIKey int }{7, 8}))
	check(t, host.Close())
	fleet[1].mustPost(t, `{"key":"errors","data":"last"}`)

	if got, want := answer(t, s, id), "_service,n,count,_complete\nscrub,18446744073709551615,1,true\n"+
		"shop,7,1,true\nweb,18446744073709551615,2,true\n"; got != want {
		t.Errorf("the query gave\n%swant\n%s", got, want)
	}
	want := map[string]int{"ui.a " + exact: 1, `ui.b {"n":1}`: 1, "ui.cli " + exact: 1, `ui.sdk {"api_key":null,"n":7}`: 1, `errors "last"`: 1}
	for _, key := range []string{"ui.a", "ui.b", "ui.cli", "ui.sdk", "errors"} {
		tail.stdout.await(t, `"key":"`+key+`"`)
	}
	if got := tally(decode(t, tail.interrupt(t, 0))); !maps.Equal(got, want) {
		t.Errorf("the tail gave %v", got)
	}
	s.stop(t)
	fleet[1].stop(t)
	if got := tally(s.cat(t, "--key", "ui.*", "--key", "errors.#")); !maps.Equal(got, want) {
		t.Errorf("the archive has %v", got)
	}
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	s := newServer(t, "dev", "")
	t.Run("results sent INTO a key are events", func(t *testing.T) { testInto(t, s) })
	t.Run("bad input harms nobody", func(t *testing.T) { testBadInput(t, s) })
	t.Run("a slow tail is told what it missed", func(t *testing.T) { testSlowTail(t, s) })
	s.stop(t)
	if got := s.cat(t, "--key", "refused"); len(got) > 0 {
		t.Errorf("a part of a refused request was kept: %v", got)
	}

	cat := scrub(t, "cat", "1970..", "--archive", s.archive)
	read, write, err := os.Pipe()
	check(t, err)
	cat.Stdout = write
	head := start(t, cat)
	check(t, write.Close())
	_, err = read.Read(make([]byte, 100))
	check(t, err)
	check(t, read.Close())
	if head.finish(t, 0); head.stderr.String() != "" {
		t.Errorf("cat | head said %s", &head.stderr)
	}
}

func testInto(t *testing.T, s *server) {
	fleet := []*server{s}
	relay := ask(t, fleet, "SELECT data.n + 1 AS n FROM events WHERE data.n > 0 INTO 'next'")
	start(t, s.client(t, "", "query", "SELECT data.n FROM events INTO 'again'")).finish(t, 2, "come back to it through query "+relay)
	reader, tail := ask(t, fleet, "SELECT data.n FROM events WHERE key = 'next'"), s.tail(t, "next")
	// By the time that the second row comes, the first would have been read and sent on.
	for _, n := range []int{10, 20} {
		s.mustPost(t, fmt.Sprintf(`{"key":"first","data":{"n":%d}}`, n))
		tail.stdout.await(t, fmt.Sprintf(`"n":%d`, n+1))
	}
	if answer(t, s, relay); answer(t, s, reader) != "n\n11\n21\n" {
		t.Errorf("the rows sent on were %s", &tail.stdout)
	}
}

func testBadInput(t *testing.T, s *server) {
	const good = `{"key":"refused","data":1}` + "\n"
	var bomb bytes.Buffer
	z := gzip.NewWriter(&bomb)
	_, err := z.Write(bytes.Repeat([]byte(" "), 32<<20))
	check(t, err)
	check(t, z.Close())
	large := `"` + strings.Repeat("x", 1<<20) + `"`
	for _, c := range []struct {
		body, cause string
		status      int
	}{
		{good + `{"key":"a","data":{]}`, "line 2 (event 2): malformed JSON", http.StatusBadRequest},
		{good + `{"key":"a..b","data":1}`, "line 2 (event 2): bad key", http.StatusBadRequest},
		{good + `{"key":"capture.q.grpc","data":1}`, "reserved", http.StatusBadRequest},
		{good + `{"key":"a","data":` + large + `}`, "line 2 (event 2): event too large", http.StatusRequestEntityTooLarge},
		{bomb.String(), "over the limit", http.StatusRequestEntityTooLarge},
	} {
		if status, answer := s.post(c.body); status != c.status || !strings.Contains(answer, c.cause) {
			t.Errorf("want %d and %q, got %d and %s", c.status, c.cause, status, answer)
		}
		s.mustPost(t, `{"key":"fine","data":1}`)
	}
	start(t, s.client(t, "{}\n\n{oops}\n{}", "publish", "a")).finish(t, 2, "published 1", "line 3: malformed JSON")
	start(t, s.client(t, "{}\n"+large, "publish", "a")).finish(t, 2, "published 1", "line 2: event too large")
	start(t, s.client(t, "{}", "publish", "capture.q")).finish(t, 2, "reserved")
	start(t, s.client(t, "", "tail", "ui#")).finish(t, 2, "whole word")
}

func testSlowTail(t *testing.T, s *server) {
	const events = 1200
	cmd := s.client(t, "", "tail", "flood")
	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	cmd.Stdout = write
	tail := start(t, cmd)
	check(t, write.Close())
	tail.stderr.await(t, "following")
	// Nobody reads the tail's output until the collector has taken far more than any buffer holds.
	for range events / 100 {
		s.mustPost(t, strings.Repeat(fmt.Sprintf(`{"key":"flood","data":%q}`, strings.Repeat("x", 50<<10)), 100))
	}
	s.mustPost(t, `{"key":"flood","data":"last"}`)
	var shown text
	go io.Copy(&shown, read) //nolint:errcheck // it ends with the tail
	shown.await(t, `"last"}`+"\n")
	tail.interrupt(t, 3)
	m := regexp.MustCompile(`missed (\d+) events in all`).FindStringSubmatch(tail.stderr.String())
	if m == nil {
		t.Fatal(&tail.stderr)
	}
	if missed, _ := strconv.Atoi(m[1]); missed+strings.Count(shown.String(), "\n") != events+1 {
		t.Errorf("of %d events, %d were shown and %d missed", events+1, strings.Count(shown.String(), "\n"), missed)
	}
}
