package sql_test

import (
	"testing"

	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestPlansSayWhetherTheyReadMessagesWhole(t *testing.T) {
	structs := []*scrubv1.StructType{
		{Fields: fields{
			column("id", schema.Int), structColumn("user", 1), repeated(structColumn("items", 1)),
			repeated(column("tags", schema.String)), column("detail", schema.Dynamic),
		}},
		{Fields: fields{column("name", schema.String)}},
	}
	calls := &scrubv1.StreamSchema{
		Name: "grpc.server", Columns: fields{column("method", schema.String)}, Structs: structs,
		Variants: []*scrubv1.Variant{{Method: "/s/M", Columns: fields{structColumn("request", 0), structColumn("response", 1)}}},
	}
	own := &scrubv1.StreamSchema{Name: "own", Columns: fields{structColumn("request", 0)}, Structs: structs}
	hosts := []schema.Host{host("s", "h", "v1", streams{"grpc.server": calls, "own": own})}
	const from, join = " FROM grpc.server", " FROM own o JOIN grpc.server g USING (_request_id)"
	for text, want := range map[string]bool{
		"SELECT *" + from: false,
		"SELECT request.id, request.user.name, request.tags" + from:           false,
		"SELECT request.items.name, request.items[1].name" + from:             false,
		"SELECT length(request.items)" + from + " WHERE request.user IS NULL": false,
		"SELECT request, request.* FROM own":                                  false,
		"SELECT o.request, g.request.id, g.*" + join:                          false,

		"SELECT request" + from:                                                  true,
		"SELECT REQUEST" + from:                                                  true,
		"SELECT s.response" + from + " s":                                        true,
		"SELECT response.*" + from:                                               true,
		"SELECT request.user" + from:                                             true,
		"SELECT request['user'].*" + from:                                        true,
		"SELECT request.items[1]" + from:                                         true,
		"SELECT request.detail" + from:                                           true,
		"SELECT CAST(request AS text)" + from:                                    true,
		"SELECT length(CAST(request AS text))" + from:                            true,
		"SELECT topk(CAST(request AS text), 5)" + from:                           true,
		"SELECT count(*)" + from + " GROUP BY CAST(request AS text)":             true,
		"SELECT method" + from + " WHERE CAST(request AS text) LIKE '%a%'":       true,
		"SELECT count(*) FILTER (WHERE CAST(request AS text) > 'a')" + from:      true,
		"SELECT request.items[length(CAST(response AS text))].name" + from:       true,
		"SELECT CASE WHEN method = 'a' THEN request END" + from:                  true,
		"SELECT g.request" + join:                                                true,
		"SELECT g.response.*" + join:                                             true,
		"SELECT g.method" + join + " WHERE CAST(g.request AS text) LIKE '%ann%'": true,
		"SELECT *" + from + " INTO 'capture.*'":                                  true,
	} {
		if plan, err := sql.Compile(text, hosts, sql.Limits{}); err != nil || plan.ReadsWholeCalls() != want {
			t.Errorf("%s: whole is %v, want %v; %v", text, plan.ReadsWholeCalls(), want, err)
		}
	}
}
