package envelope

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/event"
)

func FuzzLinesReadBack(f *testing.F) {
	f.Add("id", "web", int64(1e18))
	f.Add("id", "web", int64(1e18+120_000))
	f.Add(`a\`, `","host":"é`, int64(5))
	f.Fuzz(func(t *testing.T, id, service string, nanos int64) {
		want := event.Event{ID: string([]rune(id)), Key: "a.b", Time: time.Unix(0, nanos).UTC(),
			Service: string([]rune(service)), Data: []byte(`{"data":"}"}`)}
		line, err := want.AppendLine(nil)
		if err != nil {
			t.Skip(err)
		}
		var v View
		_ = v.ParseTrusted([]byte(`{"id":"` + id)) // must not panic
		for _, parse := range []func([]byte) error{v.Parse, v.ParseTrusted, v.ParseTrusted} {
			if err := parse(bytes.TrimSpace(line)); err != nil || !reflect.DeepEqual(v.Event(), want) {
				t.Errorf("%s came back as %+v, %v", line, v.Event(), err)
			}
		}
	})
}

func FuzzTimeAgreesWithPackageTime(f *testing.F) {
	for _, text := range []string{"2026-11-26T10:30:00Z", "2026-11-26T23:59:59.999999999Z", "0001-01-01T00:00:00.5Z", "2026-02-30T10:30:00Z",
		"2026-11-26T24:00:00Z", "2026-11-26T10:60:00Z", "2026-11-26T10:30:60Z", "2026-11-26T10:30:00.Z", "2026-11-26T10:30:00.1aZ"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := time.Parse(time.RFC3339, text)
		var v View
		for range 2 {
			if v.setUTC([]byte(text)) && (err != nil || !v.Time.Equal(want)) {
				t.Errorf("%q: got %v, want %v, %v", text, v.Time, want, err)
			}
		}
	})
}

func TestTimeSpellings(t *testing.T) {
	want := time.Date(2026, 11, 26, 10, 30, 0, 5e8, time.UTC)
	for _, text := range []string{`"2026-11-26T11:30:00.5+01:00"`, `"2026-11-26 10:30:00.5"`, `"2026-11-26 10:30:00.5+00"`,
		`"2026-11-26T16:00:00.500+0530"`, `1795689000.5`} {
		var v View
		if err := v.Parse([]byte(`{"Key":"a","time":` + text + `}`)); err != nil || !v.Time.Equal(want) {
			t.Errorf("%s: got %v, %v", text, v.Time, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for doc, want := range map[string]string{
		`{"key":"a","time":1795689000000}`: "seconds since 1970", `{"key":["a"]}`: "must be a string", `{"data":1}`: `no "key"`,
		`[1]`: "is an object", `{"key":"a"`: "ends too soon", `{"key":'a'}`: "invalid character", `{"key":"a"} 1`: "more follows",
		`{"data":` + strings.Repeat("[", 1<<20): "max depth",
	} {
		if err := new(View).Parse([]byte(doc)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", doc, err, want)
		}
	}
}
