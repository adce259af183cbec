package demo

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

var examples = []*scrubv1.SaveQueryRequest{
	{
		Name:        "shop-charges",
		Description: "Charges in one currency, such as JPY, and how many fail on each build",
		Sql: `SELECT _labels.build, count(*) AS charges, count(*) FILTER (WHERE code = 'Internal') AS broken
FROM grpc.server
WHERE method = '/shop.v1.Payments/Charge' AND request.currency = :currency
GROUP BY 1 ORDER BY broken DESC WINDOW 2s FOR 1m`,
	},
	{
		Name:        "shop-orders",
		Description: "The next orders of one customer, such as user-2",
		Sql: `SELECT _time, _host, code, error, response.order_id
FROM grpc.server
WHERE method = '/shop.v1.Checkout/PlaceOrder' AND request.user.id = :customer
LIMIT 10`,
	},
}

// SaveExamples saves a few queries about the shop, which must be open. It leaves alone a name that is taken.
func SaveExamples(ctx context.Context, addr string) error {
	client, err := control.Connect(ctx, dial.Config{Addr: addr})
	if err != nil {
		return err
	}
	defer client.Close()
	for _, example := range examples {
		if _, err := client.SaveQuery(ctx, example); err != nil && status.Code(err) != codes.AlreadyExists {
			return fmt.Errorf("save the example %s: %w", example.GetName(), err)
		}
	}
	return nil
}
