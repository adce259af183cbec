package main

import (
	"cmp"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/collector"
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
	listeners := addListenFlags(cmd, "127.0.0.1:7401", "127.0.0.1:7481")
	advertise := cmd.Flags().String("advertise", "", "the `host:port` at which hosts reach this collector (default: --listen)")
	cmd.Flags().BoolVar(&listeners.SharePort, "share-port", false,
		"listen on the same addresses as other collectors that have this flag, each with its own --data-dir (Linux only)")
	f := addCollectorFlags(cmd, listeners)
	return a.asServer(cmd, listeners, func(s site) ([]serve.Part, error) {
		addr := cmp.Or(*advertise, s.server.Addr())
		if err := checkAdvertised(addr); err != nil {
			return nil, err
		}
		if err := f.settle(); err != nil {
			return nil, err
		}
		f.Etcd, f.Redis, f.Logger, f.Version, f.Advertise = s.etcd, s.redis, s.logger, version(), addr
		return stack.NewCollector(s.server, *f.Config, f.amqp)
	})
}

// collectorFlags are what a collector takes, alone or in scrub dev.
type collectorFlags struct {
	*collector.Config
	amqp string
}

func addCollectorFlags(cmd *cobra.Command, listeners *listenFlags) *collectorFlags {
	f, flags := &collectorFlags{Config: addCollectorLimits(cmd)}, cmd.Flags()
	flags.StringVar(&f.DataDir, "data-dir", "", "keep data in this `folder` (default: scrub, in the user's data folder)")
	flags.StringVar(&f.Archive, "archive", "", "archive events in this folder or s3:// `location` (default: archive, in the data folder)")
	flags.StringVar(&listeners.Fluent, "fluent", "", "take events from Fluent loggers at this `host:port`, such as 127.0.0.1:24224")
	flags.StringVar(&f.amqp, "amqp", "", "publish events to the topic exchange scrub.events of the broker at this amqp:// or amqps:// `URL`")
	return f
}

// settle fills in the default data folder.
func (f *collectorFlags) settle() (err error) {
	if f.DataDir == "" {
		f.DataDir, err = defaultDataDir()
	}
	return err
}

// checkAdvertised refuses an address that no host could dial.
func checkAdvertised(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || host == "" || port == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("hosts cannot reach a collector at %q: give its host:port with --advertise", addr)
	}
	return nil
}
