package jsonscan

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

func FuzzCheckAgreesWithEncodingJSON(f *testing.F) {
	for _, doc := range []string{`{"a":[1,-0.5e+3,true,false,null,{}],"b\u00e9\n":"x"}`, `01`, `1.`, `-`, `1e`, `[1,]`, `{"a"}`,
		`{"a":1,}`, `"\u12g4"`, `"\x"`, "\"\t\"", `tru`, `[}`, ``, ` [ ] `, `{"key":"a","time":1e3}`} {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		if err := Check(doc); (err == nil) != json.Valid(doc) {
			t.Errorf("%q: got %v", doc, err)
		}
	})
}

func TestDepthIsLimitedAsInEncodingJSON(t *testing.T) {
	for _, depth := range []int{10_000, 10_001} {
		doc := slices.Concat(bytes.Repeat([]byte("["), depth), bytes.Repeat([]byte("]"), depth))
		if err := Check(doc); (err == nil) != json.Valid(doc) {
			t.Errorf("%d deep: got %v", depth, err)
		}
	}
}

func TestTextEndStopsWhereJSONSaysSo(t *testing.T) {
	for at := range 20 {
		for c := range 256 {
			for _, filler := range []byte{' ', '!', '#', '[', ']', 0x80, 0xa2, 0xdc, 0xff} {
				text, want := bytes.Repeat([]byte{filler}, 20), 20
				if text[at] = byte(c); c < ' ' || c == '"' || c == '\\' {
					want = at
				}
				if got := TextEnd(text, 0); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}
