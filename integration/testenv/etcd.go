package testenv

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/registry"
)

// EtcdServer is one etcd process.
type EtcdServer struct {
	*Process
	Addr string

	args []string
}

// Etcd starts a cluster of one.
func Etcd(t testing.TB) *EtcdServer {
	t.Helper()
	return startEtcd(t, 1, "--heartbeat-interval", "20", "--election-timeout", "200")[0]
}

// EtcdCluster starts three members, and returns once each answers.
func EtcdCluster(t testing.TB) []*EtcdServer {
	t.Helper()
	return startEtcd(t, 3)
}

func startEtcd(t testing.TB, size int, args ...string) []*EtcdServer {
	t.Helper()
	program, peers := Program(t, "etcd"), make([]string, size)
	for i := range peers {
		peers[i] = fmt.Sprintf("m%d=http://%s", i, FreeAddr(t))
	}
	var members []*EtcdServer
	for _, named := range peers {
		name, peer, _ := strings.Cut(named, "=")
		addr := FreeAddr(t)
		s := &EtcdServer{Addr: addr, args: append([]string{
			program, "--name", name, "--data-dir", filepath.Join(t.TempDir(), "etcd"),
			"--listen-client-urls", "http://" + addr, "--advertise-client-urls", "http://" + addr,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(peers, ","),
		}, args...)}
		s.Relaunch(t)
		members = append(members, s)
	}
	for _, s := range members {
		s.await(t)
	}
	return members
}

// Relaunch kills the server and starts it again on the same data, without waiting for it.
func (s *EtcdServer) Relaunch(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, exec.Command(s.args[0], s.args[1:]...))
}

// Restart is Relaunch, and then waits until the server answers.
func (s *EtcdServer) Restart(t testing.TB) {
	t.Helper()
	s.Relaunch(t)
	s.await(t)
}

func (s *EtcdServer) await(t testing.TB) {
	t.Helper()
	awaitListener(t, s.Addr)
	client, err := registry.Connect([]string{s.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	Eventually(t, "etcd", func() error { return registry.Check(t.Context(), client) })
}

func awaitListener(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, "a server at "+addr, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
