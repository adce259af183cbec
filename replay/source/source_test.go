package source_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/zstd"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/blob/blobtest"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/source"
)

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	variants := map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\n", "\r\n") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"blank lines": func(s string) string {
			if strings.Contains(s, monkeys) { // inside a message, a blank line has a meaning
				return "\n\n" + strings.ReplaceAll(s, monkeys, monkeys+"\n \n") + "\n\n"
			}
			return "\n \t\n" + strings.ReplaceAll(s, "\n", "\n\r\n") + "\n\n"
		},
		"gzip members": func(s string) string { return gzipped(s[:40]) + gzipped("") + gzipped(s[40:]) },
		"zstd":         func(s string) string { return string(encoder.EncodeAll([]byte(s), nil)) },
		"UTF-16": func(s string) string {
			out, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+s)))
			return string(out)
		},
	}
	for format, text := range textSamples {
		want := readText(t, text)
		if len(want.records) < 2 {
			t.Fatalf("%s: the sample gives %v", format, want.summary())
		}
		for name, vary := range variants {
			got := readText(t, vary(text))
			equal(t, format+" with "+name, got.records, want.records, cmpopts.IgnoreTypes(request.Origin{}))
			equal(t, format+" with "+name, got.tally, want.tally)
		}
	}
}

func TestFormatsMixInAFolderAndInAStream(t *testing.T) {
	equal(t, "records in a folder", mustRead(t, source.Config{Locations: []string{folder(t, textSamples)}}).tally.Read(), 17)

	var stream string
	var want []string
	for _, format := range []string{"alb", "cloudfront", "combined", "elb", "envoy", "caddy"} {
		stream += "\ufeff" + textSamples[format]
		want = append(want, readText(t, textSamples[format]).summary()...)
	}
	equal(t, "records in a stream", readText(t, stream).summary(), want)

	forced := stdin(stream)
	forced.Format = "NGINX"
	equal(t, "records with a format given", mustRead(t, forced).tally.Used, 2)
}

func TestEveryLineIsAccountedForHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	want := make(map[int64]string)
	var wantTally request.Tally
	for line := int64(1); line <= 20_000; line++ {
		at := request.Origin{File: "stdin", Line: line}
		switch n := random.IntN(10_000); {
		case n < 2, line == 20_000:
			text.WriteString(getLine("/" + strings.Repeat("x", 1<<20+random.IntN(1<<20))))
			wantTally.Skip(request.TooLarge, at, 1)
		case n < 100:
			text.WriteString("the rest of an agent\"\n")
			wantTally.Skip(request.Malformed, at, 1)
		case n < 200:
			text.WriteString("\n")
		case n < 205:
			want[line] = "/" + strings.Repeat("y", 64<<10+random.IntN(400<<10))
		default:
			want[line] = fmt.Sprint("/", line)
		}
		if target, ok := want[line]; ok {
			text.WriteString(getLine(target))
			wantTally.Used++
		}
	}
	wantTally.Merge(new(request.Tally))
	for _, workers := range []int{1, 2, 7} {
		config := stdin(text.String())
		config.Stdin = iotest.HalfReader(config.Stdin)
		o, err := tryRead(t, config, workers)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "tally", o.tally, wantTally)
		for _, r := range o.records {
			if r.Target != want[r.Origin.Line] {
				t.Fatalf("%d workers: line %d has the target %.40q, want %.40q", workers, r.Origin.Line, r.Target, want[r.Origin.Line])
			}
		}
	}
}

func TestLongOrBadFirstLines(t *testing.T) {
	long := "/" + strings.Repeat("x", 100<<10)
	equal(t, "after a long line", readText(t, getLine(long)).summary(), []string{"GET ||" + long + " 200"})
	equal(t, "after bad lines", readText(t, strings.Repeat("starting up\n", 2000)+getLine("/a")).summary(), []string{"GET ||/a 200", "malformed=2000"})
}

func TestCutGzipIsUsedAsFarAsItGoes(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		text.WriteString(getLine(fmt.Sprint("/", i*7919)))
	}
	whole := gzipped(text.String())
	o := readText(t, whole[:len(whole)/2])
	if len(o.records) < 2000 || len(o.tally.Damaged) != 1 {
		t.Fatalf("%d records and damage %v, want about half and one", len(o.records), o.tally.Damaged)
	}
	wantError(t, o.tally.Damaged[0].Err, "cut short")
	equal(t, "where", o.tally.Damaged[0].At.Line, int64(len(o.records)+1))
	for i, r := range o.records {
		equal(t, "target", r.Target, fmt.Sprint("/", i*7919))
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	dir := folder(t, map[string]string{
		"notes.txt": "\nShopping \x1b[2J list\nmilk\n", "empty.log": "", "empty.gz": gzipped(""), "good.log": getLine("/a"),
		"mac.log": strings.ReplaceAll(getLine("/a")+getLine("/b"), "\n", "\r"), "cut.gz": gzipped(getLine("/a"))[:5],
	})
	read := func(names ...string) error {
		for i, name := range names {
			names[i] = filepath.Join(dir, name)
		}
		_, err := tryRead(t, source.Config{Locations: names}, 2)
		return err
	}
	wantError(t, read("notes.txt", "empty.log"), "notes.txt", "not in a known log format", `"Shopping \x1b[2J list"`)
	wantError(t, read("mac.log"), "carriage return")
	wantError(t, read("cut.gz", "notes.txt"), "none of 2 files", "cut.gz", "cut short")
	if err := read("good.log", "missing.log"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}

	o := mustRead(t, source.Config{Locations: []string{dir, filepath.Join(dir, "good.log")}})
	equal(t, "records, with one file named twice", o.summary(), []string{"GET ||/a 200"})
	var damaged []string
	for _, d := range o.tally.Damaged {
		damaged = append(damaged, filepath.Base(d.At.File))
	}
	equal(t, "files reported", damaged, []string{"cut.gz", "mac.log", "notes.txt"})

	_, err := source.New(source.Config{Format: "iis"})
	wantError(t, err, `"iis"`, "alb, elb")
}

