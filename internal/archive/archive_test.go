package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/blob/blobtest"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/timerange"
)

var start = time.Date(2025, 12, 30, 0, 0, 0, 0, time.UTC)

func someEvents(n int, apart time.Duration) []event.Event {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	events := make([]event.Event, n)
	for i := range events {
		events[i] = event.Event{
			ID:  event.ID{Sender: event.DeriveSender(fmt.Sprint(i / 100 % 4)), Counter: uint64(i/400*100 + i%100)}.String(),
			Key: []string{"ui.click", "ui.view", "errors.db"}[rng.IntN(3)], Time: start.Add(time.Duration(i) * apart),
			Service: "web", Host: "web-3", Data: fmt.Appendf(nil, `{"n":%d,"page":"/é/%d","ms":%d}`, i, rng.IntN(500), rng.IntN(900)),
		}
	}
	return events
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t testing.TB, a *Archive, events []event.Event) {
	t.Helper()
	if err := a.Write(t.Context(), events...); err != nil {
		t.Fatal(err)
	}
}

// scanData returns the data of the chosen events, worker after worker.
func scanData(t testing.TB, a *Archive, q Query) ([]string, Summary) {
	t.Helper()
	got := make([][]string, q.Workers)
	sum, err := a.Scan(t.Context(), q, func(w int, r *Record) error {
		got[w] = append(got[w], string(r.Data))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(got...), sum
}

func gzipped(text string) []byte {
	var buf bytes.Buffer
	z := gzip.NewWriter(&buf)
	fmt.Fprint(z, text)
	z.Close()
	return buf.Bytes()
}

func dayWith(t testing.TB, content []byte) *Archive {
	a := New(t.TempDir())
	if err := blob.WriteFile(filepath.Join(a.Root(), "2025/12/30/x.gz"), content); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestScanGivesEachChosenEventOnce(t *testing.T) {
	events := someEvents(20_000, 17*time.Second)
	from, to := start.Add(30*time.Hour), start.Add(61*time.Hour+time.Second)
	var want []string
	for _, e := range events {
		if strings.HasPrefix(e.Key, "ui.") && !e.Time.Before(from) && e.Time.Before(to) {
			want = append(want, string(e.Data))
		}
	}
	for _, root := range []string{t.TempDir(), blobtest.FakeS3(t, nil) + "/a"} {
		a := New(root)
		write(t, a, events[:10_000])
		write(t, a, events[8000:])
		q := Query{Times: timerange.Set{{From: from, To: to}}, Keys: must(event.ParsePatterns("ui.*")), Workers: 1}
		got, sum := scanData(t, a, q)
		if !slices.Equal(got, want) || sum.Files != 3 || sum.Repeats == 0 || sum.Events != int64(len(want)) || sum.Damaged != nil {
			t.Errorf("%s: got %d events, want %d in order; %+v", root, len(got), len(want), sum)
		}
		q.Workers = 5
		if got, _ = scanData(t, a, q); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: five workers got %d events, want %d", root, len(got), len(want))
		}
	}
}

func oneFile(t testing.TB, events []event.Event) []byte {
	a := New(t.TempDir())
	write(t, a, events)
	return must(os.ReadFile(must(a.Files(t.Context(), nil))[0].Location))
}

func TestFilesArePlainGzip(t *testing.T) {
	events := someEvents(10_000, time.Second)
	var want []byte
	for _, e := range events {
		want = must(e.AppendLine(want))
	}
	if got := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(oneFile(t, events)))))); !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestDamageIsNamedAndCostsLittle(t *testing.T) {
	events := someEvents(12_000, time.Second)
	written := map[string]bool{}
	for _, e := range events {
		written[string(e.Data)] = true
	}
	whole := oneFile(t, events)
	first, _ := parseBlockHeader(whole)
	spoil := func(at, n int) []byte {
		return slices.Concat(whole[:at], make([]byte, n), whole[at+n:])
	}
	for name, content := range map[string][]byte{
		"cut short": whole[:len(whole)-500], "zeros in a block": spoil(first.stored+900, 20),
		"zeros over a header": spoil(first.stored, 100), "zeros at the start": spoil(0, 2),
	} {
		got, sum := scanData(t, dayWith(t, content), Query{Workers: 2})
		if len(sum.Damaged) != 1 || !strings.Contains(sum.Damaged[0].Error(), "x.gz") || len(got) < len(events)-first.lines-100 {
			t.Errorf("%s: %d events, %v", name, len(got), sum.Damaged)
		}
		if i := slices.IndexFunc(got, func(s string) bool { return !written[s] }); i >= 0 {
			t.Errorf("%s: made up %s", name, got[i])
		}
	}
}

