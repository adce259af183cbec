package faults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/registry"
)

var etcdFaults = []fault{
	{"kill an etcd member", func(w *world) func() { return w.killEtcd(pick(w, w.etcd)) }},
	{"freeze an etcd member", func(w *world) func() { return w.freeze(pick(w, w.etcd).Process) }},
	{"change etcd's leader", func(w *world) func() { return w.killEtcd(w.etcdLeader()) }},
	{"lose etcd's quorum", func(w *world) func() {
		spared := w.random.IntN(len(w.etcd))
		return w.killEtcd(slices.Delete(slices.Clone(w.etcd), spared, spared+1)...)
	}},
	{"compact etcd under a watch", compactEtcd},
}

var redisFaults = []fault{
	{"restart Redis empty", func(w *world) func() { return w.restartRedis(false) }},
	{"restart Redis from an old snapshot", func(w *world) func() { return w.restartRedis(true) }},
	{"freeze Redis", func(w *world) func() { return w.freeze(w.busyRedis().Process) }},
	{"flush Redis's scripts", func(w *world) func() {
		w.onEveryRedis("script", "flush")
		return func() {}
	}},
	{"run Redis out of memory", func(w *world) func() {
		w.onEveryRedis("config", "set", "maxmemory", "1")
		return func() { w.onEveryRedis("config", "set", "maxmemory", "0") }
	}},
}

var clusterFaults = []fault{
	{"fail over from a dead master", failOverFromDeath},
	{"fail over to a replica that lags", failOverWithLoss},
}

func (w *world) killEtcd(members ...*testenv.EtcdServer) (heal func()) {
	for _, member := range members {
		member.Kill()
	}
	return func() {
		for _, member := range members {
			member.Relaunch(w.t)
		}
	}
}

// withEtcd tries f until it works.
func (w *world) withEtcd(what string, f func(context.Context, *clientv3.Client, *testenv.EtcdServer) error) {
	turn := 0
	testenv.Eventually(w.t, what, func() error {
		turn++
		member := w.etcd[turn%len(w.etcd)]
		client := must(registry.Connect([]string{member.Addr}))(w.t)
		defer client.Close()
		ctx, cancel := context.WithTimeout(w.t.Context(), callTime)
		defer cancel()
		return f(ctx, client, member)
	})
}

func (w *world) etcdLeader() (leader *testenv.EtcdServer) {
	w.withEtcd("etcd to have a leader", func(ctx context.Context, client *clientv3.Client, member *testenv.EtcdServer) error {
		status, err := client.Status(ctx, member.Addr)
		if leader = member; err == nil && status.Leader != status.Header.MemberId {
			return errors.New("this member follows")
		}
		return err
	})
	return leader
}

// compactEtcd keeps a server from etcd, and throws away the history that its watch needs to catch up.
func compactEtcd(w *world) (heal func()) {
	links := w.anyServer().etcd
	for _, link := range links {
		link.Replies.Shut()
	}
	return func() {
		w.withEtcd("a compaction", func(ctx context.Context, client *clientv3.Client, _ *testenv.EtcdServer) error {
			_, err := client.Put(ctx, "/other", "")
			if err != nil {
				return err
			}
			put, err := client.Put(ctx, "/other", "")
			if err == nil {
				_, err = client.Compact(ctx, put.Header.Revision, clientv3.WithCompactPhysical())
			}
			return err
		})
		mend(true, links...)
	}
}

func (w *world) onEveryRedis(command ...any) {
	for _, node := range w.redis {
		testenv.Eventually(w.t, fmt.Sprint(command...), func() error { return node.Client.Do(w.t.Context(), command...).Err() })
	}
}

// replication returns a field of a node's INFO replication, or nothing.
func (w *world) replication(node *testenv.RedisServer, field string) string {
	return node.Client.InfoMap(w.t.Context(), "replication").Item("Replication", field)
}

// busyRedis returns the master that holds the newest query of the lasting lane.
func (w *world) busyRedis() (master *testenv.RedisServer) {
	if len(w.redis) == 1 {
		return w.redis[0]
	}
	testenv.Eventually(w.t, "a master that holds a query", func() error {
		key := "scrub:{" + w.history.newest(lanes[1]) + "}"
		for _, master = range w.redis {
			// Any other node answers with a redirection.
			if master.Client.Exists(w.t.Context(), key).Err() == nil {
				return nil
			}
		}
		return errors.New("no node has it")
	})
	return master
}

// restartRedis brings a master back empty, or as it was when the fault began.
func (w *world) restartRedis(snapshot bool) (heal func()) {
	node := w.busyRedis()
	if snapshot {
		must(node.Client.Save(w.t.Context()).Result())(w.t)
		return func() { node.Restart(w.t) }
	}
	dir := must(node.Client.ConfigGet(w.t.Context(), "dir").Result())(w.t)["dir"]
	node.Kill()
	if err := os.Remove(filepath.Join(dir, "dump.rdb")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.t.Fatal(err)
	}
	return func() { node.Restart(w.t) }
}

// busyPair returns busyRedis and its replica, once that is in step.
func (w *world) busyPair() (master, replica *testenv.RedisServer) {
	testenv.Eventually(w.t, "a replica to be in step", func() error {
		master = w.busyRedis()
		for _, replica = range w.redis {
			if strings.HasSuffix(master.Link.Addr, ":"+w.replication(replica, "master_port")) && w.replication(replica, "master_link_status") == "up" {
				return nil
			}
		}
		return errors.New("none is")
	})
	return master, replica
}

func (w *world) awaitPromotion(replica *testenv.RedisServer, nudge func(*redis.Client)) {
	testenv.Eventually(w.t, "a replica to take over", func() error {
		if role := w.replication(replica, "role"); role != "master" {
			nudge(replica.Client)
			return fmt.Errorf("its role is %q", role)
		}
		return nil
	})
}

func failOverFromDeath(w *world) (heal func()) {
	master, replica := w.busyPair()
	master.Kill()
	w.awaitPromotion(replica, func(*redis.Client) {})
	return func() { master.Restart(w.t) }
}

// failOverWithLoss lets a master acknowledge writes that its replica never gets, and then swaps them.
func failOverWithLoss(w *world) (heal func()) {
	master, replica := w.busyPair()
	must(replica.Client.ConfigSet(w.t.Context(), "masterauth", "not the password").Result())(w.t)
	must(master.Client.ClientKillByFilter(w.t.Context(), "TYPE", "replica").Result())(w.t)
	return func() {
		w.awaitPromotion(replica, func(c *redis.Client) { c.Do(w.t.Context(), "cluster", "failover", "takeover") })
		must(replica.Client.ConfigSet(w.t.Context(), "masterauth", "").Result())(w.t)
	}
}
