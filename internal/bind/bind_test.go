package bind_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/engine/enginetest"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type Audit struct {
	By   string
	Name string // hidden by Order.Name
}

type vault struct{ Combination string }

type Item struct {
	ID   int
	Tags []string
}

type User struct {
	Country  string
	Email    string `scrub:"redact"`
	Password string `json:"pw"`
	Manager  *User
}

type Order struct {
	*Audit
	vault     `scrub:"redact"`
	Name      string `json:"title,omitempty" doc:"What it is called"`
	Named     string `json:"name"`
	Small     int8
	Big       uint64
	Ratio     float32
	Paid      *bool
	At, Never time.Time
	Took      time.Duration
	Blob      []byte
	Digest    [2]byte
	User      *User
	Nobody    *User
	Items     []Item
	Attrs     map[string]any
	ByID      map[int]string
	Header    http.Header
	Addr      netip.Addr
	Link      *url.URL
	ReturnURL string
	Body      json.RawMessage
	Err       error
	Stamp     *timestamppb.Timestamp
	Code      descriptorpb.FieldDescriptorProto_Type
	Skipped   string `scrub:"-"`
	Unsent    string `json:"-"`
	Callback  func()
	private   string
}

func newOrder() *Order {
	user := &User{Country: "DE", Email: "hunter2", Password: "hunter2"}
	user.Manager = user
	return &Order{
		Audit: &Audit{By: "ops", Name: "inner"}, vault: vault{"hunter2"}, Name: "t", Named: "outer",
		Small: -3, Big: math.MaxUint64, Ratio: 0.1, Paid: new(true),
		At: time.Unix(1, 2500), Took: time.Second, Blob: []byte{1, 2}, Digest: [2]byte{3, 4}, User: user,
		Items:  []Item{{1, []string{"a", "b"}}, {2, []string{"c"}}},
		Attrs:  map[string]any{"n": 1, "apiKey": "hunter2", "who": User{Email: "hunter2"}, "err": errors.New("boom")},
		ByID:   map[int]string{7: "seven"},
		Header: http.Header{"Cookie": {"hunter2"}, "Link": {"</a?token=hunter2>"}},
		Addr:   netip.MustParseAddr("::1"), Link: &url.URL{Path: "/p", RawQuery: "secret=hunter2"}, ReturnURL: "/?jwt=hunter2",
		Body: json.RawMessage(`{"id": 9007199254740993, "auth": {"x": "hunter2"}}`), Err: errors.New("bad"),
		Stamp: timestamppb.New(time.Unix(5, 0)), Code: descriptorpb.FieldDescriptorProto_TYPE_BOOL,
		Skipped: "hunter2", Unsent: "hunter2", private: "hunter2",
	}
}

// column reads a path as a query would, in place if the binder can.
func column[T any](t *testing.T, event *T, path string) string {
	t.Helper()
	plan := &scrubv1.Plan{Version: scrubv1.PlanVersion, Outputs: []*scrubv1.Output{{Name: "x", Expr: &scrubv1.Expr{Op: scrubv1.Op_OP_INPUT}}}}
	input := bind.New(schema.Secrets{}).Input(reflect.TypeFor[T](), strings.Split(path, "."))
	program, err := engine.NewProgram(plan, []engine.Input{input})
	if err != nil {
		t.Fatal(err)
	}
	frame, buffer := &engine.Frame{Event: raw.To(event)}, program.NewBuffer(engine.Stratum{}, nil)
	if verdict := program.Stage(frame.Event, frame); verdict.Failed() {
		return enginetest.Format(verdict)
	}
	buffer.Add(frame.Event, frame)
	return enginetest.Text(plan, enginetest.Finish(t, plan, engine.Limits{}, buffer.Encode()))[0]
}

