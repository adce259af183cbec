package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/cmd/scrub/internal/demo"
	"github.com/scrub/scrub/cmd/scrub/internal/shop"
	"github.com/scrub/scrub/controlplane"
	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/stack"
)

const defaultHTTP = "127.0.0.1:7480"

type devFlags struct {
	listeners    *listenFlags
	backends     *backendFlags
	controlPlane *controlplane.Config
	collector    *collectorFlags
	demo         bool
}

func newDevCommand(a *app) *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:        "dev",
		SuggestFor: []string{"serve", "server", "start"},
		Short:      "Run all the servers in one process",
		Long: `Runs a control plane and a collector until Ctrl-C. Without --etcd it embeds
etcd. Without --redis, results live in memory and end with the process.`,
		Example: "  scrub dev --demo",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runDev(cmd.Context(), f) },
	}
	cmd.Flags().BoolVar(&f.demo, "demo", false, "also run the sample shop, with eight hours of traffic")
	f.listeners = addListenFlags(cmd, dial.DefaultAddr, defaultHTTP)
	f.controlPlane, f.collector = addControlPlaneLimits(cmd), addCollectorFlags(cmd, f.listeners)
	f.backends = addBackendFlags(cmd, nil, "")
	return cmd
}

func (a *app) runDev(ctx context.Context, f devFlags) (err error) {
	if err := errors.Join(f.collector.settle(), f.backends.load()); err != nil {
		return err
	}
	front, err := a.serveConfig(f.listeners)
	if err != nil {
		return err
	}
	if f.demo && (front.Tokens != "" || front.Cert != "") {
		return errors.New("the sample shop has no token or certificate, so --demo cannot go with --tokens or --tls-cert")
	}
	logger := front.Logger
	servers, err := stack.Start(ctx, stack.Config{
		Listen: front.Listen, HTTP: front.HTTP, Fluent: front.Fluent, Security: front.Security, Insecure: front.Insecure,
		DataDir: f.collector.DataDir, Archive: f.collector.Archive, AMQP: f.collector.amqp,
		Etcd: f.backends.etcd, Redis: f.backends.redis, EtcdLogin: f.backends.etcdLogin, RedisLogin: f.backends.redisLogin,
		ControlPlane: *f.controlPlane, Collector: *f.collector.Config,
		Command: front.Command, Version: front.Version, Logger: logger, Mount: console.Mount,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()

	var store *demo.Shop
	if f.demo {
		if store, err = demo.OpenShop(ctx, servers.Addr(), logger); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		if err := demo.SaveExamples(ctx, servers.Addr()); err != nil {
			logger.Warn("the console will lack the shop's saved queries", "error", err)
		}
	}
	a.welcome(f, servers, store)
	select {
	case <-ctx.Done():
	case <-servers.Done():
	}
	return nil
}

// welcome says what is running, and what to try.
func (a *app) welcome(f devFlags, servers *stack.Stack, store *demo.Shop) {
	text := fmt.Sprintf("Scrub is ready.\n  gRPC      %s\n", servers.Addr())
	if servers.HTTPAddr() != "" {
		text += fmt.Sprintf("  HTTP      %s\n  console   %[1]s/\n", servers.HTTPURL())
	}
	if servers.FluentAddr() != "" {
		text += fmt.Sprintf("  Fluent    %s\n", servers.FluentAddr())
	}
	text += fmt.Sprintf("  data      %s\n  archive   %s\n", f.collector.DataDir, servers.Archive())
	if f.backends.redis == "" {
		text += "  results   in memory, so they end with this process; --redis keeps them\n"
	}
	addr := ""
	if servers.Addr() != dial.DefaultAddr {
		addr = " --addr " + servers.Addr()
	}
	if store == nil {
		a.notef("%s\nServices attach with hostsdk.Start. To see them:\n  scrub hosts%s", text, addr)
		return
	}
	for _, service := range []string{shop.Catalog, shop.Checkout, shop.Payments} {
		text += fmt.Sprintf("  %-9s %s\n", service, strings.Join(store.Addrs(service), " "))
	}
	a.notef("%s\nIn another terminal:\n  scrub streams%s\n  scrub query%[2]s %q", text, addr,
		"SELECT method, count(*) FROM grpc.server GROUP BY 1 FOR 10s")
}
