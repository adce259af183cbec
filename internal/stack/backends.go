package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"

	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/store"
)

// Backends are the etcd and the Redis that servers share.
type Backends struct {
	Etcd  *clientv3.Client
	Redis redis.UniversalClient

	closers []func()
}

// OpenBackends connects to the etcd and the Redis that cfg names, and runs in this process whichever
// it does not.
func OpenBackends(ctx context.Context, cfg Config) (*Backends, error) {
	b := &Backends{}
	err := b.openRedis(ctx, cfg.Redis, cfg.RedisLogin)
	if err == nil {
		err = b.openEtcd(ctx, cfg)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close closes the clients and stops what OpenBackends started.
func (b *Backends) Close() {
	for i := len(b.closers) - 1; i >= 0; i-- {
		b.closers[i]()
	}
	b.closers = nil
}

func (b *Backends) onClose(f func()) { b.closers = append(b.closers, f) }

func (b *Backends) openRedis(ctx context.Context, address string, login store.Credentials) (err error) {
	if address == "" {
		login = store.Credentials{}
		if address, err = b.embedRedis(); err != nil {
			return fmt.Errorf("start the in-memory Redis: %w", err)
		}
	}
	if b.Redis, err = login.Connect(ctx, address); err == nil {
		b.onClose(func() { _ = b.Redis.Close() })
	}
	return err
}

func (b *Backends) embedRedis() (address string, err error) {
	server := miniredis.NewMiniRedis()
	// It has to listen on loopback, where other users of the machine could otherwise read results.
	password := rand.Text()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var clock sync.WaitGroup
	clock.Go(func() {
		// Its keys expire only when it is told that time has passed.
		for serve.Sleep(ctx, time.Second) {
			server.FastForward(time.Second)
		}
	})
	b.onClose(func() { cancel(); clock.Wait(); server.Close() })
	return "redis://:" + password + "@" + server.Addr(), nil
}

func (b *Backends) openEtcd(ctx context.Context, cfg Config) (err error) {
	if len(cfg.Etcd) > 0 {
		if b.Etcd, err = cfg.EtcdLogin.Connect(cfg.Etcd); err != nil {
			return err
		}
		b.onClose(func() { _ = b.Etcd.Close() })
		return registry.Check(ctx, b.Etcd)
	}
	dir := cfg.DataDir
	if dir == "" {
		if dir, err = os.MkdirTemp("", "scrub-"); err != nil {
			return err
		}
		b.onClose(func() { _ = os.RemoveAll(dir) })
	}
	if err := b.lock(dir); err != nil {
		return err
	}
	if err := b.embedEtcd(ctx, filepath.Join(dir, "etcd"), cfg.DataDir != ""); err != nil {
		return fmt.Errorf("start the embedded etcd in %s: %w", dir, err)
	}
	if cfg.Redis == "" { // Live queries are worth keeping across a restart only if their results are.
		return registry.KeepOnlySaved(ctx, b.Etcd)
	}
	return nil
}

// lock claims a data directory. A second etcd on the same one would hang.
func (b *Backends) lock(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data directory: %w", err)
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "etcd.lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return fmt.Errorf("another Scrub is using %s: stop it, or choose another --data-dir", dir)
	} else if err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	b.onClose(func() { _ = lock.Close() })
	return nil
}

// embedEtcd runs a one-member etcd that opens no socket.
func (b *Backends) embedEtcd(ctx context.Context, dir string, durable bool) error {
	cfg := embed.NewConfig()
	cfg.Dir, cfg.UnsafeNoFsync = dir, !durable
	cfg.ListenPeerUrls, cfg.ListenClientUrls = []url.URL{}, []url.URL{}
	cfg.TickMs, cfg.ElectionMs = 10, 100
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	b.onClose(server.Close)
	select {
	case <-server.Server.ReadyNotify():
	case <-ctx.Done():
		return ctx.Err()
	}
	b.Etcd = v3client.New(server.Server)
	b.onClose(func() { _ = b.Etcd.Close() })
	return nil
}
