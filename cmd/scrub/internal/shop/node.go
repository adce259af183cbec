package shop

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/protobuf/types/known/timestamppb"

	shopv1 "github.com/scrub/scrub/cmd/scrub/internal/shop/proto/shop/v1"
	"github.com/scrub/scrub/hostsdk"
)

// A node is what would be one process: a gRPC server, its connections and its Scrub host.
type node struct {
	host     *hostsdk.Host // nil in a build that nobody queries
	log      *slog.Logger
	server   *grpc.Server
	listener net.Listener
	conns    []*grpc.ClientConn
	serving  sync.WaitGroup
}

func newNode(host *hostsdk.Host) *node {
	return &node{
		host: host,
		log:  slog.New(host.SlogHandler(slog.DiscardHandler)), // The shop keeps no logs, and still they can be queried.
		server: grpc.NewServer(
			grpc.ChainUnaryInterceptor(host.UnaryServerInterceptor()),
			grpc.ChainStreamInterceptor(host.StreamServerInterceptor()),
			grpc.WaitForHandlers(true),
		),
	}
}

func (n *node) listen() (err error) {
	n.listener, err = net.Listen("tcp", "127.0.0.1:0")
	return err
}

func (n *node) addr() string { return n.listener.Addr().String() }

func (n *node) serve() {
	reflection.Register(n.server)
	n.serving.Go(func() { _ = n.server.Serve(n.listener) }) // callers notice if it fails
}

// dial connects to a service, and spreads calls over its hosts.
func (n *node) dial(service string, addrs []string) (*grpc.ClientConn, error) {
	var state resolver.State
	for _, addr := range addrs {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr})
	}
	hosts := manual.NewBuilderWithScheme("shop")
	hosts.InitialState(state)
	conn, err := grpc.NewClient("shop:///"+service,
		grpc.WithResolvers(hosts),
		grpc.WithNoProxy(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(n.host.UnaryClientInterceptor()),
		grpc.WithChainStreamInterceptor(n.host.StreamClientInterceptor()),
	)
	if err == nil {
		n.conns = append(n.conns, conn)
	}
	return conn, err
}

func (n *node) close() error {
	n.server.Stop()
	n.serving.Wait()
	if n.listener != nil {
		n.listener.Close() // in case it was never served
	}
	var errs []error
	for _, conn := range n.conns {
		errs = append(errs, conn.Close())
	}
	return errors.Join(append(errs, n.host.Close())...)
}

func newStamp() *shopv1.Stamp { return &shopv1.Stamp{Id: rand.Text(), Time: timestamppb.Now()} }

// work stands in for a database or a bank: it takes about so long, and now and then much longer.
func work(ctx context.Context, usual time.Duration) {
	select {
	case <-time.After(usual/2 + time.Duration(mathrand.ExpFloat64()*float64(usual/2))):
	case <-ctx.Done():
	}
}
