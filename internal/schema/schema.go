// Package schema describes streams to the rest of Scrub: the kinds of value, the columns that every
// stream has, and which names are secret. Hosts build schemas; the SQL checker reads them.
package schema

import (
	"crypto/sha256"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Kind is the type of a column, an expression or a value.
type Kind = scrubv1.Kind

// The kinds, as the protocol describes them.
const (
	Null     = scrubv1.Kind_KIND_UNSPECIFIED
	Bool     = scrubv1.Kind_KIND_BOOL
	Int      = scrubv1.Kind_KIND_INT
	Float    = scrubv1.Kind_KIND_FLOAT
	String   = scrubv1.Kind_KIND_STRING
	Bytes    = scrubv1.Kind_KIND_BYTES
	Time     = scrubv1.Kind_KIND_TIME
	Duration = scrubv1.Kind_KIND_DURATION
	List     = scrubv1.Kind_KIND_LIST
	Map      = scrubv1.Kind_KIND_MAP
	Struct   = scrubv1.Kind_KIND_STRUCT
	Dynamic  = scrubv1.Kind_KIND_DYNAMIC
)

var kindNames = map[Kind]string{
	Null: "null", Bool: "bool", Int: "int", Float: "float", String: "text", Bytes: "bytes", Time: "time",
	Duration: "duration", List: "list", Map: "map", Struct: "struct", Dynamic: "dynamic",
}

// KindName is what users call a kind.
func KindName(k Kind) string { return kindNames[k] }

// The names of the columns that every stream has.
const (
	TimeColumn      = "_time"
	RequestIDColumn = "_request_id"
	ServiceColumn   = "_service"
	HostColumn      = "_host"
	LabelsColumn    = "_labels"
)

// SystemColumns describes the columns that every stream has.
func SystemColumns() []*scrubv1.Field {
	return []*scrubv1.Field{
		Column(TimeColumn, Time, "When the event was logged, on the control plane's clock"),
		Column(RequestIDColumn, String, "The request that the event belongs to"),
		Column(ServiceColumn, String, "The host's service"),
		Column(HostColumn, String, "The host's name"),
		TextMapColumn(LabelsColumn, "The host's labels"),
	}
}

// Column describes a column of a kind that contains nothing.
func Column(name string, kind Kind, doc string) *scrubv1.Field {
	return &scrubv1.Field{Name: name, Type: &scrubv1.Type{Kind: kind}, Doc: doc}
}

// TextMapColumn describes a column that maps text to text.
func TextMapColumn(name, doc string) *scrubv1.Field {
	f := Column(name, Map, doc)
	f.Type.Element = &scrubv1.Type{Kind: String}
	return f
}

// Host is a host with its streams, by name. Hosts of one build may share schemas.
type Host struct {
	Info    *scrubv1.HostInfo
	Streams map[string]*scrubv1.StreamSchema
}

// Hash names a schema by its content.
func Hash(s *scrubv1.StreamSchema) (string, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16]), nil
}
