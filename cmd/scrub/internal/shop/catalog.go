package shop

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
	"github.com/scrub/scrub/hostsdk"
)

type product struct {
	sku, name string
	cents     int64
	inStock   int32
}

// products are listed cheapest first.
var products = []product{
	{"tea-green", "Green tea", 450, 120},
	{"tea-black", "Black tea", 520, 85},
	{"coffee-filter", "Coffee filters", 600, 300},
	{"mug-tea", "Tea mug", 900, 40},
	{"coffee-beans", "Coffee beans", 1250, 64},
	{"mug-travel", "Travel mug", 1900, 18},
	{"pot-tea", "Tea pot", 3400, 9},
	{"pot-coffee", "Coffee pot", 4200, 12},
	{"kettle", "Kettle", 5900, 7},
	{"grinder", "Coffee grinder", 8900, 3},
}

func (p product) message() *shopv1.Product {
	return &shopv1.Product{Sku: p.sku, Name: p.name, PriceCents: p.cents, InStock: p.inStock}
}

func findProduct(sku string) (product, error) {
	if i := slices.IndexFunc(products, func(p product) bool { return p.sku == sku }); i >= 0 {
		return products[i], nil
	}
	return product{}, status.Errorf(codes.NotFound, "no product %q", sku)
}

// userHeader names the shopper on calls whose request does not.
const userHeader = "x-user-id"

// A Search is an event of the stream "search".
type Search struct {
	UserID string `doc:"Who searched"`
	Text   string `doc:"What they typed"`
	Hits   int    `doc:"How many products were found"`
}

type catalog struct {
	shopv1.UnimplementedCatalogServer
	log         *slog.Logger
	searches    *hostsdk.Stream[Search]
	regressions Regressions
}

func newCatalog(n *node, r Regressions) *catalog {
	return &catalog{log: n.log, searches: hostsdk.NewStream[Search](n.host, "search"), regressions: r}
}

func (c *catalog) GetProduct(ctx context.Context, req *shopv1.GetProductRequest) (*shopv1.GetProductResponse, error) {
	work(ctx, time.Millisecond)
	p, err := findProduct(req.GetSku())
	if err != nil {
		c.log.InfoContext(ctx, "unknown product", "sku", req.GetSku())
		return nil, err
	}
	if c.regressions.ChangedField {
		p.inStock++
	}
	return &shopv1.GetProductResponse{Product: p.message(), Stamp: newStamp()}, nil
}

func (c *catalog) Search(ctx context.Context, req *shopv1.SearchRequest) (*shopv1.SearchResponse, error) {
	work(ctx, 3*time.Millisecond)
	resp := &shopv1.SearchResponse{Stamp: newStamp()}
	for _, p := range products {
		if strings.Contains(strings.ToLower(p.name), strings.ToLower(req.GetText())) {
			resp.Products = append(resp.Products, p.message())
		}
	}
	if c.regressions.ReorderedList {
		slices.Reverse(resp.Products)
	}
	if c.searches.Enabled() {
		user := strings.Join(metadata.ValueFromIncomingContext(ctx, userHeader), ",")
		c.searches.Log(ctx, &Search{UserID: user, Text: req.GetText(), Hits: len(resp.Products)})
	}
	c.log.DebugContext(ctx, "searched", "text", req.GetText(), "hits", len(resp.Products))
	return resp, nil
}

func (c *catalog) ListReviews(req *shopv1.ListReviewsRequest, stream grpc.ServerStreamingServer[shopv1.ListReviewsResponse]) error {
	p, err := findProduct(req.GetSku())
	if err != nil {
		return err
	}
	texts := []string{"Would buy again", "Does its job", "Smaller than it looks", "Came late"}
	for i, text := range texts[:1+len(p.name)%len(texts)] {
		work(stream.Context(), time.Millisecond)
		if err := stream.Send(&shopv1.ListReviewsResponse{Stars: int32(5 - i), Text: text}); err != nil {
			return err
		}
	}
	return nil
}
