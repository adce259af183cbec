package render_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type stream struct {
	strings.Builder
	width, height int
}

func (s *stream) Size() (width, height int) { return s.width, s.height }

// Updates, in protobuf's text format.
const (
	columns  = `id: "q1" aggregated: true columns {name: "k" kind: KIND_STRING} columns {name: "n" kind: KIND_INT}`
	total    = `query {` + columns + ` shape: RESULT_SHAPE_TOTAL state: QUERY_STATE_RUNNING}`
	windows  = `query {` + columns + ` shape: RESULT_SHAPE_WINDOWS state: QUERY_STATE_RUNNING}`
	history  = `query {` + columns + ` shape: RESULT_SHAPE_WINDOWS state: QUERY_STATE_EXPIRED}`
	complete = `completeness {complete: true hosts: 2 events {seen: 9 passed: 9}}`
	lacking  = `completeness {complete: false hosts: 2 hosts_missing: 1 missing {service: "s" name: "h2" reason: "went silent"}}`
	first    = `window_start {seconds: 0} window_end {seconds: 10} `
	second   = `window_start {seconds: 10} window_end {seconds: 20} `
	end      = `end {state: QUERY_STATE_EXPIRED ` + complete + `}`
)

func row(k, n string) string {
	return `rows {values {key: "k" value {string: "` + k + `"}} values {key: "n" value {int: ` + n + `}}} `
}

func result(kind, rest string) string { return `result {kind: RESULT_KIND_` + kind + " " + rest + `}` }

