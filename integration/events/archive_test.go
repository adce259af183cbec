package events

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
)

func TestListingGoesPastOnePage(t *testing.T) {
	const n = 1010
	bucket := testenv.MinIO(t).Bucket
	var blobs blob.Client
	var puts errgroup.Group
	puts.SetLimit(16)
	for i := range n {
		puts.Go(func() error {
			return blobs.Put(t.Context(), fmt.Sprintf("%s/2026/11/26/%d é+.gz", bucket, i), []byte("x"))
		})
	}
	check(t, puts.Wait())
	if files, err := archive.New(bucket).Files(t.Context(), nil); len(files) != n || err != nil {
		t.Errorf("got %d of %d files, %v", len(files), n, err)
	}
	if _, err := archive.New("s3://missing").Files(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("a missing bucket gave %v", err)
	}
}

func TestOtherToolsReadAndWriteTheArchive(t *testing.T) {
	duckdb, zcat := testenv.Program(t, "duckdb"), testenv.Program(t, "zcat")
	const n = 30_000 // several blocks in each of two days
	events := make([]event.Event, n)
	for i := range events {
		events[i] = event.Event{ID: ids.Next().String(), Key: "a", Time: time.Date(2026, 11, 26, 0, 0, 5*i, 0, time.UTC),
			Data: fmt.Appendf(nil, `{"n":%d,"s":"日本"}`, i)}
	}
	a := archive.New(t.TempDir())
	check(t, a.Write(t.Context(), events...))
	pattern := filepath.Join(a.Root(), "*/*/*/*.gz")
	files, err := filepath.Glob(pattern)
	check(t, err)
	if out, err := exec.Command(zcat, files...).Output(); err != nil || strings.Count(string(out), "\n") != n {
		t.Errorf("zcat gave %d bytes, %v", len(out), err)
	}

	copied := archive.New(t.TempDir())
	day := filepath.Join(copied.Root(), "2026/11/27")
	check(t, os.MkdirAll(day, 0o700))
	out, err := exec.Command(duckdb, "-csv", "-noheader", "-c", fmt.Sprintf(`
		CREATE VIEW e AS FROM read_json('%s');
		SELECT count(*), sum(data.n), min(data.s) = '日本' FROM e;
		COPY (FROM e WHERE data.n = 20000) TO '%s/duck.json.gz'`, pattern, day)).CombinedOutput()
	if want := fmt.Sprintf("%d,%d,true", n, n*(n-1)/2); err != nil || strings.TrimSpace(string(out)) != want {
		t.Errorf("DuckDB gave %s, %v; want %s", out, err, want)
	}
	if got, want := readArchive(t, copied), events[20000]; len(got) != 1 || !got[0].Time.Equal(want.Time) || string(got[0].Data) != string(want.Data) {
		t.Errorf("DuckDB's own file gave %+v", got)
	}
}