func TestOtherProgramsFiles(t *testing.T) {
	text := "\ufeff" + `{"data": 1, "key": "a", "extra": true}` + "\r\n\r\n" +
		`{"id":"mine","key":"a","time":"2025-12-30 10:00:00","data":2}` + "\n" +
		`{"id":"mine","key":"a","data":3}` + "\nnot json\n" +
		strings.Repeat("x", 6<<20) + "\n" + `{"key":"a"}`
	day := timerange.Set{{From: start, To: start.AddDate(0, 0, 1)}}
	got, sum := scanData(t, dayWith(t, gzipped(text)), Query{Times: day, Workers: 1})
	if !slices.Equal(got, []string{"1", "2", "3", "null"}) || len(sum.Damaged) != 1 || sum.Damaged[0].Line != 5 || sum.Damaged[0].Faults != 2 {
		t.Errorf("got %q, %v", got, sum.Damaged)
	}
	short := gzipped(`{"key":"a","data":1}` + "\n")
	got, sum = scanData(t, dayWith(t, short[:len(short)-4]), Query{Workers: 1})
	if len(got) != 1 || len(sum.Damaged) != 1 || !errors.Is(sum.Damaged[0].Err, errCutShort) {
		t.Errorf("cut short: got %q, %v", got, sum.Damaged)
	}
}

func TestVisitorsErrorStopsTheScan(t *testing.T) {
	a, stop := dayWith(t, oneFile(t, someEvents(30_000, time.Second))), errors.New("stop")
	sum, err := a.Scan(t.Context(), Query{Workers: 1}, func(int, *Record) error { return stop })
	if !errors.Is(err, stop) || sum.Events != 1 {
		t.Errorf("got %v after %d events", err, sum.Events)
	}
}

func TestScanDoesNotAllocateForEachEvent(t *testing.T) {
	const n = 20_000
	a := dayWith(t, oneFile(t, someEvents(n, time.Second)))
	q := Query{Keys: must(event.ParsePatterns("#.click")), Workers: 1}
	if got := testing.AllocsPerRun(1, func() { must(a.Scan(t.Context(), q, func(int, *Record) error { return nil })) }); got > n/20 {
		t.Errorf("%v allocations for %d events", got, n)
	}
}

func TestSeenAgreesWithAMapAndStaysSmall(t *testing.T) {
	const n = 64*64*2 + 70
	rng := rand.New(rand.NewPCG(3, 4))
	var ids []event.ID
	for i := range 4 * n {
		ids = append(ids, event.ID{Sender: event.Sender{byte('A' + i/n%2)}, Counter: uint64(i % n)})
	}
	rng.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	s, want := newSeen(), map[event.ID]bool{}
	for group := range slices.Chunk(append(ids, ids...), 50) {
		repeat := make([]bool, len(group))
		s.add(group, repeat)
		for i, id := range group {
			if repeat[i] != want[id] {
				t.Fatalf("%v: repeat = %v", id, repeat[i])
			}
			want[id] = true
		}
	}
	if len(s.words) > 6 {
		t.Errorf("two unbroken runs take %d words", len(s.words))
	}
}

func FuzzScan(f *testing.F) {
	f.Add(oneFile(f, someEvents(3, time.Second)))
	f.Add(gzipped(`{"key":"a"}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if got, sum := scanData(t, dayWith(t, content), Query{Workers: 1}); int64(len(got)) != sum.Events {
			t.Errorf("%d events were counted as %d", len(got), sum.Events)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	const n = 500_000
	own := oneFile(b, someEvents(n, time.Millisecond))
	text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(own)))))
	for name, content := range map[string][]byte{"own": own, "foreign": gzipped(string(text))} {
		b.Run(name, func(b *testing.B) {
			a := dayWith(b, content)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(a.Scan(b.Context(), Query{}, func(int, *Record) error { return nil }))
			}
			b.ReportMetric(float64(b.N)*n/b.Elapsed().Seconds(), "events/s")
		})
	}
}
