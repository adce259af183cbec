package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/shop"
	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	visitsPerSecond = 150
	openingHours    = 8 * time.Hour
	attachTimeout   = 30 * time.Second
)

// A Shop is the sample shop, with shoppers in it.
type Shop struct {
	*shop.Shop
	stop context.CancelFunc
	done chan error
}

// OpenShop starts the shop and its traffic, and returns once the control plane
// at addr knows all of its hosts. ctx bounds only the start.
func OpenShop(ctx context.Context, addr string, logger *slog.Logger) (*Shop, error) {
	fleet, err := shop.Start(shop.Config{Addr: addr, Logger: logger})
	if err != nil {
		return nil, err
	}
	open, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Shop{Shop: fleet, stop: stop, done: make(chan error, 1)}
	go func() {
		err := fleet.Visit(open, shop.Load{Seed: 1, Rate: visitsPerSecond, Visits: int(openingHours.Seconds()) * visitsPerSecond})
		if open.Err() == nil {
			logger.Warn("the sample shop's traffic has ended")
		}
		s.done <- err
	}()
	if err := awaitHosts(ctx, addr, fleet.Hosts()); err != nil {
		return nil, errors.Join(fmt.Errorf("wait for the shop's hosts to attach: %w", err), s.Close())
	}
	return s, nil
}

// Close stops the traffic, and then the shop.
func (s *Shop) Close() error {
	s.stop()
	return errors.Join(<-s.done, s.Shop.Close())
}

func awaitHosts(ctx context.Context, addr string, want int) error {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	client, err := control.Connect(ctx, dial.Config{Addr: addr})
	if err != nil {
		return err
	}
	defer client.Close()
	var backoff dial.Backoff
	for backoff.Wait(ctx) {
		resp, err := client.ListHosts(ctx, &scrubv1.ListHostsRequest{})
		if err != nil || len(resp.GetHosts()) >= want {
			return err
		}
	}
	return ctx.Err()
}
