package event

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 11, 26, 13, 0, 0, 123e6, time.FixedZone("", 3600))

func TestLineKeepsDataAsWritten(t *testing.T) {
	e := Event{ID: "x", Key: "ui.клик", Time: noon, Service: `a"b`, Host: "<h>",
		Data: []byte("{\r\n \"n\": 18446744073709551617,\n \"s\": \"日本 <\\u00e9>\", \"f\": 1.10\n}")}
	got, err := e.AppendLine(nil)
	want := `{"id":"x","key":"ui.клик","time":"2026-11-26T12:00:00.123Z","service":"a\"b","host":"<h>",` +
		`"data":{"n":18446744073709551617,"s":"日本 <\u00e9>","f":1.10}}` + "\n"
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestBadEventsAreRefused(t *testing.T) {
	for want, e := range map[string]Event{
		"empty word":      {Key: "a..b", Time: noon, Data: []byte("1")},
		"'*' is not":      {Key: "a.*", Time: noon, Data: []byte("1")},
		"' ' is not":      {Key: "a b", Time: noon, Data: []byte("1")},
		"limit is 255":    {Key: strings.Repeat("k", 256), Time: noon, Data: []byte("1")},
		"not valid JSON":  {Key: "a", Time: noon, Data: []byte("{")},
		"not valid UTF-8": {Key: "a", Time: noon, Data: []byte("\"\xff\"")},
		"no time":         {Key: "a", Data: []byte("1")},
		"year 12026":      {Key: "a", Time: noon.AddDate(10000, 0, 0), Data: []byte("1")},
	} {
		got, err := e.AppendLine([]byte("kept"))
		if err == nil || !strings.Contains(err.Error(), want) || string(got) != "kept" {
			t.Errorf("got %q, %v; want an error with %q", got, err, want)
		}
	}
	if CheckPublishKey("capture.x") == nil || CheckPublishKey("captured.x") != nil {
		t.Error("exactly the keys under capture. are reserved")
	}
}

func TestCapturesMayBeLarger(t *testing.T) {
	for key, limit := range map[string]int{"a": 1 << 20, "capture.a": 4 << 20} {
		e := Event{Key: key, Time: noon, Data: []byte("1")}
		small, _ := e.AppendLine(nil)
		e.Data = []byte(strings.Repeat("1", limit-len(small)+2))
		if line, err := e.AppendLine(nil); err != nil || len(line) != limit+1 {
			t.Errorf("%s at the limit: %d bytes, %v", key, len(line), err)
		}
		e.Data = append(e.Data, '1')
		if _, err := e.AppendLine(nil); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s over the limit: %v", key, err)
		}
	}
}

func TestPatternsAgreeWithRegexps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(words ...string) string {
		out := make([]string, 1+rng.IntN(5))
		for i := range out {
			out[i] = words[rng.IntN(len(words))]
		}
		return strings.Join(out, ".")
	}
	toRegexp := strings.NewReplacer(".*", `\.[^.]+`, ".#", `(\.[^.]+)*`, ".", `\.`)
	for range 500 {
		text := draw("a", "b", "ab", "*", "#")
		p, err := ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		re := regexp.MustCompile("^" + toRegexp.Replace("."+text) + "$")
		for range 50 {
			key := draw("a", "b", "ab")
			if want := re.MatchString("." + key); p.Match(key) != want || p.MatchBytes([]byte(key)) != want {
				t.Fatalf("%s on %s: want %v", text, key, want)
			}
		}
	}
	if _, err := ParsePatterns("ui.#", "ui.web*"); err == nil {
		t.Error("a wildcard inside a word was accepted")
	}
}

func FuzzParseID(f *testing.F) {
	s := DeriveSender("a")
	for _, text := range []string{ID{s, 0}.String(), ID{s, math.MaxUint64}.String(), string(s[:]) + "-18446744073709551616",
		string(s[:]) + "-01", "order-17", strings.Repeat("a", 26) + "-1"} {
		f.Add(text, uint64(math.MaxUint64))
	}
	f.Fuzz(func(t *testing.T, text string, n uint64) {
		for _, id := range []ID{{}, {s, 7}} {
			if ok := id.Parse([]byte(text)); ok && (id.String() != text || strings.ToUpper(text) != text) || !ok && id != (ID{}) {
				t.Errorf("%q parsed as %v", text, id)
			}
			if want := (ID{DeriveSender(text), n}); !id.Parse([]byte(want.String())) || id != want {
				t.Errorf("%v parsed as %v", want, id)
			}
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("a\"\\\n\t\x00é日\xff\xe6\x97\ufffd")
	f.Fuzz(func(t *testing.T, s string) {
		var got string
		if err := json.Unmarshal(AppendString(nil, s), &got); err != nil || got != string([]rune(s)) {
			t.Errorf("%q came back as %q, %v", s, got, err)
		}
	})
}
