package main

import (
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
)

// A site is what the part in a server is built on.
type site struct {
	etcd   *clientv3.Client
	redis  redis.UniversalClient
	server *serve.Server
	logger *slog.Logger
}

// asServer makes cmd a command that serves what build returns until it is interrupted.
func (a *app) asServer(cmd *cobra.Command, listeners *listenFlags, build func(site) ([]serve.Part, error)) *cobra.Command {
	backends := addBackendFlags(cmd, []string{"127.0.0.1:2379"}, "redis://127.0.0.1:6379")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		cfg, err := a.serveConfig(listeners)
		if err != nil {
			return err
		}
		if err := backends.load(); err != nil {
			return err
		}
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
		parts, err := build(s)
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
