package redact_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/scrub/scrub/internal/redact"
	"github.com/scrub/scrub/internal/schema"
)

var redactor = redact.New(schema.NewSecrets([]string{"salary", "extendee"}))

// outcome spells what is left, and then each omission, or else why nothing is.
func outcome(kept string, omitted redact.Omissions, failure redact.Reason) string {
	short := func(r redact.Reason) string { return strings.TrimPrefix(r.String(), "CAPTURE_OMISSION_REASON_") }
	if failure != redact.Kept {
		return short(failure)
	}
	for _, o := range omitted {
		kept += fmt.Sprintf(" -%s:%s", o.Path, short(o.Reason))
	}
	return kept
}

func TestBody(t *testing.T) {
	const js, form = "application/problem+json; charset=utf-8", "application/x-www-form-urlencoded"
	var many strings.Builder
	for i := range 200 {
		fmt.Fprintf(&many, `"u%d":{"pin":1},`, i)
	}
	for _, c := range [][3]string{
		{js, " {\"a\" : 1.0e3,\r\n \"page_token\": \"x\"}\n", " {\"a\" : 1.0e3,\r\n \"page_token\": \"x\"}\n"},
		{js, `{"token":1,"pwd":{"pin":2},"a":3,"salary":4}`, `{"a":3} -token:SECRET -pwd:SECRET -salary:SECRET`},
		{js, `{"a":1,"token":2,"b":3,"token":4}`, `{"a":1,"b":3} -token:SECRET`},
		{js, `{"pass\u0077ord":"x"}`, `{} -password:SECRET`},
		{js, `{"token":null,"secret":""}`, `{"token":null,"secret":""}`},
		{js, `{"a.b":[[{"apiKey":1}]]}`, `{"a.b":[[{}]]} -a\.b.*.*.apiKey:SECRET`},
		{js, `["a","/x?n=1\u0026token=2","b"]`, `["a","b"] -*:SECRET`},
		{js, `{"a":"/x;jsessionid=1","b":"/x?pwd[new]=1","c":"/x?v=%7B%22pin%22:1%7D"}`, `{} -a:SECRET -b:SECRET -c:SECRET`},
		{js, `{"inner":"{\"password\":1}"}`, `{} -inner:SECRET`},
		{js, `{"a":"sent {\"pwd\": 1}","b":"{}\n{\"pin\":1}","c":"\"{\\\"otp\\\":1}\"","d":"a \"token\""}`, `{"d":"a \"token\""} -a:SECRET -b:SECRET -c:SECRET`},
		{js, `{"h":[{"name":"Cookie","value":"x"},{"name":"a","value":1},{"Values":[{"pin":1}],"Key":"pwd","name":"b"}]}`, `{"h":[{"name":"a","value":1}]} -h.*:SECRET -h.*.Values.*.pin:SECRET`},
		{js, `[{"name":"token"},{"name":"token","value":""},{"name":{"a":"token"},"value":1}]`, `[{"name":"token"},{"name":"token","value":""},{"name":{"a":"token"},"value":1}]`},
		{js, `{"h":[["a","b"],["Cookie","x"],["pin",1]],"sort":["token","asc"]}`, `{"h":[["a","b"],["pin",1]],"sort":["token","asc"]} -h.*:SECRET`},
		{js, `{"env":"{\"key\":\"pwd\",\"value\":1}"}`, `{} -env:SECRET`},
		{js, `{"key":"db_password","value":"x"}`, "SECRET"},
		{js, `"https://ada:x@shop.test"`, "SECRET"},
		{js, `{"a":1}{"password":2}`, "UNPARSED"},
		{js, strings.Repeat("[", 1<<20), "UNPARSED"},
		{js, "{" + many.String() + `"a":1}`, "TOO_LARGE"},
		{"text/plain", `{"otp":1}`, `{} -otp:SECRET`},
		{"text/plain", `123456`, "UNPARSED"},
		{form, "token=1&a=%20+&card%5Bcvv%5D=2&credentials[0][v]=3&b", "a=%20+&b -token:SECRET -card[cvv]:SECRET -credentials[0][v]:SECRET"},
		{form, "payload=%7B%22token%22%3A1%7D&next=%2F%3Ftoken%3D1&a=1;pwd=2", " -payload:SECRET -next:SECRET -a:SECRET"},
		{form, "<a b='1'><password>x</password></a>", "UNPARSED"},
	} {
		var omitted redact.Omissions
		kept, failure := redactor.Body([]byte(c[1]), redact.FormatOf(c[0], nil), &omitted)
		if got := outcome(string(kept), omitted, failure); got != c[2] {
			t.Errorf("%.80s\n got %.200s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestTarget(t *testing.T) {
	for target, want := range map[string]string{
		"/a@b?&x=%zz&":                          "/a@b?&x=%zz&",
		"/a?key=0123456789abcdef01234567&key=b": "/a?key=b -key:SECRET",
		"/a?":                                   "/a?",
		"/a?Access-Token=1":                     "/a -Access-Token:SECRET",
		"/a;v=1;jsessionid=2/b?c=3":             "/a;v=1/b?c=3 -jsessionid:SECRET",
		"http://ada:x@shop.test/?pwd=1":         "http://shop.test/ -userinfo:SECRET -pwd:SECRET",
	} {
		var omitted redact.Omissions
		kept, failure := redactor.Target(target, &omitted)
		if got := outcome(kept, omitted, failure); got != want {
			t.Errorf("%s\n got %s\nwant %s", target, got, want)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// nested has maps, lists, a Struct, and an Any within an Any.
func nested(secrets bool) *typepb.Type {
	field, extra := &descriptorpb.FieldDescriptorProto{Name: new("f")}, ""
	if secrets {
		field.Extendee, extra = new(strings.Repeat("hunter2", 50)), `, "api_key": "hunter2", "next": "/?token=hunter2"`
		field.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 900, protowire.BytesType), "hunter2"))
	}
	settings := &structpb.Struct{}
	must(0, protojson.Unmarshal([]byte(`{"list": [{"a": 1`+extra+`}]}`), settings))
	if !secrets {
		settings.GetFields()["list"].GetListValue().GetValues()[0].GetStructValue().Fields["next"] = &structpb.Value{}
	}
	m := &typepb.Type{Name: "t", Oneofs: []string{"after"}, Options: []*typepb.Option{
		{Value: must(anypb.New(must(anypb.New(field))))}, {Value: must(anypb.New(settings))}, {Name: "foreign"},
	}}
	if secrets {
		m.Options[2].Value = &anypb.Any{TypeUrl: "example.test/no.Such", Value: []byte("hunter2")}
	}
	return m
}

func TestMessage(t *testing.T) {
	var omitted redact.Omissions
	kept, failure := redactor.Message(must(proto.Marshal(nested(true))), nested(true).ProtoReflect().Descriptor(), &omitted)
	got := &typepb.Type{}
	if err := proto.Unmarshal(kept, got); err != nil || bytes.Contains(kept, []byte("hunter2")) || !proto.Equal(unpacked(got), unpacked(nested(false))) {
		t.Errorf("%v\n got %v\nwant %v", err, got, nested(false))
	}
	const inStruct = "options.*.value.fields.list.list_value.values.*.struct_value.fields."
	for _, want := range []string{
		"options.*.value.extendee:SECRET", "options.*.value:UNKNOWN_FIELDS", "options.*.value:UNPARSED",
		inStruct + "api_key:SECRET", inStruct + "next.string_value:SECRET",
	} {
		if list := outcome("", omitted, failure); len(omitted) != 5 || !strings.Contains(list, " -"+want) {
			t.Errorf("%s is not one of five omissions:%s", want, list)
		}
	}
}

func TestMessageWithPairs(t *testing.T) {
	list := &structpb.ListValue{}
	must(0, protojson.Unmarshal([]byte(`[{"name": "Cookie", "value": "hunter2"}, {"name": "Ginger Cookie", "value": "kept"}, ["pwd", "hunter2"], ["pwd", "a", "b"]]`), list))
	m := &typepb.Type{Options: []*typepb.Option{
		{Name: "Authorization", Value: must(anypb.New(structpb.NewStringValue("hunter2")))}, {Name: "token"}, {Name: "a", Value: must(anypb.New(list))},
	}}
	var omitted redact.Omissions
	kept, failure := redactor.Message(must(proto.Marshal(m)), m.ProtoReflect().Descriptor(), &omitted)
	must(0, proto.Unmarshal(kept, m))
	if len(m.GetOptions()) != 2 || bytes.Contains(kept, []byte("hunter2")) || !bytes.Contains(kept, []byte("kept")) {
		t.Errorf("what is left is %v", m)
	}
	if got := outcome("", omitted, failure); got != " -options.*:SECRET -options.*.value.values.*.struct_value:SECRET -options.*.value.values.*.list_value:SECRET" {
		t.Error(got)
	}
}

// unpacked settles the order of the map inside the second Any.
func unpacked(m *typepb.Type) *typepb.Type {
	packed := m.GetOptions()[1].GetValue()
	packed.Value = must(proto.MarshalOptions{Deterministic: true}.Marshal(must(packed.UnmarshalNew())))
	return m
}

// What is kept must decode, and have nothing more to cut.
func FuzzMessage(f *testing.F) {
	f.Add(must(proto.Marshal(nested(true))))
	d := nested(true).ProtoReflect().Descriptor()
	f.Fuzz(func(t *testing.T, data []byte) {
		var omitted, more redact.Omissions
		kept, failure := redactor.Message(bytes.Clone(data), d, &omitted)
		if failure != redact.Kept {
			return
		}
		if proto.Unmarshal(data, &typepb.Type{}) == nil && proto.Unmarshal(kept, &typepb.Type{}) != nil {
			t.Fatalf("%q no longer decodes", kept)
		}
		if again, _ := redactor.Message(bytes.Clone(kept), d, &more); !bytes.Equal(again, kept) || omitted == nil && !bytes.Equal(kept, data) {
			t.Fatalf("%q became %q, and then %q", data, kept, again)
		}
	})
}

// encoding/json is the judge of what is JSON, and of which keys are left.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2.5e+3,"\u00e9",{"token":{"b":null}}],"pin":true,"c":"/?pwd=1"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var omitted redact.Omissions
		kept, failure := redactor.JSON(bytes.Clone(data), &omitted)
		if failure != redact.Kept {
			if failure == redact.Unparsed && json.Valid(data) && len(data) < 200 {
				t.Fatalf("%q is JSON", data)
			}
			return
		}
		if !json.Valid(data) || !json.Valid(kept) || omitted == nil && !bytes.Equal(kept, data) {
			t.Fatalf("%q became %q", data, kept)
		}
		var doc any
		if _ = json.Unmarshal(kept, &doc); holdsSecret(doc) {
			t.Fatalf("%q holds a secret", kept)
		}
	})
}

func holdsSecret(doc any) (found bool) {
	switch doc := doc.(type) {
	case []any:
		for _, element := range doc {
			found = found || holdsSecret(element)
		}
	case map[string]any:
		for key, value := range doc {
			found = found || holdsSecret(value) || (schema.Secrets{}).Has(key) && value != nil && value != ""
		}
	}
	return found
}
