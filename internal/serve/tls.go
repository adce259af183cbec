package serve

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/dial"
)

// certificates are those in use now. Each handshake takes the latest.
type certificates struct {
	own       atomic.Pointer[tls.Certificate]
	clientCAs atomic.Pointer[x509.CertPool] // nil unless TLS is mutual
	expiry    atomic.Int64                  // of own, in Unix seconds
}

func (c *certificates) setOwn(pem [][]byte) error {
	pair, err := dial.KeyPair(pem[0], pem[1])
	if err == nil {
		c.own.Store(pair)
		c.expiry.Store(pair.Leaf.NotAfter.Unix())
	}
	return err
}

func (c *certificates) setClientCAs(pem [][]byte) error {
	pool, err := dial.Authorities(pem[0])
	if err == nil {
		c.clientCAs.Store(pool)
	}
	return err
}

// config is for a listener that speaks protocols. If TLS is mutual, it holds clients to the rule.
func (c *certificates) config(rule tls.ClientAuthType, protocols ...string) *tls.Config {
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		cfg := &tls.Config{Certificates: []tls.Certificate{*c.own.Load()}, NextProtos: protocols}
		if cfg.ClientCAs = c.clientCAs.Load(); cfg.ClientCAs != nil {
			cfg.ClientAuth = rule
		}
		return cfg, nil
	}}
}

// transport secures gRPC.
func (s *Server) transport() credentials.TransportCredentials {
	if s.tls == nil {
		return insecure.NewCredentials()
	}
	return networkTLS{credentials.NewTLS(s.tls.config(tls.RequireAndVerifyClientCert, "h2"))}
}

// networkTLS is TLS on every connection that leaves the process.
type networkTLS struct {
	credentials.TransportCredentials
}

func (t networkTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if auth.InProcess(conn.RemoteAddr()) {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return t.TransportCredentials.ServerHandshake(conn)
}

// HTTPURL is the root of the HTTP listener, with its scheme, or empty if there is none.
func (s *Server) HTTPURL() string {
	switch {
	case s.httpListener == nil:
		return ""
	case s.tls == nil:
		return "http://" + s.HTTPAddr()
	}
	return "https://" + s.HTTPAddr()
}

// Fluent returns the listener at Config.Fluent, secured like the others, or nil if there is none.
// Whoever serves it closes it.
func (s *Server) Fluent() net.Listener {
	if s.fluentListener == nil || s.tls == nil {
		return s.fluentListener
	}
	return tls.NewListener(s.fluentListener, s.tls.config(tls.RequireAndVerifyClientCert))
}
