package bind_test

import (
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/schema"
)

func TestPairsInLists(t *testing.T) {
	type header struct{ Name, Value string }
	const doc = `[{"stringValue":"hunter2","key":"X-Api-Key"},{"key":"token","n":1.0},["cookie","hunter2"],["cookie",2]]`
	event := &struct {
		Fields []*header
		Maps   []map[string]string
		Tuples [][2]string
		Doc    json.RawMessage
		Type   *typepb.Type
	}{
		[]*header{{"Authorization", "hunter2"}, {"Accept", "*/*"}}, []map[string]string{{"Name": "pwd", "Value": "hunter2"}},
		[][2]string{{"Cookie", "hunter2"}, {"a", "b"}}, json.RawMessage(doc),
		&typepb.Type{Options: []*typepb.Option{{Name: "secret", Value: &anypb.Any{TypeUrl: "hunter2"}}}},
	}
	for path, want := range map[string]string{
		"fields": "[{name:Authorization value:NULL} {name:Accept value:*/*}]", "fields.VALUE": "[NULL */*]", "fields.name": "[Authorization Accept]",
		"maps.Value": "[NULL]", "tuples": "[[Cookie NULL] [a b]]", "type.options.value.@type": "[NULL]",
		"doc": "[{key:X-Api-Key stringValue:NULL} {key:token n:1} [cookie NULL] [cookie 2]]",
	} {
		if got := column(t, event, path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	const want = `[{"key":"X-Api-Key","stringValue":null},{"key":"token","n":1.0},["cookie",null],["cookie",2]]`
	if got, err := bind.New(schema.Secrets{}).AppendJSON(nil, json.RawMessage(doc)); string(got) != want {
		t.Errorf("it is published as %s, %v", got, err)
	}
}

func TestLabelsThatAreProseOrBytes(t *testing.T) {
	type item struct {
		Name  string
		Value int
	}
	event := &struct {
		Items, Many []item
		Kafka       []struct{ Key, Value []byte }
		Upper       []map[string]string
		Form        []struct{ Name, Value string }
	}{
		[]item{{"Chocolate Chip Cookie", 3}, {"Safety Pin", 2}, {"tokens", 120}, {"PIN", 1234}}, make([]item, 20_000),
		[]struct{ Key, Value []byte }{{[]byte("Authorization"), []byte("hunter2")}},
		[]map[string]string{{"NAME": "password", "VALUE": "hunter2"}},
		[]struct{ Name, Value string }{{"New Password", "hunter2"}, {"Access Token", "hunter2"}, {"Fortune Cookie", "a"}},
	}
	for path, want := range map[string]string{
		"items.value": "[3 2 120 NULL]", "kafka.value": "[NULL]", "upper.VALUE": "[NULL]", "form.value": "[NULL NULL a]",
		"items": "[{name:Chocolate Chip Cookie value:3} {name:Safety Pin value:2} {name:tokens value:120} {name:PIN value:NULL}]",
		"kafka": "[{key:0x417574686f72697a6174696f6e value:NULL}]", "many.value": "[0" + strings.Repeat(" 0", 19_999) + "]",
	} {
		if got := column(t, event, path); got != want {
			t.Errorf("%s is %.200s, want %.200s", path, got, want)
		}
	}
}
