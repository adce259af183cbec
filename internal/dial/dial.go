// Package dial makes the client end of every connection to a Scrub server, for hosts and the CLI
// alike. It is linked into users' services, so it depends on gRPC alone.
package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// DefaultAddr is where a control plane listens unless it is told otherwise.
const DefaultAddr = "127.0.0.1:7400"

// Settings that clients and servers must agree on.
const (
	// KeepaliveTime is how long a connection may be silent before either end pings the other.
	KeepaliveTime = 20 * time.Second
	// KeepaliveTimeout is how long a ping may go unanswered before the connection is closed.
	KeepaliveTimeout = 10 * time.Second
	// MaxMessageBytes is the largest message that either end accepts.
	MaxMessageBytes = 64 << 20
	// WindowBytes is how far either end may send ahead of the other's reading. It is fixed because gRPC
	// would tune it with a ping after nearly every message, which doubles the cost of a small one.
	WindowBytes = 2 << 20
)

// Config says which server to reach, and how.
type Config struct {
	// Addr is host:port, or any gRPC target. Empty means DefaultAddr.
	Addr string
	// Token, if set, goes with every call as a bearer token. Without TLS it is sent only to loopback.
	Token string
	// TLS is nil for plain text.
	TLS *tls.Config
	// Insecure lets the token go beyond loopback in plain text.
	Insecure bool
	// Options override the defaults.
	Options []grpc.DialOption
}

// New returns a connection without waiting for the network. It connects on first use, and again
// whenever it is broken, until it is closed. Options in extra override the defaults.
func New(cfg Config, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if cfg.Addr == "" {
		cfg.Addr = DefaultAddr
	}
	if strings.HasPrefix(cfg.Addr, "http://") || strings.HasPrefix(cfg.Addr, "https://") {
		return nil, fmt.Errorf("the address %q is a URL: give host:port, such as %s", cfg.Addr, DefaultAddr)
	}
	if strings.Trim(cfg.Addr, "0123456789") == "" { // gRPC would take it for a name, and ask DNS
		return nil, fmt.Errorf("the address %q is only a port: give host:port, such as 127.0.0.1:%[1]s", cfg.Addr)
	}
	local := IsLoopback(cfg.Addr)
	transport := insecure.NewCredentials()
	if cfg.TLS != nil {
		transport = credentials.NewTLS(cfg.TLS)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: KeepaliveTime, Timeout: KeepaliveTimeout}),
		Reconnect(),
		grpc.WithStaticStreamWindowSize(WindowBytes),
		grpc.WithStaticConnWindowSize(WindowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
		// Scrub publishes no service config, and looking for one in DNS can delay a connection by seconds.
		grpc.WithDisableServiceConfig(),
	}
	if local {
		options = append(options, grpc.WithNoProxy())
	}
	if cfg.Token != "" {
		if cfg.TLS == nil && !local && !cfg.Insecure {
			return nil, fmt.Errorf("the token would cross the network to %s in plain text: "+
				"turn TLS on with --ca or SCRUB_CA, or allow it with --insecure or SCRUB_INSECURE=true", cfg.Addr)
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer(cfg.Token)))
	}
	conn, err := grpc.NewClient(cfg.Addr, slices.Concat(options, cfg.Options, extra)...)
	if err != nil {
		return nil, fmt.Errorf("use the address %q: %w", cfg.Addr, err)
	}
	return conn, nil
}

// Reconnect makes a broken connection try again within MaxDelay, where gRPC would wait two minutes.
func Reconnect() grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{
		// gRPC adds its jitter after the cap.
		Backoff:           backoff.Config{BaseDelay: firstDelay, Multiplier: 1.6, Jitter: 0.25, MaxDelay: MaxDelay * 4 / 5},
		MinConnectTimeout: KeepaliveTimeout,
	})
}

// IsLoopback reports whether addr, with or without a port, can only mean this machine. It looks
// nothing up: the one name that it knows is localhost.
func IsLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	if strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().IsLoopback()
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because New has already checked where the token goes.
func (bearer) RequireTransportSecurity() bool { return false }
