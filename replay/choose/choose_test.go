package choose_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scrub/scrub/replay/choose"
	"github.com/scrub/scrub/replay/request"
)

// verdict returns the name of the reason for which r is rejected, or "" if it is chosen.
func verdict(t *testing.T, config choose.Config, r request.Record) string {
	t.Helper()
	c, err := choose.New(config)
	if err != nil {
		t.Fatal(err)
	}
	if why := c.Reject(&r); why != nil {
		return why.Name
	}
	return ""
}

func call(t *testing.T, name string, level descriptorpb.MethodOptions_IdempotencyLevel) request.Record {
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("shop.proto"), Package: new("shop.v1"), MessageType: []*descriptorpb.DescriptorProto{{Name: new("M")}},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Cart"), Method: []*descriptorpb.MethodDescriptorProto{{
			Name: &name, InputType: new("M"), OutputType: new("M"), Options: &descriptorpb.MethodOptions{IdempotencyLevel: &level},
		}}}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	method := file.Services().Get(0).Methods().ByName(protoreflect.Name(name))
	return request.Record{Protocol: request.GRPC, Method: "/shop.v1.Cart/" + name, Descriptor: method}
}

func TestMethods(t *testing.T) {
	records := []struct {
		label  string
		record request.Record
	}{
		{"GET", request.Record{Method: "GET"}},
		{"HEAD", request.Record{Method: "HEAD"}},
		{"OPTIONS", request.Record{Method: "OPTIONS"}},
		{"POST", request.Record{Method: "POST"}},
		{"GET-as-DELETE", request.Record{Method: "GET", Headers: []request.Header{{Name: "x-http-method-override", Value: "DELETE"}}}},
		{"GET-as-PUT", request.Record{Method: "GET", Headers: []request.Header{{Name: "X_HTTP_METHOD", Value: "PUT"}}}},
		{"List", call(t, "List", descriptorpb.MethodOptions_NO_SIDE_EFFECTS)},
		{"GetOrCreate", call(t, "GetOrCreate", descriptorpb.MethodOptions_IDEMPOTENT)},
		{"Undescribed", request.Record{Protocol: request.GRPC, Method: "/other.Stock/Undescribed"}},
	}
	for flags, want := range map[string]string{
		"":                          "GET HEAD List",
		"*":                         "GET HEAD List",
		"/*/*":                      "List",
		"?* [A-Z]*":                 "GET HEAD List",
		"shop.*":                    "List",
		"shop.v1.Cart":              "List",
		"/shop.v1.Cart/*":           "List",
		"Cart/* --allow-writes":     "List GetOrCreate",
		"shop.v1.Cart/Get*":         "GetOrCreate",
		"/shop.v1.Cart/GetOrCreate": "GetOrCreate",
		"other.Stock/GetOrCreate":   "",
		"Undescribed":               "Undescribed",
		"Get*":                      "GetOrCreate",
		"post":                      "POST",
		"* POST":                    "GET HEAD POST List",
		"GET":                       "GET",
		"GET DELETE":                "GET GET-as-DELETE",
		"GET --allow-writes":        "GET GET-as-DELETE GET-as-PUT",
		"--allow-writes":            "GET HEAD OPTIONS POST GET-as-DELETE GET-as-PUT List GetOrCreate Undescribed",
	} {
		methods, allowWrites := strings.CutSuffix(flags, "--allow-writes")
		var chosen []string
		for _, r := range records {
			if verdict(t, choose.Config{Methods: strings.Fields(methods), AllowWrites: allowWrites}, r.record) == "" {
				chosen = append(chosen, r.label)
			}
		}
		if got := strings.Join(chosen, " "); got != want {
			t.Errorf("%q chooses %q, want %q", flags, got, want)
		}
	}
}

