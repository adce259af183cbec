// Package send delivers recorded requests to one server, and paces them.
//
// It connects to its [Target] and to nothing else: it follows no redirect,
// uses no proxy and takes no address from a record. An HTTP request goes out
// as HTTP/1.1 with its target as recorded. A gRPC call of any kind goes out as
// its recorded bytes, which are never decoded.
package send

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/scrub/scrub/internal/dial"
)

// Errors that say more about the server than about one request.
var (
	ErrUnreachable   = errors.New("cannot be reached")
	ErrWrongProtocol = errors.New("speaks another protocol")
)

// Target is a server's address.
type Target struct {
	// Authority is the host, with a port unless it is the scheme's default.
	Authority string
	TLS       bool
	name      string
	port      string
}

// ParseTarget reads "host:port", which is plain text, or an http or https URL
// with no path.
func ParseTarget(text string) (Target, error) {
	full, isURL := text, strings.Contains(text, "://")
	if !isURL {
		full = "http://" + text
	}
	u, err := url.Parse(full)
	switch {
	case strings.Contains(text, "@"):
		return Target{}, errors.New("an address cannot hold a user or a password; use --header 'Authorization: ...'")
	case err != nil, !isURL && u.Port() == "", u.Host == "":
		return Target{}, fmt.Errorf("%q is neither host:port nor a URL such as https://staging.example.com", text)
	case u.Scheme != "http" && u.Scheme != "https":
		return Target{}, fmt.Errorf("%q: the scheme must be http or https, for gRPC too", text)
	case u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		return Target{}, fmt.Errorf("%s://%s cannot have a path or a query: requests keep their recorded ones", u.Scheme, u.Host)
	}
	t := Target{Authority: u.Host, TLS: u.Scheme == "https", name: u.Hostname(), port: u.Port()}
	if t.name == "" {
		t.name, t.Authority = "localhost", "localhost"+u.Host
	}
	standard := map[bool]string{false: "80", true: "443"}[t.TLS]
	if t.port == "" || t.port == standard {
		t.port, t.Authority = standard, strings.TrimSuffix(strings.TrimSuffix(t.Authority, ":"+standard), ":")
	}
	if port, err := strconv.ParseUint(t.port, 10, 16); err != nil || port == 0 {
		return Target{}, fmt.Errorf("%q: the port must be from 1 to 65535", text)
	}
	return t, nil
}

// Addr returns the host and the port.
func (t Target) Addr() string { return net.JoinHostPort(t.name, t.port) }

// String returns the target as a URL.
func (t Target) String() string {
	if t.TLS {
		return "https://" + t.Authority
	}
	return "http://" + t.Authority
}

// Loopback reports whether the target is on this machine by its very name.
func (t Target) Loopback() bool { return dial.IsLoopback(t.Addr()) }

// TLSFiles names PEM files. Any of them may be empty.
type TLSFiles struct {
	// CA replaces the system's roots.
	CA string
	// Cert and Key are a client certificate.
	Cert, Key string
}

func (f TLSFiles) load(serverName string) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("--target-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--target-ca: %s holds no PEM certificate", f.CA)
		}
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("--target-cert and --target-key go together")
	}
	if f.Cert != "" {
		cert, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("--target-cert and --target-key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// dial connects to the target, offering the given protocols if it uses TLS.
func (c *Client) dial(protocols ...string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.config.Timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.config.Target.Addr())
	if err != nil {
		if op := (*net.OpError)(nil); errors.As(err, &op) {
			err = op.Err
		}
		return nil, fmt.Errorf("%s %w: %w", c.config.Target.Addr(), ErrUnreachable, err)
	}
	if !c.config.Target.TLS {
		return conn, nil
	}
	config := c.tls.Clone()
	config.NextProtos = protocols
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, c.handshakeError(err)
	}
	return secure, nil
}

func (c *Client) handshakeError(err error) error {
	addr := c.config.Target.Addr()
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return c.wrongProtocol("it does not use TLS; leave out https://")
	case strings.Contains(err.Error(), "no application protocol"):
		return c.wrongProtocol("it serves only one of gRPC and HTTP/1.1" + chooseHint)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%s %w: %w; name the authority with --target-ca", addr, ErrUnreachable, err)
	}
	return fmt.Errorf("%s %w: TLS handshake: %w", addr, ErrUnreachable, err)
}

const (
	chooseHint = "; check the port, or choose requests with --method"
	expectsTLS = "it expects TLS; use https://"
)

func (c *Client) wrongProtocol(what string) error {
	return fmt.Errorf("%s %w: %s", c.config.Target.Addr(), ErrWrongProtocol, what)
}

// diagnose explains a connection that ended, or that began with the wrong
// bytes, when the server should have spoken. It returns nil if it cannot.
func (c *Client) diagnose(start []byte, err error) error {
	switch {
	case len(start) >= 2 && start[0] == 0x15 && start[1] == 3: // a TLS alert
		return c.wrongProtocol(expectsTLS)
	case err != nil && strings.Contains(err.Error(), "remote error: tls:"):
		return fmt.Errorf("%s %w: %w; it may want --target-cert and --target-key", c.config.Target.Addr(), ErrUnreachable, err)
	case !c.config.Target.TLS && !c.answered.Load() && !errors.Is(err, os.ErrDeadlineExceeded) && c.speaksTLS():
		return c.wrongProtocol(expectsTLS)
	}
	return nil
}

// probeTLS reports whether the target answers a TLS hello in kind.
func (c *Client) probeTLS() bool {
	conn, err := c.dial()
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(c.ctx, c.config.Timeout)
	defer cancel()
	err = tls.Client(conn, c.tls).HandshakeContext(ctx)
	return err == nil || errors.As(err, new(*tls.CertificateVerificationError)) || strings.Contains(err.Error(), "remote error: tls:")
}
