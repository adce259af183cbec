package testenv

import (
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisServer is one redis-server process.
type RedisServer struct {
	*Process
	Addr string
	// Client talks to this server alone.
	Client *redis.Client
	// Link is set for a node of a ReplicatedRedisCluster.
	Link *Proxy

	args []string
}

// Redis starts a server that saves its data only when it is told to.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	program, port := Program(t, "redis-server"), strconv.Itoa(FreePort(t))
	s := &RedisServer{
		Addr: "127.0.0.1:" + port,
		args: append([]string{program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...),
	}
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, DialerRetries: 1})
	t.Cleanup(func() { _ = s.Client.Close() })
	s.Restart(t)
	return s
}

// Restart kills the server and starts it again, with the data of its last SAVE, if any.
func (s *RedisServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, exec.Command(s.args[0], s.args[1:]...))
	awaitListener(t, s.Addr)
	Eventually(t, "redis-server", func() error { return s.Client.Ping(t.Context()).Err() })
}

// RedisCluster starts three masters that share the slots, and returns once each says that all is well.
func RedisCluster(t testing.TB) []*RedisServer {
	t.Helper()
	return formCluster(t, 0, func() *RedisServer { return Redis(t, clusterArgs(t)...) })
}

// ReplicatedRedisCluster is RedisCluster with a replica for each master, which takes over after two
// seconds. Clients and replicas are directed to each node's Link.
func ReplicatedRedisCluster(t testing.TB) []*RedisServer {
	t.Helper()
	return formCluster(t, 3, func() *RedisServer {
		node := Redis(t, append(clusterArgs(t), "--cluster-node-timeout", "2000", "--repl-diskless-sync-delay", "0",
			"--cluster-replica-validity-factor", "0")...)
		node.Link = NewProxy(t, node.Addr)
		_, port, _ := strings.Cut(node.Link.Addr, ":")
		node.args = append(node.args, "--cluster-announce-port", port, "--cluster-announce-bus-port", node.busPort())
		node.Restart(t)
		return node
	})
}

func clusterArgs(t testing.TB) []string {
	return []string{"--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--cluster-port", strconv.Itoa(FreePort(t))}
}

func (s *RedisServer) busPort() string { return s.args[slices.Index(s.args, "--cluster-port")+1] }

func formCluster(t testing.TB, replicas int, start func() *RedisServer) (nodes []*RedisServer) {
	t.Helper()
	const masters, slots = 3, 16384
	for i := range masters + replicas {
		node := start()
		err := node.Client.Do(t.Context(), "cluster", "set-config-epoch", i+1).Err()
		if i < masters {
			err = errors.Join(err, node.Client.Do(t.Context(), "cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1).Err())
		}
		_, port, _ := strings.Cut(node.Addr, ":")
		for _, other := range nodes {
			err = errors.Join(err, other.Client.Do(t.Context(), "cluster", "meet", "127.0.0.1", port, node.busPort()).Err())
		}
		if err != nil {
			t.Fatalf("form a Redis cluster: %v", err)
		}
		nodes = append(nodes, node)
	}
	for i, replica := range nodes[masters:] {
		Eventually(t, "a replica to follow its master", func() error {
			id, err := nodes[i].Client.Do(t.Context(), "cluster", "myid").Text()
			return errors.Join(err, replica.Client.ClusterReplicate(t.Context(), id).Err())
		})
	}
	for _, node := range nodes {
		Eventually(t, "the Redis cluster", func() error {
			info, err := node.Client.ClusterInfo(t.Context()).Result()
			if err == nil && !strings.Contains(info, "cluster_state:ok") {
				err = errors.New(info)
			}
			return err
		})
	}
	return nodes
}
