// Package shop is the sample application of "scrub demo" and "scrub dev --demo":
// three gRPC services on loopback that use the SDK as any service would.
//
//	shoppers --> checkout --> catalog
//	    |            '------> payments
//	    '--> catalog, payments
//
// Some things are there to be found. The canary build of payments fails every
// charge in yen, that of checkout garbles order ids, a few orders never finish,
// and one shopper is a bot. [StartCandidate] runs another build, with
// regressions for a replay to find.
package shop

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
	"github.com/scrub/scrub/hostsdk"
)

// The services' names.
const (
	Catalog  = "catalog"
	Checkout = "checkout"
	Payments = "payments"
)

// The values of the label "build".
const (
	stable = "stable"
	canary = "canary"
)

// fleet lists the hosts, each after those that it calls.
var fleet = []struct{ service, name, build, zone string }{
	{Catalog, "catalog-1", stable, "a"},
	{Catalog, "catalog-2", stable, "b"},
	{Payments, "payments-1", stable, "a"},
	{Payments, "payments-2", stable, "b"},
	{Payments, "payments-3", canary, "a"},
	{Checkout, "checkout-1", stable, "a"},
	{Checkout, "checkout-2", canary, "b"},
}

// Config says where the shop's hosts attach.
type Config struct {
	// Addr is the control plane's address.
	Addr string
	// Logger gets what the SDK has to say. Nil discards it.
	Logger *slog.Logger
}

// A Shop is the running fleet.
type Shop struct {
	nodes []*node
	addrs map[string][]string // by service
}

// Start starts every host on a free loopback port. It sends no traffic: see [Shop.Visit].
func Start(cfg Config) (*Shop, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Shop{addrs: map[string][]string{}}
	for _, h := range fleet {
		err := s.add(hostsdk.Config{
			Service: h.service,
			Name:    h.name,
			Labels:  map[string]string{"build": h.build, "zone": h.zone},
			Addr:    cfg.Addr,
			Logger:  cfg.Logger,
			// This program also links etcd's and Scrub's own services.
			GRPCServices: []string{"shop.v1"},
			// The load is light, and answers should stay exact on a busy laptop.
			CPUShare: 1,
		})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("start %s: %w", h.name, err), s.Close())
		}
	}
	return s, nil
}

func (s *Shop) add(cfg hostsdk.Config) error {
	host, err := hostsdk.Start(cfg)
	if err != nil {
		return err
	}
	n := newNode(host)
	s.nodes = append(s.nodes, n)
	if err := n.listen(); err != nil {
		return err
	}
	switch cfg.Service {
	case Catalog:
		shopv1.RegisterCatalogServer(n.server, newCatalog(n, Regressions{}))
	case Payments:
		shopv1.RegisterPaymentsServer(n.server, newPayments(n, cfg.Labels["build"], Regressions{}))
	case Checkout:
		checkout, err := newCheckout(n, cfg.Labels["build"], s.addrs[Catalog], s.addrs[Payments], Regressions{})
		if err != nil {
			return err
		}
		shopv1.RegisterCheckoutServer(n.server, checkout)
	}
	n.serve()
	s.addrs[cfg.Service] = append(s.addrs[cfg.Service], n.addr())
	return nil
}

// Hosts returns how many hosts the shop has.
func (s *Shop) Hosts() int { return len(s.nodes) }

// Addrs returns where a service's hosts listen.
func (s *Shop) Addrs(service string) []string { return s.addrs[service] }

// Close stops the hosts, callers first.
func (s *Shop) Close() error {
	var errs []error
	for _, n := range slices.Backward(s.nodes) {
		errs = append(errs, n.close())
	}
	return errors.Join(errs...)
}
