package diff

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/scrub/scrub/internal/capturetest"
)

func body(s string) Value { return HTTP([]byte(s)) }

func itemType() Type { return Type{capturetest.Method(capturetest.Get).Input(), capturetest.Files()} }

func item(json string) Value { return Message(capturetest.Item(json), itemType()) }

func told(fields []Field) string {
	var lines []string
	for _, f := range fields {
		lines = append(lines, f.String())
	}
	return strings.Join(lines, "; ")
}

func expect(t *testing.T, n *Noise, was, now Value, want string) {
	t.Helper()
	if got := told(n.Compare(was, now)); got != want {
		t.Errorf("comparing %s with %s\ngot  %s\nwant %s", Masked(was), Masked(now), got, want)
	}
}

func TestJSON(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"b":[1.50,100,0]}`, "\ufeff { \"b\": [15e-1, 1E2, -0.0], \"\\u0061\": 1.0 }\n", ``},
		{`{"id":9007199254740993}`, `{"id":9007199254740992}`, `id: 9007199254740993 -> 9007199254740992`},
		{`{"a":{"b":"x"}}`, `{"a":{"b":"y"}}`, `a.b: "x" -> "y"`},
		{`{"a":1,"b":null}`, `{"a":1,"c":[2]}`, `b: missing, was null; c: added, now [2]`},
		{`{"a":1}`, `{"a":"1"}`, `a: 1 -> "1"`},
		{`{"a.b":1}`, `{"a.b":2}`, `a\.b: 1 -> 2`},
		{`{"l":[1,2,3]}`, `{"l":[3,2,1]}`, `l: reordered`},
		{`[0,1,0]`, `[1,1,0]`, `0: 0 -> 1`},
		{`[1,2,3,4]`, `[2,3,4]`, `0: missing, was 1`},
		{`[1,2,1]`, `[2,1]`, `0: missing, was 1`},
		{`[{"k":1,"v":1},{"k":2,"v":2}]`, `[{"k":0,"v":0},{"k":1,"v":1},{"k":2,"v":5}]`, `1.v: 2 -> 5; 0: added, now {"k":0,"v":0}`},
		{`[{"k":1,"v":1},{"k":2,"v":2}]`, `[{"k":2,"v":3},{"k":1,"v":1}]`, `(body): reordered; 1.v: 2 -> 3`},
		{`{"a":1}`, `<h1>Oops</h1>`, `(body): {"a":1} -> "<h1>Oops</h1>"`},
		{"\xff\x00", "\xff\x01\x02", `(body): (2 bytes) -> (3 bytes)`},
		{strings.Repeat("x", 9000) + "old", strings.Repeat("x", 9000) + "new",
			fmt.Sprintf(`(body): "…%sold" -> "…%[1]snew"`, strings.Repeat("x", 40))},
	} {
		expect(t, new(Noise), body(c[0]), body(c[1]), c[2])
	}
}

func TestProtobuf(t *testing.T) {
	const anItem = `"@type":"type.googleapis.com/test.v1.Item"`
	for _, c := range [][3]string{
		{`{"price":-5,"name":"a"}`, `{"price":7}`, `name: missing, was "a"; price: -5 -> 7`},
		{`{"weight":1.5}`, `{}`, `weight: 1.5 -> 0`},
		{`{"tags":["a","b"],"sizes":[-1,2]}`, `{"tags":["b","a"],"sizes":[-1]}`, `tags: reordered; sizes.1: missing, was 2`},
		{`{"attrs":{"a":"1","b":"2"}}`, `{"attrs":{"b":"3"}}`, `attrs.a: missing, was "1"; attrs.b: "2" -> "3"`},
		{`{"parts":[{"id":"x","price":1}]}`, `{"parts":[{"id":"x","price":2}]}`, `parts.0.price: 1 -> 2`},
		{`{"created":"2026-01-02T03:04:05Z"}`, `{"created":"2026-01-02T03:04:06.500Z"}`, `created: "2026-01-02T03:04:05Z" -> "2026-01-02T03:04:06.5Z"`},
		{`{"extra":{` + anItem + `,"name":"a"}}`, `{"extra":{` + anItem + `,"name":"b"}}`, `extra.name: "a" -> "b"`},
	} {
		expect(t, new(Noise), item(c[0]), item(c[1]), c[2])
	}
	expect(t, new(Noise), Stream(capturetest.Items(`{"id":"a","price":1}`, `{"id":"b"}`), itemType()),
		Stream(capturetest.Items(`{"id":"a","price":2}`), itemType()), `[0].price: 1 -> 2; [1]: missing, was {"id":"b"}`)
}

func TestProtobufIsComparedByMeaning(t *testing.T) {
	varint := func(n protowire.Number, v uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), v)
	}
	// Out of order, unpacked, overwritten, and with a default spelled out.
	odd := slices.Concat(capturetest.Item(`{"attrs":{"b":"2"},"price":9}`), varint(10, 2), capturetest.Item(`{"attrs":{"a":"1"},"id":"x"}`), varint(10, 4), varint(3, 0))
	plain := item(`{"id":"x","attrs":{"a":"1","b":"2"},"sizes":[1,2]}`)
	expect(t, new(Noise), plain, Message(odd, itemType()), ``)
	expect(t, new(Noise), plain, Message(append(odd, varint(99, 1)...), itemType()), `#99: added, now "REDACTED"`)
	expect(t, new(Noise), Message(varint(3, 1), Type{}), Message(varint(3, 2), Type{}), `#3: "REDACTED" -> "REDACTED"`)
}