func TestGoValues(t *testing.T) {
	binder := bind.New(schema.Secrets{})
	for path, want := range map[string]string{
		"title": "t", "NAME": "outer", "by": "ops", "small": "-3", "big": "18446744073709551615", "ratio": "0.1", "paid": "true",
		"at": "1970-01-01T00:00:01.000002Z", "never": "NULL", "took": "1s", "blob": "0x0102", "digest": "0x0304",
		"user.manager.manager.country": "DE", "nobody.country": "NULL", "nobody": "NULL",
		"user":     "{country:DE email:NULL manager:(cycle) pw:NULL}",
		"items.id": "[1 2]", "items.tags": "[a b c]", "items": "[{id:1 tags:[a b]} {id:2 tags:[c]}]",
		"attrs.n": "1", "attrs.err": "boom", "attrs.none": "NULL", "attrs.apiKey": "NULL", "attrs.who.email": "NULL",
		"by_id.7": "seven", "by_id": "{7:seven}", "header.link": "[</a?token=REDACTED]", "header.cookie": "NULL",
		"addr": "::1", "link": "/p?secret=REDACTED", "return_url": "/?jwt=REDACTED",
		"body.id": "9007199254740993", "body": "{auth:NULL id:9007199254740993}", "err": "bad",
		"stamp": "1970-01-01T00:00:05Z", "code": "TYPE_BOOL",
		"combination": "NULL", "user.pw": "NULL", "skipped": "NULL", "unsent": "NULL", "private": "NULL", "title.more": "NULL",
	} {
		if got := column(t, newOrder(), path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
		if got := enginetest.Format(binder.Read(newOrder(), strings.Split(path, "."))); got != want {
			t.Errorf("by reflection, %s is %s, want %s", path, got, want)
		}
	}
	if whole := enginetest.Format(binder.Read(newOrder(), nil)); strings.Contains(whole, "hunter2") || !strings.Contains(whole, "seven") {
		t.Errorf("the whole event is %s", whole)
	}
	for _, field := range bind.Describe[Order]("order").GetColumns() {
		if got := column(t, &Order{}, field.GetName()); strings.HasPrefix(got, "failed") {
			t.Errorf("in a zero event, %s %s", field.GetName(), got)
		}
	}
}

func TestReadsAreBounded(t *testing.T) {
	type chain struct{ Next *chain }
	type fan struct{ A, B *fan }
	var event struct {
		Chain *chain
		Fan   *fan
		Many  []int
		Large []string
		Self  any
		List  []any
	}
	for range 25 { // Shared, not cyclic: 2^25 paths.
		event.Chain, event.Fan = &chain{&chain{event.Chain}}, &fan{event.Fan, event.Fan}
	}
	event.Many, event.Large = make([]int, 1<<20), []string{strings.Repeat("x", 2<<20)}
	event.Self, event.List = &event.Self, []any{nil}
	event.List[0] = event.List
	for path, want := range map[string]string{
		"chain": "32 levels", "fan": "65536 parts", "many": "65536 parts", "large": "1 MiB",
		"self": "(cycle)", "self.x": "32 levels", "list": "[(cycle)]", "list.x": "32 levels",
	} {
		if got := column(t, &event, path); !strings.Contains(got, want) {
			t.Errorf("%s is %.100s, want %s", path, got, want)
		}
	}
}

const testFile = `
name: "bindtest.proto" package: "bindtest" syntax: "proto3"
dependency: ["google/protobuf/any.proto", "google/protobuf/duration.proto", "google/protobuf/struct.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "Tier" value { name: "FREE" number: 0 } value { name: "GOLD" number: 1 } }
message_type {
  name: "Account"
  field { name: "id" number: 1 type: TYPE_FIXED64 }
  field { name: "phone" number: 2 type: TYPE_STRING options { debug_redact: true } }
  field { name: "new_password" number: 3 type: TYPE_STRING }
  field { name: "tier" number: 4 type: TYPE_ENUM type_name: ".bindtest.Tier" }
  field { name: "friends" number: 5 type: TYPE_MESSAGE type_name: ".bindtest.Account" label: LABEL_REPEATED }
  field { name: "notes" number: 6 type: TYPE_MESSAGE type_name: ".bindtest.Account.NotesEntry" label: LABEL_REPEATED }
  field { name: "extra" number: 7 type: TYPE_MESSAGE type_name: ".google.protobuf.Any" label: LABEL_REPEATED }
  field { name: "wait" number: 8 type: TYPE_MESSAGE type_name: ".google.protobuf.Duration" }
  field { name: "doc" number: 9 type: TYPE_MESSAGE type_name: ".google.protobuf.Struct" }
  field { name: "age" number: 10 type: TYPE_MESSAGE type_name: ".google.protobuf.Int32Value" }
  field { name: "basic" number: 11 type: TYPE_STRING oneof_index: 0 }
  oneof_decl { name: "credential" }
  nested_type {
    name: "NotesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_STRING }
  }
}`

var accountType = func() *dynamicpb.Message {
	file := &descriptorpb.FileDescriptorProto{}
	if err := prototext.Unmarshal([]byte(testFile), file); err != nil {
		panic(err)
	}
	descriptor, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
	if err != nil {
		panic(err)
	}
	m := dynamicpb.NewMessage(descriptor.Messages().Get(0))
	if err := protoregistry.GlobalTypes.RegisterMessage(m.Type()); err != nil {
		panic(err)
	}
	return m
}()

func TestMessages(t *testing.T) {
	account := proto.Clone(accountType)
	if err := prototext.Unmarshal([]byte(`
		id: 18446744073709551615 phone: "hunter2" new_password: "hunter2" basic: "hunter2" tier: 9
		friends { id: 1 tier: GOLD phone: "hunter2" } friends { age { value: 4 } }
		notes { key: "color" value: "red" } notes { key: "Api-Key" value: "hunter2" }
		extra { [type.googleapis.com/bindtest.Account] { id: 5 phone: "hunter2" } }
		extra { type_url: "x/unknown.Type" value: "hunter2" }
		wait { seconds: 2 }
		doc { fields { key: "n" value { number_value: 1.5 } } fields { key: "token" value { string_value: "hunter2" } } }`), account); err != nil {
		t.Fatal(err)
	}
	binder := bind.New(schema.Secrets{})
	for path, want := range map[string]string{
		"ID": "18446744073709551615", "tier": "9", "friends.tier": "[GOLD FREE]", "friends.age": "[NULL 4]", "age": "NULL",
		"notes.color": "red", "notes.none": "NULL", "notes": "{Api-Key:NULL color:red}", "extra.id": "[5 NULL]",
		"extra.@type": "[type.googleapis.com/bindtest.Account x/unknown.Type]", "wait": "2s", "doc.n": "1.5", "doc": "{n:1.5 token:NULL}",
		"phone": "NULL", "new_password": "NULL", "basic": "NULL", "extra.phone": "[NULL NULL]", "notes.Api-Key": "NULL",
	} {
		if got := enginetest.Format(binder.Read(account, strings.Split(path, "."))); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
		if got := enginetest.Format(binder.MessagePath(strings.Split(path, "."))(account)); got != want {
			t.Errorf("as a message, %s is %s, want %s", path, got, want)
		}
	}
	if whole := enginetest.Format(binder.Read(account, nil)); strings.Contains(whole, "hunter2") || strings.Contains(whole, "68756e") {
		t.Errorf("the whole message is %s", whole)
	}
}

func TestDescribe(t *testing.T) {
	var got []string
	for _, c := range bind.Describe[Order]("order").GetColumns() {
		got = append(got, c.GetName()+":"+schema.KindName(c.GetType().GetKind())+map[bool]string{true: "!"}[c.GetSecret()])
	}
	const want = "title:text name:text small:int big:int ratio:float paid:bool at:time never:time took:duration blob:bytes " +
		"digest:bytes user:struct nobody:struct items:list attrs:map by_id:map header:map addr:text link:text return_url:text " +
		"body:dynamic err:text stamp:time code:text by:text combination:text!"
	if got := strings.Join(got, " "); got != want {
		t.Errorf("the columns are\n%s, want\n%s", got, want)
	}
	type endless []endless
	type clash struct {
		Host string `json:"_host"`
	}
	if s := bind.Describe[struct{ E endless }]("s"); s.GetError() != "" {
		t.Errorf("a recursive slice type: %s", s.GetError())
	}
	for _, s := range []*scrubv1.StreamSchema{bind.Describe[int]("s"), bind.Describe[map[string]int]("s"), bind.Describe[any]("s"), bind.Describe[clash]("s")} {
		if s.GetError() == "" {
			t.Errorf("%v has no error", s)
		}
	}
}

func TestCheck(t *testing.T) {
	described := bind.Describe[Order]("order")
	for _, c := range []struct {
		path string
		kind schema.Kind
		want string
	}{
		{"small", schema.Float, ""}, {"items.id", schema.List, ""}, {"gone", schema.Int, ""}, {"attrs.x.y", schema.Int, ""},
		{"small", schema.String, "small is int on this host, but the query takes it as text"},
		{"user.manager.EMAIL", schema.String, "secret"}, {"attrs.x.token", schema.Dynamic, "secret"},
	} {
		err := bind.Check(described, &scrubv1.Input{Path: strings.Split(c.path, "."), Kind: c.kind})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %v gave %v, want %q", c.path, c.kind, err, c.want)
		}
	}
}

