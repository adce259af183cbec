package importer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/scrub/scrub/cmd/scrub/internal/importer"
	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/blob/blobtest"
)

// read returns the records between bars, and then any error.
func read(t *testing.T, stdin io.Reader, sources ...string) string {
	var got []string
	err := importer.Read(t.Context(), stdin, sources, func(record []byte) error {
		if !json.Valid(record) {
			t.Errorf("%q is not JSON", record)
		}
		got = append(got, string(record))
		return nil
	})
	if err != nil {
		got = append(got, err.Error())
	}
	return strings.Join(got, "|")
}

func gzipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return b.String()
}

func TestRecords(t *testing.T) {
	long := `"` + strings.Repeat("x", 300<<10) + `"`
	for _, c := range []struct{ in, want string }{
		{"", ""},
		{"\ufeff{\"a\":1}\r\n\r\n12\r\n\"s\"", `{"a":1}|12|"s"`},
		{"\xff\xfe{\x00}\x00", `{}`},
		{"[{},\n [1] , 23] [] {\n}{}", "{}|[1]|23|{\n}|{}"},
		{gzipped("1\n" + long + "\n2"), "1|" + long + "|2"},
		{"{}\n{\"a\":\n{}\n{}", "{}|stdin, line 2: malformed JSON: invalid character '{' after object key:value pair, found on line 4"},
		{"[1,\n2", "1|2|stdin, line 2: malformed JSON: it ends too soon"},
		{"[1\n2]", "1|stdin, line 2: malformed JSON: a comma or ] must follow each record of an array"},
		{"1,2,3\n", "stdin, line 1: malformed JSON: more follows 1 on its line"},
		{gzipped("1\n23")[:24], "1|stdin, line 2: the file ends too soon"},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.in), iotest.OneByteReader(strings.NewReader(c.in))} {
			if len(c.in) > 1000 {
				in = iotest.HalfReader(strings.NewReader(c.in))
			}
			if got := read(t, in, "-"); got != c.want {
				t.Errorf("%.60q gave %.200q, want %.200q", c.in, got, c.want)
			}
		}
	}
	if got := read(t, strings.NewReader(gzipped(`{"a":"`+strings.Repeat("x", 20<<20))), "-"); !strings.Contains(got, "line 1: the record is over the limit") {
		t.Errorf("a bomb gave %.200q", got)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(`[{"a":[1,"]"]},-2e3] {} "x"` + "\nnull")
	f.Fuzz(func(t *testing.T, in string) {
		if in == "" || in[0] < ' ' || in[0] == '(' || in[0] > '~' { // compressed, or not UTF-8
			return
		}
		whole, slow := read(t, strings.NewReader(in), "-"), read(t, iotest.OneByteReader(strings.NewReader(in)), "-")
		if whole != slow {
			t.Errorf("at once it gives %q, and a byte at a time %q", whole, slow)
		}
	})
}

func TestFoldersAndS3(t *testing.T) {
	dir, bucket := t.TempDir(), blobtest.FakeS3(t, nil)
	var blobs blob.Client
	for _, root := range []string{dir, bucket} {
		for name, content := range map[string]string{"a.json": "[1,2]", "b/c.gz": gzipped("3"), "_SUCCESS": "ok"} {
			if err := blobs.Put(t.Context(), blob.Join(root, "in", name), []byte(content)); err != nil {
				t.Fatal(err)
			}
		}
		if got := read(t, nil, blob.Join(root, "in")); got != "1|2|3" {
			t.Errorf("%s gave %s", root, got)
		}
	}
	missing := filepath.Join(dir, "missing")
	if got := read(t, nil, dir, missing); !strings.Contains(got, "missing") || strings.Contains(got, "1|") {
		t.Errorf("with a missing file, got %s", got)
	}
	if err := os.WriteFile(missing, []byte("\n\nnope"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := read(t, nil, missing); !strings.HasPrefix(got, missing+", line 3: malformed JSON") {
		t.Errorf("a bad file gave %s", got)
	}
}

func TestPages(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was asked") }))
	defer other.Close()
	links := map[string]string{
		"1": `</?p=0>; rel=prev; title="a, <b>; rel=next", <?p=2>; REL="last Next"`, "2": `</?p=3>;rel=next`,
		"4": "<" + other.URL + `/?p=1>; rel="next"`, "5": `<?p=5>; rel=next`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := r.URL.Query().Get("p")
		w.Header().Set("Link", links[page])
		fmt.Fprintf(w, "[%c]", page[0]&0x3f)
	}))
	defer server.Close()
	for page, want := range map[string]string{
		"1": "1|2|3",
		"4": "4|" + server.URL + "/: its next page is at another origin, " + other.URL + ", so it is not followed",
		"5": "5|" + server.URL + "/ (page 2): the pages go round in a circle",
	} {
		if got := read(t, nil, server.URL+"/?p="+page); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTransform(t *testing.T) {
	const record = `{"Id": 18446744073709551615, "price": 1.50, "user": {"name": "é", "token": "t"}, "at": "2026-11-26 10:30"}`
	for sql, want := range map[string]string{
		"SELECT id, price * 2 AS double, user.name WHERE price > 1": `{"id":18446744073709551615,"double":3,"name":"é"}`,
		"select data.price, user, absent from events;":              `{"price":1.5,"user":{"name":"é","token":null},"absent":null}`,
		"SELECT * WHERE user.name = 'é'":                            record,
		"SELECT *, 1 AS id, 2 AS user":                              `{"price":1.50,"at":"2026-11-26 10:30","id":1,"user":2}`,
		"SELECT price, at AS _time":                                 `{"price":1.5} 2026-11-26T10:30:00Z`,
		"SELECT id WHERE price > 2":                                 ``,
		"SELECT id WHERE absent":                                    ``,
		"SELECT at::int AS n":                                       `error: the column n failed`,
		"SELECT count(*)":                                           `error: line 1, column 8: a transform takes one record at a time`,
		"SELECT id LIMIT 1":                                         `error: line 1, column 11: expected the end of the transform`,
		"SELECT password":                                           `error: line 1, column 8: password is a secret`,
	} {
		var (
			data []byte
			at   time.Time
		)
		transform, err := importer.NewTransform(sql)
		if err == nil {
			data, at, err = transform.Apply([]byte(record))
		}
		got := string(data)
		if !at.IsZero() {
			got += " " + at.Format(time.RFC3339)
		}
		if err != nil {
			got = ("error: " + err.Error())[:min(len(want), len(err.Error()))]
		}
		if got != want || err != nil && want == "" {
			t.Errorf("%s gave %s, %v; want %s", sql, got, err, want)
		}
	}
}
