// Package inlined is compiled by TestLogIsInlined.
package inlined

import (
	"context"

	"github.com/scrub/scrub/hostsdk"
)

type Bid struct{ Price float64 }

func Log(ctx context.Context, bids *hostsdk.Stream[Bid]) { bids.Log(ctx, &Bid{Price: 1}) }