func TestConditions(t *testing.T) {
	noon := time.Date(2026, 11, 26, 12, 0, 0, 0, time.UTC)
	base := request.Record{Method: "GET", Time: noon, Host: "www.example.com:8443", Service: "shop", CaptureID: "q1"}
	for i, tt := range []struct {
		config choose.Config
		want   string
	}{
		{choose.Config{From: noon}, ""},
		{choose.Config{From: noon.Add(1)}, "out_of_range"},
		{choose.Config{To: noon}, "out_of_range"},
		{choose.Config{To: noon.Add(1)}, ""},
		{choose.Config{Hosts: []string{"other", "WWW.example.com"}}, ""},
		{choose.Config{Hosts: []string{"www.example.com:8443"}}, ""},
		{choose.Config{Hosts: []string{"www.example.com:9000"}}, "other_host"},
		{choose.Config{Hosts: []string{"*.example.com"}}, ""},
		{choose.Config{Hosts: []string{"example.com"}}, "other_host"},
		{choose.Config{Services: []string{"shop"}, Captures: []string{"q1"}}, ""},
		{choose.Config{Services: []string{"cart"}}, "other_service"},
		{choose.Config{Captures: []string{"q2"}}, "other_capture"},
	} {
		if got := verdict(t, tt.config, base); got != tt.want {
			t.Errorf("case %d: got %q, want %q", i, got, tt.want)
		}
	}
	if got := verdict(t, choose.Config{Hosts: []string{"*"}}, request.Record{Method: "GET"}); got != "no_host" {
		t.Errorf("a record with no host: got %q", got)
	}
}

func TestWhere(t *testing.T) {
	answered := request.Record{
		Method: "GET", Host: "a.example.com", Target: "/api/items?id=7", UserAgent: "ExampleBot/2",
		Answer: request.Answer{By: request.Application, Status: 404},
	}
	bare := request.Record{Method: "GET", Target: "/"}
	for _, tt := range []struct{ where, answered, bare string }{
		{"path = '/api/items' AND query = 'id=7' AND method = 'GET'", "", "where"},
		{"host LIKE '%.example.com' AND status BETWEEN 400 AND 499", "", "where"},
		{"user_agent NOT ILIKE '%bot%'", "where", ""},
		{"status IS NULL", "where", ""},
		{"NOT status < 400", "", "where"},
		{"CAST(path AS int) > 0", "where_error", "where_error"},
	} {
		config := choose.Config{Where: tt.where}
		if a, b := verdict(t, config, answered), verdict(t, config, bare); a != tt.answered || b != tt.bare {
			t.Errorf("%s: got %q and %q, want %q and %q", tt.where, a, b, tt.answered, tt.bare)
		}
	}
}

func TestRedactedRequestsNeedTheirHeaders(t *testing.T) {
	r := request.Record{Method: "GET", Redacted: []request.Redaction{{Name: "cookie"}, {Name: "authorization"}}}
	c, err := choose.New(choose.Config{SuppliedHeaders: []string{"Cookie"}})
	if err != nil {
		t.Fatal(err)
	}
	if why := c.Reject(&r); why == nil || why.Flag != "--header 'authorization: VALUE'" {
		t.Errorf("with one of two headers supplied: got %+v", why)
	}
	both := choose.Config{SuppliedHeaders: []string{"Cookie", "Authorization"}, AllowWrites: true}
	if got := verdict(t, both, r); got != "" {
		t.Errorf("with both supplied: got %q", got)
	}
	for _, part := range []request.Part{request.InQuery, request.InBody} {
		r.Redacted[0].Part = part
		if got := verdict(t, both, r); got != "redacted" {
			t.Errorf("a header stood in for part %d: got %q", part, got)
		}
	}
}

func TestBadConfig(t *testing.T) {
	now := time.Now()
	for want, config := range map[string]choose.Config{
		"time range is empty": {From: now, To: now},
		"--host":              {Hosts: []string{"https://example.com"}},
		"repeat the flag":     {Methods: []string{"GET,POST"}},
		"user_agent":          {Where: "useragent = 'x'"},
		"syntax error":        {Methods: []string{"Get["}},
	} {
		if _, err := choose.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
