package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var (
	errNoToken       = status.Error(codes.Unauthenticated, "this server needs a token")
	errWrongToken    = status.Error(codes.Unauthenticated, "the token is not one that this server knows")
	errNoCertificate = status.Error(codes.Unauthenticated, "this server needs a client certificate")
	errRevoked       = status.Error(codes.Unauthenticated, "the token has been revoked, or has lost a role")
	errUnlisted      = status.Error(codes.PermissionDenied, "this call has no role on this server, which may be an older one, so nobody may make it")
)

// Config sets up a Gate. The zero value lets anyone do anything.
type Config struct {
	// Tokens, if set, gives callers their roles. Without it every caller that gets in has them all.
	Tokens *Tokens
	// Certificates lets in only callers with a verified client certificate.
	Certificates bool
	// Audit takes the audit record. Nil keeps none.
	Audit *slog.Logger
}

// Gate admits or refuses calls. It is safe for concurrent use.
type Gate struct {
	tokens       atomic.Pointer[Tokens]
	certificates bool
	audit        *slog.Logger
	strangers    throttle
	refusals     atomic.Int64

	mu   sync.Mutex
	open map[*call]context.CancelCauseFunc // the calls under way that rest on a token
}

// NewGate returns a gate.
func NewGate(cfg Config) *Gate {
	g := &Gate{certificates: cfg.Certificates, audit: cfg.Audit, open: map[*call]context.CancelCauseFunc{}}
	g.tokens.Store(cfg.Tokens)
	return g
}

// SetTokens replaces the tokens, and ends the calls under way of any that is gone or has lost a role.
func (g *Gate) SetTokens(tokens *Tokens) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tokens.Store(tokens)
	for c, cancel := range g.open {
		if c.revoked() {
			cancel(errRevoked)
		}
	}
}

// Refusals counts the calls that have been refused.
func (g *Gate) Refusals() int64 { return g.refusals.Load() }

func (c *call) revoked() bool {
	now := c.gate.tokens.Load().find(c.token)
	return now.Name != c.Name || !now.Has(c.Roles)
}

// identify fills in who is calling, from the Authorization header and the TLS connection, which is nil
// for plain text. For a stranger it returns what they lack.
func (c *call) identify(authorization string, conn *tls.ConnectionState) error {
	verified := conn != nil && len(conn.VerifiedChains) > 0
	if c.gate.certificates && !verified {
		return errNoCertificate
	}
	tokens := c.gate.tokens.Load()
	if tokens == nil {
		if c.Roles = everything; verified {
			c.Name = certificateName(conn)
		}
		return nil
	}
	scheme, token, _ := strings.Cut(authorization, " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return errNoToken
	}
	presented := digestOf(token)
	if c.Identity = tokens.find(presented); !c.Has(Known) {
		return errWrongToken
	}
	c.token = presented
	return nil
}

func certificateName(conn *tls.ConnectionState) string {
	leaf := conn.VerifiedChains[0][0]
	names := append([]string{leaf.Subject.CommonName}, leaf.DNSNames...)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	return cmp.Or(names...)
}

// admit applies the policy. stranger is what identify returned.
func (c *call) admit(stranger error) error {
	need, listed := policy[c.name]
	switch {
	case listed && need == Anyone:
		return nil
	case stranger != nil:
		return c.refuse(stranger)
	case !listed && c.gate.tokens.Load() != nil:
		return c.refuse(errUnlisted)
	}
	return c.require(need, c.name)
}

// watch returns a context that ends with errRevoked if the call's token is revoked before release.
func (c *call) watch(ctx context.Context) (_ context.Context, release func()) {
	if c.token == nil {
		return ctx, func() {}
	}
	g := c.gate
	ctx, cancel := context.WithCancelCause(ctx)
	g.mu.Lock()
	g.open[c] = cancel
	g.mu.Unlock()
	if c.revoked() { // since it was admitted
		cancel(errRevoked)
	}
	return ctx, func() {
		g.mu.Lock()
		delete(g.open, c)
		g.mu.Unlock()
		cancel(nil)
	}
}
