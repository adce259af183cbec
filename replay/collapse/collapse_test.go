package collapse_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/request"
)

var start = time.Date(2026, 11, 26, 0, 0, 0, 0, time.UTC)

// build deals the records out to concurrent writers.
func build(config collapse.Config, writers int, records []request.Record) ([]collapse.Group, request.Tally) {
	b := collapse.NewBuilder(config)
	all := make([]*collapse.Writer, writers)
	for n := range all {
		all[n] = b.NewWriter()
	}
	var wg sync.WaitGroup
	for n, w := range all {
		wg.Go(func() {
			for i := n; i < len(records); i += writers {
				w.Add(&records[i])
			}
		})
	}
	wg.Wait()
	table, tally := b.Finish()
	return slices.Collect(table.All()), tally
}

func get(line int, target string, status int) request.Record {
	return request.Record{
		Method: "GET", Target: target, UserAgent: fmt.Sprint("agent ", line%7), Time: start.Add(time.Duration(line/3) * time.Second),
		Answer: request.Answer{By: request.Application, Status: status}, Origin: request.Origin{File: "a.log", Line: int64(line)},
	}
}

func TestWhatCollapsesTogether(t *testing.T) {
	base := request.Record{Method: "GET", Scheme: "http", Host: "a", Target: "/p?a=1&b=1&b=2"}
	for name, tt := range map[string]struct {
		change func(*request.Record)
		groups int
	}{
		"order of names":   {func(r *request.Record) { r.Target = "/p?b=1&a=1&b=2" }, 1},
		"headers":          {func(r *request.Record) { r.UserAgent, r.Headers = "x", []request.Header{{Name: "A"}} }, 1},
		"order of repeats": {func(r *request.Record) { r.Target = "/p?a=1&b=2&b=1" }, 2},
		"encoding":         {func(r *request.Record) { r.Target = "/%70?a=1&b=1&b=2" }, 2},
		"method":           {func(r *request.Record) { r.Method = "HEAD" }, 2},
		"scheme":           {func(r *request.Record) { r.Scheme = "https" }, 2},
		"host":             {func(r *request.Record) { r.Host = "b" }, 2},
		"body":             {func(r *request.Record) { r.Body = []byte("x") }, 2},
		"an empty message": {func(r *request.Record) { r.Messages = [][]byte{{}} }, 2},
		"a moved boundary": {func(r *request.Record) { r.Scheme, r.Host = "httpa", "" }, 2},
	} {
		other := base
		tt.change(&other)
		if groups, _ := build(collapse.Config{}, 1, []request.Record{base, other}); len(groups) != tt.groups {
			t.Errorf("%s: %d groups, want %d", name, len(groups), tt.groups)
		}
	}
}

func TestGroup(t *testing.T) {
	records := []request.Record{
		get(9, "/p?a&b", 200), get(4, "/p?b&a", 301), get(5, "/p?a&b", 200), get(1, "/rare", 200),
		get(12, "/p?a&b", 502), get(13, "/p?a&b", 502), get(14, "/p?a&b", 0),
	}
	records[0].Answer.Latency, records[1].Answer.Latency = 10*time.Millisecond, 30*time.Millisecond
	records[4].Answer.By, records[4].Answer.Latency = request.Other, time.Minute
	records[6].Answer.By = request.Unrecorded
	groups, _ := build(collapse.Config{}, 2, records)
	want := collapse.Group{Request: records[1], Count: 6, Latency: 20 * time.Millisecond, Seen: []collapse.Seen{
		{Status: 200, By: request.Application, Count: 2}, {Status: 301, By: request.Application, Count: 1},
		{Status: 502, By: request.Application, Count: 1}, {Status: 502, By: request.Other, Count: 1},
	}}
	if !reflect.DeepEqual(groups[0], want) {
		t.Errorf("got  %+v\nwant %+v", groups[0], want)
	}
}

func TestAnswersAreTheEarliestFewAndTheLatest(t *testing.T) {
	var records []request.Record
	for line, status := range []int{500, 200, 200, 200, 200, 201, 200, 200, 404} {
		r := get(line, "/", status)
		r.Answer.Body, r.Answer.BodyRecorded = fmt.Append(nil, line), true
		records = append(records, r)
	}
	groups, _ := build(collapse.Config{}, 3, records)
	var bodies string
	for _, a := range groups[0].Answers {
		bodies += string(a.Body)
	}
	if line := groups[0].Request.Origin.Line; bodies != "12357" || line != 1 {
		t.Errorf("kept the answers of lines %s and the request of line %d, want 12357 and 1", bodies, line)
	}
}

func traffic(n int) []request.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]request.Record, n)
	for i := range records {
		id := random.IntN(1 + random.IntN(2000))
		r := get(i+1, fmt.Sprintf([]string{"/p?id=%d&x", "/p?x&id=%d"}[random.IntN(2)], id), 200+random.IntN(5))
		r.Time = start.Add(time.Duration(random.IntN(50)) * time.Second)
		r.Origin.File = fmt.Sprint(random.IntN(3), ".log")
		r.Answer.Latency = time.Duration(random.IntN(1e9))
		if random.IntN(4) == 0 {
			r.Answer.Body, r.Answer.BodyRecorded = fmt.Append(nil, i), true
		}
		records[i] = r
	}
	return records
}

