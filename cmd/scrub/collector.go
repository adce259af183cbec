package main

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
)

func newCollectorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collector",
		Short: "Run a collector, which merges what hosts report",
		Long: `Takes batches from hosts and merges them into results. Run any number on the
control planes' etcd and Redis; hosts learn of them from the control plane.
Events wait in the data folder on their way to the archive. Give each collector
a folder of its own that outlives it, and all of them the same --archive.`,
	}
	advertise := cmd.Flags().String("advertise", "", "the `host:port` at which hosts reach this collector (default: --listen)")
	cmd.Flags().Bool("share-port", false, "listen on the same addresses as other collectors that have this flag, each with its own --data-dir (Linux only)")
	var storage storageFlags
	storage.add(cmd)
	var events eventFlags
	events.add(cmd)
	cfg := addCollectorLimits(cmd)
	return a.asServer(cmd, "127.0.0.1:7401", "127.0.0.1:7481", func(_ context.Context, s site) ([]serve.Part, error) {
		addr := cmp.Or(*advertise, s.server.Addr())
		if err := checkAdvertised(addr); err != nil {
			return nil, err
		}
		if err := storage.settle(); err != nil {
			return nil, err
		}
		cfg.Etcd, cfg.Redis, cfg.Logger, cfg.Version = s.etcd, s.redis, s.logger, version()
		cfg.Advertise, cfg.DataDir, cfg.Archive = addr, storage.dataDir, storage.archive
		return stack.NewCollector(s.server, *cfg, events.amqp)
	})
}

// checkAdvertised refuses an address that no host could dial.
func checkAdvertised(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || host == "" || port == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("hosts cannot reach a collector at %q: give its host:port with --advertise", addr)
	}
	return nil
}
