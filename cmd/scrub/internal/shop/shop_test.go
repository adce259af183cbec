package shop_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/cmd/scrub/internal/shop"
	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
)

type answer struct {
	code string
	body proto.Message
}

// ask calls each unary read method of a build, and takes the stamps off the answers.
func ask(t *testing.T, r shop.Regressions) map[string]answer {
	t.Helper()
	build, err := shop.StartCandidate(r)
	if err != nil {
		t.Fatal(err)
	}
	defer build.Close()
	conn, err := grpc.NewClient(build.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	answers := map[string]answer{}
	for method, call := range map[string][2]proto.Message{
		"Catalog/GetProduct":   {&shopv1.GetProductRequest{Sku: "kettle"}, &shopv1.GetProductResponse{}},
		"Catalog/Search":       {&shopv1.SearchRequest{Text: "tea"}, &shopv1.SearchResponse{}},
		"Payments/ListOptions": {&shopv1.ListOptionsRequest{Country: "BR"}, &shopv1.ListOptionsResponse{}},
		"Checkout/GetQuote": {
			&shopv1.GetQuoteRequest{User: &shopv1.User{Country: "DE"}, Items: []*shopv1.Item{{Sku: "kettle", Quantity: 1}}},
			&shopv1.GetQuoteResponse{},
		},
	} {
		err := conn.Invoke(t.Context(), "/shop.v1."+method, call[0], call[1])
		body := call[1].ProtoReflect()
		body.Clear(body.Descriptor().Fields().ByName("stamp"))
		answers[method] = answer{status.Code(err).String(), call[1]}
	}
	return answers
}

func TestEachRegressionShowsOnOneMethod(t *testing.T) {
	stable := ask(t, shop.Regressions{})
	for method, a := range stable {
		if a.code != "OK" {
			t.Errorf("%s answers %s", method, a.code)
		}
	}
	for broken, r := range map[string]shop.Regressions{
		"none":                 {},
		"Payments/ListOptions": {ChangedStatus: true},
		"Catalog/GetProduct":   {ChangedField: true},
		"Checkout/GetQuote":    {MissingField: true},
		"Catalog/Search":       {ReorderedList: true},
	} {
		for method, got := range ask(t, r) {
			same := got.code == stable[method].code && proto.Equal(got.body, stable[method].body)
			if same == (method == broken) {
				t.Errorf("with %+v, %s answers %s %v", r, method, got.code, got.body)
			}
		}
	}
}
