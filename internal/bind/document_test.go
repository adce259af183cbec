package bind_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

func readJSON(doc string, path ...string) engine.Value {
	var d bind.Document
	d.Reset([]byte(doc))
	return bind.New(schema.Secrets{}).JSONPath(path)(&d)
}

func TestJSONPaths(t *testing.T) {
	const doc = ` { "A" : 1, "a": 2 , "a": 3, "Mixed": {"s": "x\"}\u00e9", "e": {}, "n": null}, "q\u0031": true,
		"big": 18446744073709551615, "least": -9223372036854775808, "items": [{"id": 1}, {"ID": [2, 3]}, 4],
		"user": {"password": "p", "name": "n"}, "userPin": 7, "url": "http://u:p@h/?token=t"}`
	for path, want := range map[string]string{
		"a": `2`, "A": `1`, "mixed.S": `"x\"}é"`, "mixed.e": `{}`, "mixed.n": `null`, "mixed.s.x": `null`, "q1": `true`,
		"absent": `null`, "big": `18446744073709551615`, "least": `-9223372036854775808`, "items.id": `[1,2,3,null]`,
		"user": `{"name":"n","password":null}`, "user.password": `null`, "userpin": `null`,
		"url": `"http://REDACTED@h/?token=REDACTED"`,
	} {
		if got := string(engine.AppendJSON(nil, readJSON(doc, strings.Split(path, ".")...))); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestJSONScalarsDoNotAllocate(t *testing.T) {
	b, doc := bind.New(schema.Secrets{}), []byte(`{"s":"text","o":{"f":-1.25,"e":1e300},"n":1234567890123456789,"ok":true}`)
	var paths []func(*bind.Document) engine.Value
	for _, path := range []string{"n", "o.f", "o.e", "s", "OK", "absent"} {
		paths = append(paths, b.JSONPath(strings.Split(path, ".")))
	}
	var d bind.Document
	if n := testing.AllocsPerRun(10, func() {
		d.Reset(doc)
		for _, read := range paths {
			read(&d)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestJSONFloatsAreRoundedAsStrconvDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		text := strconv.FormatFloat((rng.Float64()-0.5)*math.Pow10(rng.IntN(16)), 'f', 1+rng.IntN(16), 64)
		if want, _ := strconv.ParseFloat(text, 64); readJSON(text).Float() != want {
			t.Fatalf("%s reads as %v", text, readJSON(text).Float())
		}
	}
}

func TestAppendJSONHidesSecretsAndKeepsTheRest(t *testing.T) {
	type login struct {
		UserName string
		Email    string `scrub:"redact"`
		Extra    map[string]int
	}
	b := bind.New(schema.NewSecrets([]string{"salary"}))
	for want, v := range map[string]any{
		`{"email":null,"extra":{"api_key":null,"n":1},"user_name":"é"}`: login{"é", "e", map[string]int{"api_key": 5, "n": 1}},
		`{"z":123456789012345678901234567890,"l":[{"Salary":null},1.10,[]],"urls":["/?pwd=REDACTED"]}`: json.RawMessage(
			` {"z": 123456789012345678901234567890, "l": [{"S\u0061lary": {"a": 1}}, 1.10, [ ]], "urls": ["/?pwd=1"]} `),
	} {
		if got, err := b.AppendJSON(nil, v); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	for _, bad := range []string{`{"a":`, strings.Repeat("[", 50) + strings.Repeat("]", 50)} {
		if got, err := b.AppendJSON(nil, json.RawMessage(bad)); err == nil {
			t.Errorf("%s gave %s", bad, got)
		}
	}
}

// FuzzDocument checks that no text makes the scanner panic, and that it agrees with encoding/json.
func FuzzDocument(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1,"x\\"]},"c":-0.5e3}`, `{"a":"`, `{"`, `{"a" `, `[{"a":1},]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		readJSON(doc)
		readJSON(doc, "a", "b")
		masked, err := bind.New(schema.Secrets{}).AppendJSON(nil, json.RawMessage(doc))
		var got, want any
		if err != nil || json.Unmarshal([]byte(doc), &want) != nil || strings.Contains(string(masked), "null") || strings.Contains(string(masked), schema.Redacted) {
			return
		}
		if err := json.Unmarshal(masked, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s became %s: %v", doc, masked, err)
		}
	})
}
