package main

import (
	"github.com/spf13/cobra"

	"github.com/scrub/scrub/controlplane"
	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
)

func newControlPlaneCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controlplane",
		Short: "Run a control plane, which takes queries and leases them to hosts",
		Long: `Serves the control API and the hosts' leases, and the console on --http. It
keeps nothing itself: run any number on one etcd and one Redis.`,
	}
	listeners := addListenFlags(cmd, dial.DefaultAddr, defaultHTTP)
	cfg := addControlPlaneLimits(cmd)
	return a.asServer(cmd, listeners, func(s site) ([]serve.Part, error) {
		console.Mount(s.server)
		cfg.Etcd, cfg.Redis, cfg.Logger = s.etcd, s.redis, s.logger
		plane, err := controlplane.New(*cfg)
		return []serve.Part{plane}, err
	})
}
