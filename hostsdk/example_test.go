package hostsdk_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/grpc"

	"github.com/scrub/scrub/hostsdk"
)

func Example() {
	type Bid struct {
		Exchange string
		Price    float64 `doc:"CPM in dollars"`
		Email    string  `scrub:"redact"`
	}

	host, err := hostsdk.Start(hostsdk.Config{Service: "bidder"})
	if err != nil {
		log.Print(err) // A nil host does nothing, so the service can go on.
	}
	defer host.Close()

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(host.UnaryServerInterceptor()),
		grpc.ChainStreamInterceptor(host.StreamServerInterceptor()),
	)
	defer server.Stop()

	// scrub query "SELECT exchange, avg(price) FROM bid GROUP BY exchange"
	bids := hostsdk.NewStream[Bid](host, "bid")
	bids.Log(context.Background(), &Bid{Exchange: "adx", Price: 1.5})
}

func ExampleWithRequestID() {
	ctx := hostsdk.WithRequestID(context.Background(), "order-42")
	fmt.Println(hostsdk.RequestID(ctx))
	// Output: order-42
}