func TestTableDoesNotDependOnOrderOrWorkers(t *testing.T) {
	for _, config := range []collapse.Config{{}, {Sample: 0.3, Limit: 100}, {Timeline: true, Sample: 0.5, Limit: 900}} {
		records := traffic(4000)
		want, wantTally := build(config, 1, records)
		for _, writers := range []int{2, 5} {
			rand.New(rand.NewPCG(uint64(writers), 0)).Shuffle(len(records), reflect.Swapper(records))
			if got, tally := build(config, writers, records); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(tally, wantTally) {
				t.Errorf("%+v: %d writers gave another result", config, writers)
			}
		}
		var used int64
		for _, g := range want {
			used += g.Count
		}
		if wantTally.Read() != 4000 || wantTally.Used != used || config.Limit > 0 && len(want) != config.Limit {
			t.Errorf("%+v: %d rows stand for %d records, with the tally %+v", config, len(want), used, wantTally)
		}
	}
}

func TestCountsAndSample(t *testing.T) {
	records := traffic(10_000)
	counts := make(map[string]int64)
	for _, r := range records {
		counts[r.URL()]++
	}
	for _, share := range []float64{1, 0.25} {
		groups, _ := build(collapse.Config{Sample: share}, 2, records)
		if got := float64(len(groups)) / float64(len(counts)); got < share-0.05 || got > share+0.05 {
			t.Errorf("a sample of %v kept %v of the distinct requests", share, got)
		}
		for i, g := range groups {
			if g.Count != counts[g.Request.URL()] || g.Index != i || i > 0 && g.Count > groups[i-1].Count {
				t.Fatalf("row %d has the index %d and the count %d, want %d, in falling order", i, g.Index, g.Count, counts[g.Request.URL()])
			}
		}
	}
}

func TestTimeline(t *testing.T) {
	records := []request.Record{get(30, "/a?y&x", 404), get(10, "/b", 200), get(20, "/a?x&y", 200)}
	rows, _ := build(collapse.Config{Timeline: true}, 2, records)
	for i, want := range []struct{ record, index, statuses int }{{1, 1, 1}, {2, 0, 2}, {0, 0, 2}} {
		if g := rows[i]; !reflect.DeepEqual(g.Request, records[want.record]) || g.Count != 1 || g.Index != want.index || len(g.Seen) != want.statuses {
			t.Errorf("row %d is %+v", i, g)
		}
	}
}

func TestLongTargetsSurviveSpills(t *testing.T) {
	target := func(i int) string { return fmt.Sprint("/", i%100, strings.Repeat("x", i%100*1000)) }
	for _, config := range []collapse.Config{{}, {Timeline: true}} {
		b := collapse.NewBuilder(config)
		w := b.NewWriter()
		for range 100 { // many writers leave each little room
			b.NewWriter()
		}
		for i := 299; i >= 0; i-- {
			r := get(i, target(i), 200)
			w.Add(&r)
		}
		table, tally := b.Finish()
		for i := range table.Len() {
			if r := table.Group(i).Request; r.Target != target(i) || r.Origin.Line != int64(i) {
				t.Fatalf("%+v: row %d is line %d, with the target %.20q", config, i, r.Origin.Line, r.Target)
			}
		}
		if table.Distinct() != 100 || tally.Used != 300 {
			t.Errorf("%+v: %d records in %d groups", config, tally.Used, table.Distinct())
		}
	}
}

func TestWriteRowsKeepsTheOrder(t *testing.T) {
	b := collapse.NewBuilder(collapse.Config{})
	w := b.NewWriter()
	var want, got bytes.Buffer
	for i := range 5000 {
		r := get(i, fmt.Sprint("/", i), 200+i%3)
		w.Add(&r)
		fmt.Fprintf(&want, "/%d %d\n", i, 200+i%3)
	}
	table, _ := b.Finish()
	appendRow := func(dst []byte, g *collapse.Group) []byte {
		return fmt.Appendln(dst, g.Request.Target, g.Seen[0].Status)
	}
	if err := table.WriteRows(t.Context(), &got, appendRow); err != nil || got.String() != want.String() {
		t.Errorf("wrote %d bytes that differ from the %d wanted, with the error %v", got.Len(), want.Len(), err)
	}
	reader, closed := io.Pipe()
	_ = reader.Close()
	if err := table.WriteRows(t.Context(), closed, appendRow); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe gives %v", err)
	}
}

func TestMemoryForEachDistinctRequest(t *testing.T) {
	const distinct, targetSize = 150_000, 32
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	before := heap()
	b := collapse.NewBuilder(collapse.Config{})
	w := b.NewWriter()
	for i := range 3 * distinct {
		r := get(i, fmt.Sprintf([]string{"/%0*d?a&b", "/%0*d?b&a"}[i/distinct%2], targetSize-5, i%distinct), 200+i/distinct)
		w.Add(&r)
	}
	table, _ := b.Finish()
	each := (heap()-before)/distinct - targetSize
	if table.Len() != distinct || each >= 300 {
		t.Errorf("%d groups of %d bytes beyond the URL, want %d of under 300", table.Len(), each, distinct)
	}
	for g := range table.All() {
		if g.Count != 3 || len(g.Seen) != 3 || g.Request.Target != fmt.Sprintf("/%0*d?a&b", targetSize-5, g.Index) {
			t.Fatalf("a group that was spilled in parts is %+v", g)
		}
	}
	t.Log(each, "bytes each, with three statuses")
}