func TestSecretsAreMasked(t *testing.T) {
	var n Noise
	n.Ignore(mustParse(t, "user.nickname"), Redacted)
	for _, pair := range [][2]Value{
		{body(`{"Access-Token":"hunter1"}`), body(`{"Access-Token":"hunter2"}`)},
		{body(`{"credentials":{"a":["hunter1"]}}`), body(`{"credentials":{"a":["hunter2"]}}`)},
		{body(`{}`), body(`{"user":{"password":"hunter2","nickname":"hunter3","next":"/a?api_key=hunter4"}}`)},
		{body(`<input name="csrf_token" value="hunter1">`), body(`<input name="csrf_token" value="hunter2">`)},
		{item(`{"holder":"hunter1"}`), item(`{"holder":"hunter2"}`)},
		{item(`{}`), item(`{"parts":[{"holder":"hunter1","session_token":"hunter2","attrs":{"cookie":"hunter3"}}]}`)},
	} {
		if got := told(n.Compare(pair[0], pair[1])); !strings.Contains(got, "REDACTED") || strings.Contains(got, "hunter") {
			t.Errorf("got %q", got)
		}
	}
}

func TestNoiseIsAsNarrowAsWhatWasSeen(t *testing.T) {
	var n Noise
	n.Learn(body(`{"at":1,"set":["a","b"],"items":[{"id":"r1","p":1}],"by":{"101":1},"hint":0}`),
		body(`{"at":2,"set":["b","a"],"items":[{"id":"r2","p":1}],"by":{"102":1}}`), VariedBefore)
	want := []Ignored{
		{"at", "value", VariedBefore}, {"by.*", "presence", VariedBefore}, {"hint", "presence", VariedBefore},
		{"items.*.id", "value", VariedBefore}, {"set", "order", VariedBefore},
	}
	if got := n.List(); !slices.Equal(got, want) {
		t.Errorf("learned %v", got)
	}
	was := body(`{"at":3,"set":["c","d"],"items":[{"id":"r3","p":1},{"id":"r4","p":2}],"by":{"7":1}}`)
	for now, want := range map[string]string{
		`{"at":4,"set":["d","c"],"items":[{"id":"r5","p":1},{"id":"r6","p":2}],"by":{"8":1},"hint":1}`: ``,
		`{"set":["d","e"],"items":[{"id":"r5","p":1},{"id":"r6","p":2}],"by":{}}`:                      `at: missing, was 3; set.0: "c" -> "e"`,
		`{"at":"4","set":["c","d"],"items":[{"id":"r5","p":2},{"id":"r6","p":1}],"by":{}}`:             `at: 3 -> "4"; items: reordered`,
	} {
		expect(t, &n, was, body(now), want)
	}
}

func TestATimestampIsLearnedWhole(t *testing.T) {
	var n Noise
	n.Learn(item(`{"created":"2026-01-01T00:00:00.1Z"}`), item(`{"created":"2026-01-01T00:00:00.2Z"}`), VariedBefore)
	expect(t, &n, item(`{"created":"2026-01-01T00:00:00.1Z"}`), item(`{"created":"2027-05-05T00:00:00Z"}`), ``)
}

