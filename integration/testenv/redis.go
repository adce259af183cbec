package testenv

import (
	"errors"
	"os/exec"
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
	const size, slots = 3, 16384
	var nodes []*RedisServer
	for i := range size {
		bus := strconv.Itoa(FreePort(t))
		node := Redis(t, "--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--cluster-port", bus)
		err := errors.Join(
			node.Client.Do(t.Context(), "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err(),
			node.Client.Do(t.Context(), "cluster", "set-config-epoch", i+1).Err(),
		)
		for _, other := range nodes {
			_, port, _ := strings.Cut(node.Addr, ":")
			err = errors.Join(err, other.Client.Do(t.Context(), "cluster", "meet", "127.0.0.1", port, bus).Err())
		}
		if err != nil {
			t.Fatalf("form a Redis cluster: %v", err)
		}
		nodes = append(nodes, node)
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
