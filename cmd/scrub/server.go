package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
)

// listenFlags are what every server takes.
type listenFlags struct {
	listen, http string
	insecure     bool
	securityFlags
	logFlags
}

func (f *listenFlags) add(cmd *cobra.Command, listen, http string) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", listen, "serve gRPC at this `host:port`; port 0 picks a free one")
	flags.StringVar(&f.http, "http", http, "serve HTTP, with /healthz, /readyz and /metrics, at this `host:port`; empty for none")
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening beyond loopback without TLS, or without --tokens or --client-ca")
	f.securityFlags.add(cmd)
	f.logFlags.add(cmd)
}

// A site is what the part in a server is built on.
type site struct {
	etcd   *clientv3.Client
	redis  redis.UniversalClient
	server *serve.Server
	logger *slog.Logger
}

// asServer makes cmd a command that serves what build returns until it is interrupted.
func (a *app) asServer(cmd *cobra.Command, listen, http string, build func(context.Context, site) ([]serve.Part, error)) *cobra.Command {
	var (
		listeners listenFlags
		backends  backendFlags
	)
	listeners.add(cmd, listen, http)
	backends.add(cmd, []string{"127.0.0.1:2379"}, "redis://127.0.0.1:6379")
	cmd.GroupID, cmd.Args, cmd.ValidArgsFunction = groupServers, takes(), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		cfg, err := a.serveConfig(listeners)
		if err != nil {
			return err
		}
		if err := backends.load(); err != nil {
			return err
		}
		cfg.Command, cfg.Version = cmd.Name(), version()
		cfg.SharePort, _ = cmd.Flags().GetBool("share-port") // Only collectors have these flags.
		cfg.Fluent, _ = cmd.Flags().GetString("fluent")
		ctx, s := cmd.Context(), site{logger: cfg.Logger}
		if s.server, err = serve.Listen(cfg); err != nil {
			return err
		}
		defer s.server.Close()
		if s.etcd, err = backends.etcdLogin.Connect(backends.etcd); err != nil {
			return noBackend("--etcd", err)
		}
		defer s.etcd.Close()
		if err := registry.Check(ctx, s.etcd); err != nil {
			return noBackend("--etcd", err)
		}
		if s.redis, err = backends.redisLogin.Connect(ctx, backends.redis); err != nil {
			return noBackend("--redis", err)
		}
		defer s.redis.Close()
		parts, err := build(ctx, s)
		if err != nil {
			return err
		}
		s.logger.Info(cmd.Name()+" is listening", "grpc", s.server.Addr(), "http", s.server.HTTPAddr(), "version", version())
		return s.server.Run(ctx, parts...)
	}
	return cmd
}

func noBackend(flag string, err error) error {
	return fmt.Errorf("%w\nCheck %s, or use \"scrub dev\", which needs no other server", err, flag)
}