type (
	money            struct{ cents int }
	password         struct{ text string }
	apiKey           struct{ text string }
	optional[T any]  struct{ value T }
	sensitive[T any] struct{ optional[T] }
	cart             struct{ mu sync.Mutex }
	login            struct {
		Email string `scrub:"redact"`
	}
)

func (m money) MarshalJSON() ([]byte, error) {
	if m.cents < 0 {
		return nil, errors.New("hunter2")
	}
	return fmt.Appendf(nil, `{"cents": %d, "token": "hunter2"}`, m.cents), nil
}

func (o optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.value) }

func (c *cart) MarshalText() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return nil, nil
}

func (p password) MarshalJSON() ([]byte, error) { return json.Marshal(p.text) }
func (k apiKey) MarshalText() ([]byte, error)   { return []byte(k.text), nil }

func TestOpaqueTypesReadAsTheyMarshal(t *testing.T) {
	event := &struct {
		Price, Debt money
		A           password
		B           *apiKey
		C           sensitive[string]
		Count       optional[int]
		Login       optional[login]
		Any         optional[any]
		Cart        *cart
	}{
		money{450}, money{-1}, password{"hunter2"}, &apiKey{"hunter2"}, sensitive[string]{optional[string]{"hunter2"}},
		optional[int]{3}, optional[login]{login{"hunter2"}}, optional[any]{login{"hunter2"}}, &cart{},
	}
	event.Cart.mu.Lock()
	defer event.Cart.mu.Unlock()
	for path, want := range map[string]string{
		"price": "{cents:450 token:NULL}", "price.cents": "450", "a": "NULL", "b": "NULL", "c": "NULL",
		"count": "3", "login": bind.Opaque, "any": bind.Opaque, "cart": bind.Opaque, "login.email": "failed: a value cannot safely be read (opaque)",
		"debt": "failed: a value's MarshalText or MarshalJSON method failed",
	} {
		if got := column(t, event, path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
