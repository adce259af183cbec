package bind_test

import (
	"encoding/json"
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
