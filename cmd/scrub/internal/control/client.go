// Package control is the CLI's end of the control API. It connects, words the
// servers' errors for people, and follows a query through lost connections.
package control

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	connectTimeout = 4 * time.Second
	callTimeout    = 30 * time.Second
)

// A Client calls a control plane. Its unary calls have a time limit, and
// return errors that are fit to print and that status.Code still reads.
type Client struct {
	scrubv1.ControlServiceClient
	// Patience is how long following a query goes on trying to reach a lost server.
	Patience time.Duration

	addr string
	conn *grpc.ClientConn
}

// Connect returns a client once the server has answered. If none does, the
// error says how to start one.
func Connect(ctx context.Context, cfg dial.Config) (*Client, error) {
	c := &Client{addr: cfg.Addr, Patience: time.Minute}
	conn, err := dial.New(cfg, grpc.WithChainUnaryInterceptor(c.intercept))
	if err != nil {
		return nil, err
	}
	c.conn, c.ControlServiceClient = conn, scrubv1.NewControlServiceClient(conn)

	probe, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(probe, &grpc_health_v1.HealthCheckRequest{})
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		conn.Close()
		return nil, fmt.Errorf("no Scrub server answers at %s: %w\n"+
			`Start one with "scrub dev" ("scrub dev --demo" adds a sample shop), or name yours with --addr`, cfg.Addr, err)
	}
	return c, nil // any other answer shows that a server is there
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

func (c *Client) intercept(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn,
	invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.explain(invoke(ctx, method, req, reply, cc, opts...))
}
