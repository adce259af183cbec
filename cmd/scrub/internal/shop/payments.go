package shop

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
)

type country struct {
	code, currency string
	perCent        float64 // of the currency's smallest unit, for a US cent
	deliveryDays   int32
	options        []string
}

var countries = []country{
	{"US", "USD", 1, 2, []string{"card", "wallet"}},
	{"DE", "EUR", 0.9, 4, []string{"card", "transfer", "invoice"}},
	{"JP", "JPY", 1.5, 6, []string{"card", "store"}},
	{"FR", "EUR", 0.9, 4, []string{"card", "transfer"}},
	{"BR", "BRL", 5.5, 9, []string{"card", "instant"}},
}

func findCountry(code string) (country, error) {
	for _, c := range countries {
		if c.code == code {
			return c, nil
		}
	}
	return country{}, status.Errorf(codes.InvalidArgument, "the shop does not deliver to %q", code)
}

type payments struct {
	shopv1.UnimplementedPaymentsServer
	log         *slog.Logger
	build       string
	regressions Regressions
}

func newPayments(n *node, build string, r Regressions) *payments {
	return &payments{log: n.log, build: build, regressions: r}
}

func (p *payments) ListOptions(ctx context.Context, req *shopv1.ListOptionsRequest) (*shopv1.ListOptionsResponse, error) {
	work(ctx, time.Millisecond)
	c, err := findCountry(req.GetCountry())
	if err != nil {
		return nil, err
	}
	if p.regressions.ChangedStatus && c.code == "BR" {
		return nil, status.Error(codes.Internal, "no provider for instant payments")
	}
	return &shopv1.ListOptionsResponse{Options: c.options, Stamp: newStamp()}, nil
}

func (p *payments) Charge(ctx context.Context, req *shopv1.ChargeRequest) (*shopv1.ChargeResponse, error) {
	p.log.DebugContext(ctx, "charging", "order", req.GetOrderId(), "currency", req.GetCurrency(), "amount", req.GetAmount())
	work(ctx, 10*time.Millisecond)
	// The planted fault: the canary assumes that every currency has cents.
	if p.build == canary && req.GetCurrency() == "JPY" {
		p.log.ErrorContext(ctx, "the bank refused the amount", "order", req.GetOrderId(), "decimals", 2)
		return nil, status.Error(codes.Internal, "bank: JPY amounts take no decimals")
	}
	if strings.HasSuffix(req.GetCard().GetCardNumber(), declinedEnding) {
		p.log.InfoContext(ctx, "card declined", "order", req.GetOrderId())
		return nil, status.Error(codes.FailedPrecondition, "card declined")
	}
	return &shopv1.ChargeResponse{Stamp: newStamp()}, nil
}

// declinedEnding ends the numbers of the cards that every build declines.
const declinedEnding = "0002"
