package shop

import (
	"errors"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
)

// Regressions are the ways in which a candidate build can differ from the
// shop. Each shows on one method only. The zero value is the shop's own build.
type Regressions struct {
	// ChangedStatus makes Payments.ListOptions fail for Brazil.
	ChangedStatus bool
	// ChangedField makes Catalog.GetProduct give product.in_stock one too high.
	ChangedField bool
	// MissingField makes Checkout.GetQuote leave out delivery_days.
	MissingField bool
	// ReorderedList makes Catalog.Search put the dearest product first.
	ReorderedList bool
}

// AllRegressions turns every regression on.
var AllRegressions = Regressions{ChangedStatus: true, ChangedField: true, MissingField: true, ReorderedList: true}

// A Candidate is a build under test. It serves all three services on one
// address, and attaches to no control plane.
type Candidate struct{ node *node }

// StartCandidate starts a build on a free loopback port.
func StartCandidate(r Regressions) (*Candidate, error) {
	n := newNode(nil)
	if err := n.listen(); err != nil {
		return nil, err
	}
	self := []string{n.addr()}
	checkout, err := newCheckout(n, stable, self, self, r)
	if err != nil {
		return nil, errors.Join(err, n.close())
	}
	shopv1.RegisterCatalogServer(n.server, newCatalog(n, r))
	shopv1.RegisterPaymentsServer(n.server, newPayments(n, stable, r))
	shopv1.RegisterCheckoutServer(n.server, checkout)
	n.serve()
	return &Candidate{n}, nil
}

// Addr returns where the candidate listens.
func (c *Candidate) Addr() string { return c.node.addr() }

// Close stops the candidate.
func (c *Candidate) Close() error { return c.node.close() }
