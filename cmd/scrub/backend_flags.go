package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/store"
)

// backendFlags say where etcd and Redis are, and how to be let in.
type backendFlags struct {
	etcd              []string
	redis             string
	etcdTLS, redisTLS dial.TLSFiles
	etcdLogin         registry.Credentials
	redisLogin        store.Credentials
}

func addBackendFlags(cmd *cobra.Command, etcd []string, redis string) *backendFlags {
	f, flags := &backendFlags{}, cmd.Flags()
	flags.StringSliceVar(&f.etcd, "etcd", etcd, "etcd's `endpoints`, between commas")
	flags.StringVar(&f.redis, "redis", redis, "the `URL` of Redis, or of any node of a Redis Cluster; rediss:// for TLS")

	defer underHeading(cmd, "Logins to etcd and Redis")()
	addTLS := func(name string, files *dial.TLSFiles) {
		flags.StringVar(&files.CA, name+"-ca", "", "use TLS to --"+name+", and trust the authorities in this PEM `file`")
		flags.StringVar(&files.Cert, name+"-cert", "", "present to --"+name+" the certificate in this PEM `file`")
		flags.StringVar(&files.Key, name+"-key", "", "the PEM `file` with the key of --"+name+"-cert")
	}
	flags.StringVar(&f.etcdLogin.User, "etcd-user", "", "log in to etcd with this `name`")
	flags.StringVar(&f.etcdLogin.Password, "etcd-password", "", "that user's `password`; best given as "+envName("etcd-password"))
	addTLS("etcd", &f.etcdTLS)
	flags.StringVar(&f.redisLogin.Password, "redis-password", "", "the `password` of the URL's user; best given as "+envName("redis-password"))
	addTLS("redis", &f.redisTLS)
	return f
}

// load reads the files that the flags name into the logins.
func (f *backendFlags) load() (err error) {
	if f.etcdLogin.TLS, err = f.etcdTLS.Load(); err != nil {
		return fmt.Errorf("--etcd-ca, --etcd-cert or --etcd-key: %w", err)
	}
	if f.redisLogin.TLS, err = f.redisTLS.Load(); err != nil {
		return fmt.Errorf("--redis-ca, --redis-cert or --redis-key: %w", err)
	}
	return nil
}
