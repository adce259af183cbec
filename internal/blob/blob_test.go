package blob_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/blob/blobtest"
)

func read(t *testing.T, c *blob.Client, loc string) (string, error) {
	f, err := c.Open(t.Context(), loc)
	if err != nil {
		return "", err
	}
	defer f.Close()
	r, err := blob.Decompress(f)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func TestPutWalkAndRead(t *testing.T) {
	for _, root := range []string{t.TempDir(), blobtest.FakeS3(t, nil) + "/root"} {
		var c blob.Client
		for _, name := range []string{"01/a", "01/b c+é", "02/pruned", "03/x/d"} {
			if err := c.Put(t.Context(), blob.Join(root, name), []byte(name)); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for e, err := range c.Walk(t.Context(), root, func(e blob.Entry) bool { return e.Name() != "02" }) {
			text, readErr := read(t, &c, e.Location)
			if err != nil || readErr != nil || e.Size != int64(len(text)) {
				t.Fatal(e, err, readErr)
			}
			got = append(got, text)
		}
		for e, err := range c.List(t.Context(), blob.Join(root, "01"), "b") {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, e.Name())
		}
		if want := []string{"01/a", "01/b c+é", "03/x/d", "b c+é"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", root, got, want)
		}
		_, statErr := c.Stat(t.Context(), blob.Join(root, "0"))
		_, openErr := c.Open(t.Context(), blob.Join(root, "0"))
		if !errors.Is(statErr, fs.ErrNotExist) || !errors.Is(openErr, fs.ErrNotExist) {
			t.Errorf("%s: a missing file gave %v and %v", root, statErr, openErr)
		}
	}
}

func TestCompressionIsToldByContent(t *testing.T) {
	var gz bytes.Buffer
	w := gzip.NewWriter(&gz)
	fmt.Fprint(w, "hi")
	w.Close()
	for _, stored := range [][]byte{[]byte("hi"), gz.Bytes(), zstd.EncodeTo(nil, []byte("hi"))} {
		if got, err := read(t, &blob.Client{Stdin: bytes.NewReader(stored)}, "-"); got != "hi" || err != nil {
			t.Errorf("%q: got %q, %v", stored, got, err)
		}
	}
}

// breaking cuts off each answer to a GET after 40,000 bytes.
func breaking(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec := httptest.NewRecorder()
		h.ServeHTTP(rec, r)
		for k, v := range rec.Header() {
			w.Header()[k] = v
		}
		w.WriteHeader(rec.Code)
		_, _ = io.CopyN(w, rec.Body, 40_000) // short of Content-Length, so the connection closes
	})
}

func TestBrokenReadsResume(t *testing.T) {
	var content strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&content, i)
	}
	var requests atomic.Int64
	srv := httptest.NewServer(breaking(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if n == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.URL.Path != "/changing" {
			n = 0
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, n))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content.String()))
	})))
	defer srv.Close()
	var c blob.Client
	object := blobtest.FakeS3(t, breaking) + "/x"
	if err := c.Put(t.Context(), object, []byte(content.String())); err != nil {
		t.Fatal(err)
	}
	for _, loc := range []string{srv.URL, object} {
		if got, err := read(t, &c, loc); err != nil || got != content.String() {
			t.Errorf("%s: got %d of %d bytes, %v", loc, len(got), content.Len(), err)
		}
	}
	_, err := read(t, &c, srv.URL+"/changing?signature=hunter2")
	if err == nil || !strings.Contains(err.Error(), "changed") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a file that changed gave %v", err)
	}
}