func mustParse(t *testing.T, text string) Pattern {
	t.Helper()
	p, err := ParsePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestIgnore(t *testing.T) {
	was, now := body(`{"id":1,"a.b":1,"items":[{"id":1,"k":1}]}`), body(`{"id":2,"a.b":2,"items":[{"id":2,"k":1}]}`)
	for pattern, want := range map[string][]string{
		"id": {`a\.b`, "items.*.id"}, "items.*.id": {"id", `a\.b`}, "items": {"id", `a\.b`}, "items.0": {"id", `a\.b`},
		"**.id": {`a\.b`}, `a\.b`: {"id", "items.*.id"}, "*": nil, WholeBody: nil, "items.1": {"id", `a\.b`, "items.*.id"},
	} {
		var n Noise
		n.Ignore(mustParse(t, pattern), ByUser)
		var got []string
		for _, f := range n.Compare(was, now) {
			got = append(got, f.Pattern)
		}
		if !slices.Equal(got, want) {
			t.Errorf("ignoring %s left %q, want %q", pattern, got, want)
		}
	}
	for _, bad := range []string{"", "a..b", ".a", "a."} {
		if _, err := ParsePattern(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func randomJSON(r *rand.Rand, depth int) any {
	switch kind := r.IntN(5); {
	case depth == 0 || kind == 0:
		return []any{nil, true, 1.0, 2.0, "1"}[r.IntN(5)]
	case kind < 3:
		list := []any{}
		for range r.IntN(4) {
			list = append(list, randomJSON(r, depth-1))
		}
		return list
	}
	object := map[string]any{}
	for range r.IntN(3) {
		object[string(rune('a'+r.IntN(2)))] = randomJSON(r, depth-1)
	}
	return object
}

func TestJSONDiffersJustWhenItsValueDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		a, b := randomJSON(r, 3), randomJSON(r, 3)
		x, _ := json.Marshal(a)
		y, _ := json.MarshalIndent(b, "", " ")
		if fields := new(Noise).Compare(HTTP(x), HTTP(y)); (len(fields) == 0) != reflect.DeepEqual(a, b) {
			t.Fatalf("%s and %s: %q", x, y, told(fields))
		}
	}
}

func TestADifferenceIsFoundAmongElementsThatDifferInNoise(t *testing.T) {
	list := func(stamp, price int) Value {
		return body(fmt.Sprintf(`[{"at":%d,"in":[{"at":%[1]d},{"price":1}]},{"at":%[1]d,"in":[{"at":%[1]d},{"price":%d}]},{"at":%[1]d}]`, stamp, price))
	}
	var n Noise
	n.Learn(list(1, 5), list(2, 5), VariedBefore)
	if fields := n.Compare(list(1, 5), list(3, 5)); len(fields) > 0 {
		t.Errorf("noise was told: %s", told(fields))
	}
	if fields := n.Compare(list(1, 5), list(3, 6)); len(fields) != 1 || fields[0].String() != "1.in.1.price: 5 -> 6" || fields[0].Count != 1 {
		t.Errorf("got %+v", fields)
	}
}

func TestABodyOfEndlessNestingIsComparedWhole(t *testing.T) {
	deep := strings.Repeat("[", 16<<20)
	if fields := new(Noise).Compare(body(deep+"1"), body(deep+"2")); len(fields) != 1 || fields[0].Path != WholeBody {
		t.Errorf("got %s", told(fields))
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a":[1,{"b":"c"}],"token":1e3}`, `{"a":[{"b":"d"},1]}`)
	f.Add(strings.Repeat("[", 500)+"1"+strings.Repeat("]", 500), strings.Repeat("[", 500)+"2"+strings.Repeat("]", 500))
	f.Fuzz(func(t *testing.T, a, b string) {
		var n Noise
		n.Compare(body(a), body(b))
		n.Learn(body(a), body(b), VariedBefore)
		if fields := n.Compare(body(a), body(a)); len(fields) > 0 {
			t.Errorf("%q differs from itself: %s", a, told(fields))
		}
	})
}

// FuzzProtobuf holds that messages which the protobuf library tells apart are never called equal.
func FuzzProtobuf(f *testing.F) {
	f.Add(capturetest.Item(`{"id":"a","sizes":[1],"attrs":{"k":"v"},"parts":[{"price":2}]}`), capturetest.Item(`{"tags":["x"],"weight":2}`))
	f.Add(capturetest.Item(`{"extra":{"@type":"x/test.v1.Item","id":"a"}}`), capturetest.Item(`{"created":"2026-01-01T00:00:00Z"}`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		new(Noise).Compare(Message(a, Type{}), Message(b, Type{}))
		if len(new(Noise).Compare(Message(a, itemType()), Message(b, itemType()))) > 0 {
			return
		}
		var decoded [2]proto.Message
		for i, data := range [][]byte{a, b} {
			m := dynamicpb.NewMessage(itemType().Message)
			if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, m) != nil {
				return
			}
			// These are equal by what they hold, where the library goes by their fields.
			for _, number := range []protowire.Number{5, 8, 9} {
				m.Clear(m.Descriptor().Fields().ByNumber(number))
			}
			decoded[i] = m
		}
		if !proto.Equal(decoded[0], decoded[1]) {
			t.Errorf("%x and %x were called equal", a, b)
		}
	})
}

func TestManyDifferencesAreCutAndStillCount(t *testing.T) {
	object := func(value int) Value {
		members := map[string]int{}
		for i := range 2 * maxNoise {
			members[fmt.Sprint("key", i)] = value
		}
		data, _ := json.Marshal(members)
		return HTTP(data)
	}
	var n Noise
	fields := n.Compare(object(1), object(2))
	n.Learn(object(1), object(3), VariesBaseline)
	if len(fields) != maxFields+1 || len(n.Filter(fields)) != 1 {
		t.Errorf("%d fields, of which %d are left", len(fields), len(n.Filter(fields)))
	}
}