func TestPruning(t *testing.T) {
	const region = "AWSLogs/123456789012/elasticloadbalancing/eu-west-1/"
	balancer := func(day, name, stamp string) string {
		return region + day + "/123456789012_elasticloadbalancing_eu-west-1_" + name + "_" + stamp + "_10.0.0.1_x.log.gz"
	}
	kept := []string{
		balancer("2026/12/31", "app.web.1a", "20261231T0005Z"),
		balancer("2027/01/01", "app.web.1a", "20270101T0000Z"),
		balancer("2027/01/01", "app.web.1a", "20270101T0100Z"), // may hold a slow request that arrived in time
		balancer("2027/01/01", "classic", "20270101T0200Z"),
		"cdn/E2ABC.2026-12-31-23.a1b2.gz",
		"app/2026/12/30/access.log", // a day in another time zone
		"ticket/2019/access.log",
		"access.log-20200101",
	}
	pruned := []string{
		balancer("2026/12/30", "app.web.1a", "20261230T2350Z"),
		balancer("2027/01/01", "app.web.1a", "20270101T0200Z"),
		balancer("2026/12/31", "net.tcp.1a", "20261231T1200Z"),
		region + "2025/unlisted", region + "2026/10/unlisted", region + "2026/12/28/unlisted", "app/2027/01/03/access.log",
		region + "2026/12/31/conn_log_1", region + "2026/12/31/health_check_log_1",
		"AWSLogs/123456789012/ELBAccessLogTestFile", "AWSLogs/123456789012/CloudTrail/trail.json",
		"cdn/E2ABC.2026-12-30-12.a1b2.gz", "cdn/E2ABC.2027-01-01-03.a1b2.gz", ".git/config",
	}
	files := make(map[string]string)
	for _, name := range slices.Concat(kept, pruned) {
		files[name] = getLine("/" + name)
	}
	dir := folder(t, files)
	config := source.Config{Locations: []string{dir}, From: instant("2026-12-31T00:00:00Z"), To: instant("2027-01-01T00:00:00Z")}
	var got []string
	for _, r := range mustRead(t, config).records {
		got = append(got, r.Target[1:])
	}
	equal(t, "files read", got, kept, cmpopts.SortSlices(strings.Compare))

	config.Locations = []string{filepath.Join(dir, pruned[0])}
	equal(t, "a file that is named is always read", mustRead(t, config).tally.Used, 1)

	config.Locations, config.From, config.To = []string{filepath.Join(dir, "cdn")}, instant("2030-01-01T00:00:00Z"), instant("2030-01-02T00:00:00Z")
	_, err := tryRead(t, config, 1)
	wantError(t, err, "for this time range", "E2ABC")
}

func TestS3Prefixes(t *testing.T) {
	bucket := blobtest.FakeS3(t, nil)
	for _, key := range []string{"cdn/E1.2026-10-31-23.a.gz", "cdn/E1.2026-11-01-00.a.gz", "cdn/E1.2026-11-x/more.log", "cdn-old/a.log"} {
		if err := new(blob.Client).Put(t.Context(), blob.Join(bucket, key), []byte(getLine("/"))); err != nil {
			t.Fatal(err)
		}
	}
	for prefix, want := range map[string]int64{"": 4, "/cdn": 3, "/cdn/": 3, "/cdn/E1.2026-11": 2, "/cdn-old/a.log": 1} {
		equal(t, "records under "+prefix, mustRead(t, source.Config{Locations: []string{bucket + prefix}}).tally.Used, want)
	}
	_, err := tryRead(t, source.Config{Locations: []string{bucket + "/cdn/E2"}}, 1)
	wantError(t, err, "cdn/E2")
}

func TestProgressAndCancellation(t *testing.T) {
	compressed := gzipped(getLine("/b"))
	logs, err := source.New(source.Config{Locations: []string{folder(t, map[string]string{"a": getLine("/a"), "b": compressed})}})
	if err != nil {
		t.Fatal(err)
	}
	var p request.Progress
	if err := logs.Read(t.Context(), []request.Sink{new(outcome)}, &p); err != nil {
		t.Fatal(err)
	}
	size := int64(len(getLine("/a")) + len(compressed))
	equal(t, "files and bytes", []int64{p.Files.Load(), p.FilesDone.Load(), p.Bytes.Load(), p.BytesDone.Load()}, []int64{2, 2, size, size})

	ctx, cancel := context.WithCancel(t.Context())
	logs, _ = source.New(source.Config{Locations: []string{"-"}, Stdin: &endless{line: getLine("/a"), left: 50_000, then: cancel}})
	sink := new(outcome)
	if err := logs.Read(ctx, []request.Sink{sink}, &p); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read gives %v", err)
	}
	equal(t, "damage after cancelling", sink.tally.Damaged, nil)
}

// endless repeats a line, and calls then after a number of reads.
type endless struct {
	line, unread string
	left         int
	then         func()
}

func (e *endless) Read(p []byte) (int, error) {
	if e.left--; e.left == 0 {
		e.then()
	}
	if e.unread == "" {
		e.unread = e.line
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}
