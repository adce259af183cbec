package shop

import (
	"context"
	"crypto/rand"
	"log/slog"
	"math"
	"strings"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
	"github.com/scrub/scrub/hostsdk"
)

const shippingCents = 499

// An Order is an event of the stream "purchase".
type Order struct {
	OrderID string   `doc:"The id that payments also sees"`
	UserID  string   `doc:"Who ordered"`
	Country string   `doc:"Where it goes"`
	SKUs    []string `json:"skus" doc:"What is in it"`
	Dollars float64  `doc:"The total in US dollars"`
	Paid    bool     `doc:"Whether the charge went through"`
	Holder  string   `scrub:"redact" doc:"The name on the card"`
}

// A Cart is an event of the stream "order_begun".
type Cart struct {
	UserID string   `doc:"Who is ordering"`
	SKUs   []string `json:"skus" doc:"What they asked for"`
}

type checkout struct {
	shopv1.UnimplementedCheckoutServer
	log         *slog.Logger
	build       string
	carts       *hostsdk.Stream[Cart]
	orders      *hostsdk.Stream[Order]
	catalog     shopv1.CatalogClient
	payments    shopv1.PaymentsClient
	regressions Regressions
}

func newCheckout(n *node, build string, catalogAddrs, paymentsAddrs []string, r Regressions) (*checkout, error) {
	catalog, err := n.dial(Catalog, catalogAddrs)
	if err != nil {
		return nil, err
	}
	payments, err := n.dial(Payments, paymentsAddrs)
	if err != nil {
		return nil, err
	}
	return &checkout{
		log:         n.log,
		build:       build,
		carts:       hostsdk.NewStream[Cart](n.host, "order_begun"),
		orders:      hostsdk.NewStream[Order](n.host, "purchase"),
		catalog:     shopv1.NewCatalogClient(catalog),
		payments:    shopv1.NewPaymentsClient(payments),
		regressions: r,
	}, nil
}

// A quote is a cart's price, with shipping, for one country.
type quote struct {
	country
	cents int64
	skus  []string
}

func (q quote) total() int64 { return int64(math.Round(float64(q.cents) * q.perCent)) }

func (c *checkout) price(ctx context.Context, user *shopv1.User, items []*shopv1.Item) (quote, error) {
	country, err := findCountry(user.GetCountry())
	if err != nil {
		return quote{}, err
	}
	q := quote{country: country, cents: shippingCents}
	for _, item := range items {
		resp, err := c.catalog.GetProduct(ctx, &shopv1.GetProductRequest{Sku: item.GetSku()})
		if err != nil {
			return quote{}, err
		}
		q.cents += resp.GetProduct().GetPriceCents() * int64(item.GetQuantity())
		q.skus = append(q.skus, item.GetSku())
	}
	c.log.DebugContext(ctx, "priced a cart", "user", user.GetId(), "cents", q.cents)
	return q, nil
}

func (c *checkout) GetQuote(ctx context.Context, req *shopv1.GetQuoteRequest) (*shopv1.GetQuoteResponse, error) {
	q, err := c.price(ctx, req.GetUser(), req.GetItems())
	if err != nil {
		return nil, err
	}
	resp := &shopv1.GetQuoteResponse{Currency: q.currency, Total: q.total(), Stamp: newStamp()}
	if !c.regressions.MissingField {
		resp.DeliveryDays = q.deliveryDays
	}
	return resp, nil
}

func (c *checkout) PlaceOrder(ctx context.Context, req *shopv1.PlaceOrderRequest) (*shopv1.PlaceOrderResponse, error) {
	if c.carts.Enabled() {
		cart := Cart{UserID: req.GetUser().GetId()}
		for _, item := range req.GetItems() {
			cart.SKUs = append(cart.SKUs, item.GetSku())
		}
		c.carts.Log(ctx, &cart)
	}
	q, err := c.price(ctx, req.GetUser(), req.GetItems())
	if err != nil {
		return nil, err
	}
	id := "order-" + rand.Text()[:10]
	sent := id
	if c.build == canary { // A planted fault: payments knows the order by another id.
		sent = strings.ToLower(id)
	}
	_, err = c.payments.Charge(ctx, &shopv1.ChargeRequest{OrderId: sent, Currency: q.currency, Amount: q.total(), Card: req.GetCard()})
	c.orders.Log(ctx, &Order{
		OrderID: id,
		UserID:  req.GetUser().GetId(),
		Country: q.code,
		SKUs:    q.skus,
		Dollars: float64(q.cents) / 100,
		Paid:    err == nil,
		Holder:  req.GetCard().GetHolder(),
	})
	if err != nil {
		c.log.WarnContext(ctx, "order not paid", "order", id, "error", err)
		return nil, err
	}
	c.log.InfoContext(ctx, "order placed", "order", id)
	return &shopv1.PlaceOrderResponse{OrderId: id, Stamp: newStamp()}, nil
}
