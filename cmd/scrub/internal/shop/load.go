package shop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
)

// Bot is the shopper who searches far more than a person could, and never buys.
const Bot = "user-417"

// discontinued is a product that the catalog no longer has.
const discontinued = "discontinued"

const (
	people       = 400
	regular      = 2 // orders far more often than the others, from Japan
	mostAtOnce   = 32
	visitTimeout = 10 * time.Second
)

// Load is a bounded amount of traffic. The same seed gives the same requests.
type Load struct {
	Seed uint64
	// Rate is visits a second. A visit makes one to four calls.
	Rate float64
	// Visits is how many there are in all.
	Visits int
}

// Visit sends the load to the shop's own hosts, and returns when all of it is
// answered or ctx ends. Calls that fail are part of the traffic, not errors.
func (s *Shop) Visit(ctx context.Context, load Load) error {
	n := newNode(nil)
	conns := map[string]*grpc.ClientConn{}
	for service, addrs := range s.addrs {
		conn, err := n.dial(service, addrs)
		if err != nil {
			return errors.Join(err, n.close())
		}
		conns[service] = conn
	}
	front := storefront{
		catalog:  shopv1.NewCatalogClient(conns[Catalog]),
		checkout: shopv1.NewCheckoutClient(conns[Checkout]),
		payments: shopv1.NewPaymentsClient(conns[Payments]),
	}

	var visits errgroup.Group
	visits.SetLimit(mostAtOnce)
	pace := rate.NewLimiter(rate.Limit(load.Rate), mostAtOnce)
	for i := 0; i < load.Visits && pace.Wait(ctx) == nil; i++ {
		visits.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, visitTimeout)
			defer cancel()
			front.visit(ctx, rand.New(rand.NewPCG(load.Seed, uint64(i))))
			return nil
		})
	}
	return errors.Join(visits.Wait(), n.close())
}

type storefront struct {
	catalog  shopv1.CatalogClient
	checkout shopv1.CheckoutClient
	payments shopv1.PaymentsClient
}

func (f storefront) visit(ctx context.Context, r *rand.Rand) {
	dice := r.IntN(100)
	if dice < 15 {
		f.scrape(metadata.AppendToOutgoingContext(ctx, userHeader, Bot), r)
		return
	}
	person := r.IntN(people)
	if dice >= 96 {
		person = regular
	}
	user := &shopv1.User{Id: fmt.Sprint("user-", person), Country: countries[person%len(countries)].code}
	ctx = metadata.AppendToOutgoingContext(ctx, userHeader, user.GetId())
	if dice < 55 {
		f.browse(ctx, r)
	} else {
		f.buy(ctx, r, user)
	}
}

func (f storefront) scrape(ctx context.Context, r *rand.Rand) {
	letters := string([]byte{'a' + byte(r.IntN(26)), 'a' + byte(r.IntN(26))})
	_, _ = f.catalog.Search(ctx, &shopv1.SearchRequest{Text: letters})
}

func (f storefront) browse(ctx context.Context, r *rand.Rand) {
	_, _ = f.catalog.Search(ctx, &shopv1.SearchRequest{Text: pick(r, []string{"tea", "coffee", "mug", "pot", "kettle"})})
	sku := pick(r, products).sku
	if r.IntN(50) == 0 {
		sku = discontinued
	}
	if _, err := f.catalog.GetProduct(ctx, &shopv1.GetProductRequest{Sku: sku}); err != nil || r.IntN(3) > 0 {
		return
	}
	reviews, err := f.catalog.ListReviews(ctx, &shopv1.ListReviewsRequest{Sku: sku})
	for err == nil {
		_, err = reviews.Recv()
	}
}

func (f storefront) buy(ctx context.Context, r *rand.Rand, user *shopv1.User) {
	var items []*shopv1.Item
	for range 1 + r.IntN(2) {
		items = append(items, &shopv1.Item{Sku: pick(r, products).sku, Quantity: 1 + r.Int32N(2)})
	}
	if r.IntN(3) > 0 {
		_, _ = f.checkout.GetQuote(ctx, &shopv1.GetQuoteRequest{User: user, Items: items})
	}
	_, _ = f.payments.ListOptions(ctx, &shopv1.ListOptionsRequest{Country: user.GetCountry()})
	card := &shopv1.Card{CardNumber: "4242424242424242", Holder: "Holder of " + user.GetId(), Brand: "visa"}
	if r.IntN(40) == 0 {
		card.CardNumber = "400000000000" + declinedEnding
	}
	if r.IntN(40) == 0 {
		items = append(items, &shopv1.Item{Sku: discontinued, Quantity: 1})
	}
	_, _ = f.checkout.PlaceOrder(ctx, &shopv1.PlaceOrderRequest{User: user, Items: items, Card: card})
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