func feed(t *testing.T, v *render.View, updates ...string) {
	t.Helper()
	for _, text := range updates {
		u := &scrubv1.Update{}
		if err := prototext.Unmarshal([]byte(text), u); err != nil {
			t.Fatal(err)
		}
		if err := v.Update(u); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPipe(t *testing.T) {
	late := []string{
		result("FINAL", first+row("a", "1")+lacking),
		result("FINAL", second+row("a", "5")+complete),
		result("REVISED", first+row("a", "2")+complete),
		end,
	}
	const csvHeading = "k,n,_window_start,_window_end,_complete\n"
	for name, tc := range map[string]struct {
		format                    render.Format
		updates                   []string
		stdout, stderr, shortfall string
	}{
		"running totals are left out": {
			format:  render.JSON,
			updates: []string{total, result("RUNNING", row("a", "1")), result("FINAL", row("a", "9")+complete), end},
			stdout:  `{"k":"a","n":9,"_complete":true}` + "\n",
			stderr:  "1 row · 2 hosts · 9 events · complete",
		},
		"a revised total is printed once": {
			format:  render.JSON,
			updates: []string{total, result("FINAL", row("a", "4")+lacking), result("REVISED", row("a", "9")+complete), end},
			stdout:  `{"k":"a","n":9,"_complete":true}` + "\n",
		},
		"a live window is not printed twice": {
			format:  render.CSV,
			updates: append([]string{windows}, late...),
			stdout: csvHeading + "a,1,1970-01-01T00:00:00Z,1970-01-01T00:00:10Z,false\n" +
				"a,5,1970-01-01T00:00:10Z,1970-01-01T00:00:20Z,true\n",
			stderr:    "the window at 00:00:00 is incomplete\n  s/h2: went silent",
			shortfall: "scrub results q1",
		},
		"stored windows are printed as last revised": {
			format:  render.CSV,
			updates: append([]string{history}, late...),
			stdout: csvHeading + "a,2,1970-01-01T00:00:00Z,1970-01-01T00:00:10Z,true\n" +
				"a,5,1970-01-01T00:00:10Z,1970-01-01T00:00:20Z,true\n",
		},
		"a missing host is named": {
			format:    render.Table,
			updates:   []string{total, result("FINAL", row(`\033[2J`, "4")+lacking), `end {` + lacking + `}`},
			stdout:    "k        n\n" + `\x1b[2J  4  incomplete` + "\n",
			shortfall: "s/h2: went silent",
		},
		"points line up, and a short window says so": {
			format: render.Table,
			updates: []string{
				`query {aggregated: true columns {name: "x" kind: KIND_FLOAT} shape: RESULT_SHAPE_WINDOWS window {seconds: 60}}`,
				result("FINAL", first+complete+` rows {values {key: "x" value {float: 0.125}}} rows {values {key: "x" value {float: 40}}}`),
				end,
			},
			stdout: "window          x\n00:00:00    0.125  only 10s\n00:00:00   40      only 10s\n",
		},
		"no rows still have a heading": {
			format:  render.CSV,
			updates: []string{total, `end {completeness {complete: true hosts: 2 events {seen: 9}}}`},
			stdout:  "k,n,_complete\n",
			stderr:  "0 rows",
		},
		"an estimate has its interval": {
			format: render.JSON,
			updates: []string{total, result("FINAL", complete+` rows {values {key: "n" value {int: 100}}
				estimates {key: "n" value {low: 90 high: 110.5}} estimates {key: "k" value {bound: BOUND_AT_LEAST}}}`), end},
			stdout: `{"k":null,"k_ci95":null,"k_bound":"at_least","n":100,"n_ci95":[90,110.5],"_complete":true}` + "\n",
			stderr: "n is an estimate",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var stdout, stderr stream
			v := render.NewView(&stdout, &stderr, tc.format)
			feed(t, v, tc.updates...)
			v.Close()
			if stdout.String() != tc.stdout {
				t.Errorf("stdout:\n%swant:\n%s", stdout.String(), tc.stdout)
			}
			if !strings.Contains(stderr.String(), tc.stderr) || strings.Contains(stderr.String(), "\x1b") {
				t.Errorf("stderr is %q, want plain text with %q", stderr.String(), tc.stderr)
			}
			if got := v.Shortfall(); !strings.Contains(got, tc.shortfall) || (got == "") != (tc.shortfall == "") {
				t.Errorf("the shortfall is %q, want %q", got, tc.shortfall)
			}
		})
	}
}

func TestFooterFitsTheTerminal(t *testing.T) {
	screen := &stream{width: 36, height: 6}
	v := render.NewView(screen, screen, render.Table)
	feed(t, v, total, `progress {hosts: 7 hosts_reporting: 6 time_left {seconds: 90}}`)
	screen.Reset()
	feed(t, v, result("RUNNING", row(strings.Repeat("x", 50), "1")+row("b", "22")+row("c", "3")+row("d", "4")))
	want := "\r\x1b[K\x1b[B\x1b[J\x1b[A\n" +
		"\x1b[1mk                               n\x1b[m\n" +
		"xxxxxxxxx…xxxxxxxxxxxxxxxxxxx   1\n" +
		"b                              22\n" +
		"… and 2 more rows\n" +
		"\x1b[2m1m30s left · 6/7 hosts reporting ·…\x1b[m\r\x1b[5A"
	if screen.String() != want {
		t.Errorf("got  %q\nwant %q", screen.String(), want)
	}
}

func TestTerminalMarksARevision(t *testing.T) {
	screen := &stream{width: 80, height: 24}
	v := render.NewView(screen, screen, render.Table)
	feed(t, v, windows, result("FINAL", first+row("a", "1")+lacking), result("REVISED", first+row("a", "2")+complete), end)
	for _, want := range []string{"00:00:00  a        1  incomplete\n", "00:00:00  a        2  revised\n"} {
		if !strings.Contains(screen.String(), want) {
			t.Errorf("%q lacks %q", screen.String(), want)
		}
	}
}

func TestJSONValues(t *testing.T) {
	for value, want := range map[string]string{
		`int: -9223372036854775808`:                `-9223372036854775808`,
		`uint: 18446744073709551615`:               `18446744073709551615`,
		`float: nan`:                               `"NaN"`,
		`float: -inf`:                              `"-Infinity"`,
		`float: 1e300`:                             `1e+300`,
		`float: 1234567.25`:                        `1234567.25`,
		`string: "\"\\\033\u009b\u202e<é"`:         `"\"\\\u001b\u009b\u202e<é"`,
		`bytes: "\377"`:                            `"/w=="`,
		`time {seconds: 1 nanos: 5}`:               `"1970-01-01T00:00:01.000000005Z"`,
		`duration {seconds: 100}`:                  `"100s"`,
		`duration {nanos: -500000000}`:             `"-0.5s"`,
		`list {values {bool: true} values {}}`:     `[true,null]`,
		`map {values {key: "{" value {map {}}}}`:   `{"{":{}}`,
		`map {values {key: "b"} values {key:"a"}}`: `{"a":null,"b":null}`,
	} {
		v := &scrubv1.Value{}
		if err := prototext.Unmarshal([]byte(value), v); err != nil {
			t.Fatal(err)
		}
		if got := jsonOf(t, v); got != `{"v":`+want+"}\n" {
			t.Errorf("%s printed as %s, want %s", value, got, want)
		}
	}
}

func jsonOf(t *testing.T, v *scrubv1.Value) string {
	t.Helper()
	var out stream
	listing := render.NewListing("v")
	listing.Add(v)
	if err := listing.Write(&out, render.JSON); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// FuzzJSON holds that the standard decoder reads back what was printed.
func FuzzJSON(f *testing.F) {
	f.Add("a\x00\"\u2028😀", 0.1)
	f.Add("\xff", 5e-324)
	f.Fuzz(func(t *testing.T, s string, x float64) {
		var text struct{ V string }
		if err := json.Unmarshal([]byte(jsonOf(t, render.Text(s))), &text); err != nil || text.V != string([]rune(s)) {
			t.Errorf("%q came back as %q, %v", s, text.V, err)
		}
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return
		}
		var number struct{ V float64 }
		err := json.Unmarshal([]byte(jsonOf(t, &scrubv1.Value{Kind: &scrubv1.Value_Float{Float: x}})), &number)
		if err != nil || number.V != x {
			t.Errorf("%v came back as %v, %v", x, number.V, err)
		}
	})
}

func TestColumnsOfARecursiveSchema(t *testing.T) {
	fleet := &scrubv1.FleetStream{}
	if err := prototext.Unmarshal([]byte(`services: "a" schema {
		variants {method: "/p.S/Put"}
		variants {method: "/p.S/Get" columns {name: "request" type {kind: KIND_STRUCT}}}
		structs {
			fields {name: "password" secret: true type {kind: KIND_STRING}}
			fields {name: "children" doc: "Below" type {kind: KIND_LIST element {kind: KIND_STRUCT}}}
		}}`), fleet); err != nil {
		t.Fatal(err)
	}
	var out stream
	if err := render.Columns([]*scrubv1.FleetStream{fleet}).Write(&out, render.JSON); err != nil {
		t.Fatal(err)
	}
	want := `{"column":"request","type":"struct","only":["Get"],"description":""}
{"column":"request.children","type":"list of struct","only":["Get"],"description":"Below"}
{"column":"request.password","type":"secret","only":["Get"],"description":""}
`
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got:\n%swant it to end in:\n%s", out.String(), want)
	}
}

func TestANarrowTerminalKeepsNamesWhole(t *testing.T) {
	const name = "response.stats.request_results.status_code"
	listing, screen := render.NewListing("column", "description"), &stream{width: 60, height: 24}
	listing.Add(render.Text(name), render.Text(strings.Repeat("words ", 20)))
	if err := listing.Write(screen, render.Table); err != nil || !strings.Contains(screen.String(), name+"  words…") {
		t.Errorf("%v:\n%s", err, screen)
	}
}
