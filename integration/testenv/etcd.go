package testenv

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/scrub/scrub/internal/registry"
)

// EtcdServer is an etcd process that is a cluster of one.
type EtcdServer struct {
	*Process
	Addr string

	args []string
}

// Etcd starts a server.
func Etcd(t testing.TB) *EtcdServer {
	t.Helper()
	program, addr, peer := Program(t, "etcd"), FreeAddr(t), "http://"+FreeAddr(t)
	s := &EtcdServer{Addr: addr, args: []string{
		program, "--name", "test", "--data-dir", filepath.Join(t.TempDir(), "etcd"),
		"--listen-client-urls", "http://" + addr, "--advertise-client-urls", "http://" + addr,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "test=" + peer,
		"--heartbeat-interval", "20", "--election-timeout", "200",
	}}
	s.Restart(t)
	return s
}

// Restart kills the server and starts it again on the same data.
func (s *EtcdServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, exec.Command(s.args[0], s.args[1:]...))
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
