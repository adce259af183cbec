package sql_test

import (
	"math"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type (
	fields  = []*scrubv1.Field
	streams = map[string]*scrubv1.StreamSchema
	object  = map[string]any
)

func column(name string, kind schema.Kind) *scrubv1.Field { return schema.Column(name, kind, "") }

func structColumn(name string, index uint32) *scrubv1.Field {
	return &scrubv1.Field{Name: name, Type: &scrubv1.Type{Kind: schema.Struct, StructIndex: index}}
}

func repeated(f *scrubv1.Field) *scrubv1.Field {
	f.Type = &scrubv1.Type{Kind: schema.List, Element: f.GetType()}
	return f
}

func secret(name string) *scrubv1.Field {
	f := column(name, schema.String)
	f.Secret = true
	return f
}

var bidSchema = &scrubv1.StreamSchema{
	Name: "bid",
	Columns: fields{
		column("id", schema.Int), column("exchange", schema.String), column("price", schema.Float), column("won", schema.Bool),
		column("latency", schema.Duration), secret("email"), structColumn("user", 0), repeated(structColumn("items", 1)),
		repeated(column("tags", schema.String)), schema.TextMapColumn("attrs", ""),
	},
	Structs: []*scrubv1.StructType{
		{Fields: fields{column("country", schema.String), column("age", schema.Int), secret("password"), column("id", schema.Int)}},
		{Fields: fields{column("id", schema.Int), repeated(column("codes", schema.String)), secret("token")}},
	},
	SecretNames: []string{"iban"},
}

// Two builds of one stream: the second adds a column and changes another's type.
var (
	jobV1 = &scrubv1.StreamSchema{Name: "job", Columns: fields{column("name", schema.String), column("size", schema.Int)}}
	jobV2 = &scrubv1.StreamSchema{Name: "job", Columns: fields{column("name", schema.String), column("size", schema.String), column("queue", schema.String)}}
)

var grpcSchema = &scrubv1.StreamSchema{
	Name: "grpc.server",
	Columns: fields{
		column("method", schema.String), column("code", schema.String), column("error", schema.String),
		column("duration_ms", schema.Float), schema.TextMapColumn("metadata", ""),
	},
	Variants: []*scrubv1.Variant{
		{Method: "/shop.Cart/Get", Columns: fields{structColumn("request", 0), structColumn("response", 2)}},
		{Method: "/shop.Pay/Charge", Columns: fields{structColumn("request", 1), structColumn("response", 2)}},
	},
	Structs: []*scrubv1.StructType{
		{Fields: fields{column("id", schema.Int), structColumn("user", 3)}},
		{Fields: fields{column("id", schema.String), column("cents", schema.Int), secret("card_number"), structColumn("user", 3)}},
		{Fields: fields{column("id", schema.Int)}},
		{Fields: fields{column("country", schema.String)}},
	},
}

var eventsSchema = &scrubv1.StreamSchema{Name: "events", Columns: fields{column("key", schema.String), column("data", schema.Dynamic)}}

var keywordColumns = []string{
	"key", "level", "time", "status", "end", "user", "count", "window", "limit", "order", "group", "start", "left", "interval", "from", "名前",
}

func wordsSchema() *scrubv1.StreamSchema {
	s := &scrubv1.StreamSchema{Name: "key-words"}
	for _, name := range keywordColumns {
		s.Columns = append(s.Columns, column(name, schema.Int))
	}
	return s
}

func host(service, name, version string, s streams) schema.Host {
	return schema.Host{Info: &scrubv1.HostInfo{Service: service, Name: name, Labels: map[string]string{"version": version}}, Streams: s}
}

var fleet = []schema.Host{
	host("bidder", "b1", "v1", streams{"bid": bidSchema, "job": jobV1, "key-words": wordsSchema()}),
	host("bidder", "b2", "v2", streams{"bid": bidSchema, "job": jobV2, "broken": {Name: "broken", Error: "chan int is not a struct"}}),
	host("checkout", "c1", "v1", streams{"grpc.server": grpcSchema}),
	host("collector", "k1", "v1", streams{"events": eventsSchema}),
}

// events is by host and stream.
var events = map[string][]object{
	"b1 bid": {
		{
			"id": 1, "exchange": "adx", "price": 1.5, "won": true, "latency": 20 * time.Millisecond, "_time": windowStart,
			"user": object{"country": "DE", "age": 30, "id": 7}, "tags": []any{"new", "mobile"}, "attrs": object{"Slot": "top", "adx": "own"},
			"items": []any{object{"id": 10, "codes": []any{"a", "b"}}, object{"id": 11, "codes": []any{"c"}}},
		},
		{
			"id": 2, "exchange": "adx", "price": 2.5, "won": false, "latency": 300 * time.Millisecond, "_time": windowStart.Add(15 * time.Second),
			"user": object{"country": "FR", "age": 40, "id": 8}, "tags": []any{}, "items": []any{},
		},
		{"id": 3, "exchange": "Rubicon", "price": 4.0, "won": true, "latency": time.Second, "_time": windowStart.Add(30 * time.Second)},
	},
	"b2 bid": {
		{"id": uint64(math.MaxUint64), "exchange": "openx", "won": false, "latency": 40 * time.Millisecond, "user": object{"country": "DE"}},
	},
	"b1 job":       {{"name": "resize", "size": 3}},
	"b2 job":       {{"name": "mail", "size": "large", "queue": "slow"}},
	"b1 key-words": {{"key": 1, "level": 2, "time": 3, "status": 4, "end": 5, "user": 6, "count": 7, "window": 8, "limit": 9, "order": 10, "group": 11, "start": 12, "left": 13, "interval": 14, "from": 15}},
	"c1 grpc.server": {
		{"method": "/shop.Cart/Get", "code": "OK", "duration_ms": 2.0, "request": object{"id": 5, "user": object{"country": "DE"}}, "response": object{"id": 6}},
		{"method": "/shop.Pay/Charge", "code": "Internal", "error": "boom", "duration_ms": 90.0, "request": object{"id": "p-1", "cents": 250}},
	},
	"k1 events": {
		{"key": "ui.click", "data": object{"n": 2, "at": "2026-11-26T10:30:05Z", "ok": true, "userId": "u1", "list": []any{1, 2}, "took": "1.5s"}},
		{"key": "ui.view", "data": object{"n": 0.5, "at": "2026-11-26T09:00:00Z", "ok": false, "userId": 42, "bad": "soon"}},
	},
}

func valueOf(v any) engine.Value {
	switch v := v.(type) {
	case bool:
		return engine.Bool(v)
	case int:
		return engine.Int(int64(v))
	case uint64:
		return engine.Uint(v)
	case float64:
		return engine.Float(v)
	case string:
		return engine.String(v)
	case time.Time:
		return engine.Time(v)
	case time.Duration:
		return engine.Duration(v)
	case []any:
		var list engine.ListBuilder
		for _, element := range v {
			list.Add(valueOf(element))
		}
		return list.Value()
	case object:
		var entries []engine.Entry
		for key, value := range v {
			entries = append(entries, engine.Entry{Key: key, Value: valueOf(value)})
		}
		return engine.Map(entries)
	}
	return engine.Value{}
}
