package security_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/certtest"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/registry"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
)

// fluent reports whether an event is acknowledged.
func (s *site) fluent(t *testing.T) bool {
	secured, err := s.tls.Load()
	check(t, err)
	conn, err := tls.Dial("tcp", s.server.Fluent().Addr().String(), secured)
	if err != nil {
		return false
	}
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	_, _ = io.WriteString(conn, "\x94\xa1k\x00\x80\x81\xa5chunk\xa1c") // ["k", 0, {}, {"chunk": "c"}]
	ack := make([]byte, 7)
	_, err = io.ReadFull(conn, ack)
	return err == nil && string(ack) == "\x81\xa3ack\xa1c"
}

// admitted says which of gRPC, HTTP and Fluent let in a client with these files.
func (s site) admitted(t *testing.T, files dial.TLSFiles) [3]bool {
	s.tls = files
	code, _ := s.http(t, "", "GET", "/metrics", "")
	return [3]bool{try(t.Context(), s.dial(t, ""), "/scrub.v1.ControlService/ListHosts") == codes.OK, code == 200, s.fluent(t)}
}

func TestMutualTLSOnEveryListenerAndCertificatesReload(t *testing.T) {
	old, next := certtest.NewAuthority(t), certtest.NewAuthority(t)
	own, client, nextClient := old.Issue(t, "server"), old.Issue(t, "ann"), next.Issue(t, "ann")
	clientCA := own.Cert + ".ca"
	replace := func(path, with string) {
		content, err := os.ReadFile(with)
		check(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
	}
	replace(clientCA, old.File)
	s := start(t, stack.Config{Fluent: "127.0.0.1:0", Security: serve.Security{Cert: own.Cert, Key: own.Key, ClientCA: clientCA}})
	all, none := [3]bool{true, true, true}, [3]bool{}
	for files, want := range map[dial.TLSFiles][3]bool{
		client: all, {CA: old.File}: none, {CA: old.File, Cert: nextClient.Cert, Key: nextClient.Key}: none,
		{CA: next.File, Cert: client.Cert, Key: client.Key}: none,
	} {
		if got := s.admitted(t, files); got != want {
			t.Errorf("%+v: admitted %v, want %v", files, got, want)
		}
	}
	if got := try(t.Context(), s.dial(t, ""), "/grpc.health.v1.Health/Check"); got != codes.Unavailable {
		t.Errorf("plain text gave %v", got)
	}
	s.tls = dial.TLSFiles{CA: old.File}
	if code, body := s.http(t, "", "GET", "/readyz", ""); code != 200 {
		t.Errorf("a probe with no certificate got %d %s", code, body)
	}

	t.Setenv("SCRUB_CA", client.CA)
	t.Setenv("SCRUB_CERT", client.Cert)
	t.Setenv("SCRUB_CERT_KEY", client.Key)
	host := s.attach(t, "web")
	check(t, errors.Join(host.Publish(t.Context(), "k", 1), host.Flush(t.Context())))
	s.tls = client
	if q := create(t, s.as(t, ""), count); q.GetOwner() != "ann" {
		t.Errorf("the owner is %q", q.GetOwner())
	}

	renewed := next.Issue(t, "server")
	replace(own.Cert, renewed.Cert)
	s.log.await(t, "last good version", "does not match")
	if got := s.admitted(t, client); got != all {
		t.Errorf("with half of a new pair in place: admitted %v", got)
	}
	replace(own.Key, renewed.Key)
	replace(clientCA, next.File)
	s.log.await(t, "reloaded --tls-cert")
	s.log.await(t, "reloaded --client-ca")
	client.CA = next.File
	if now, was := s.admitted(t, nextClient), s.admitted(t, client); now != all || was != none {
		t.Errorf("after the reload: admitted %v of the new authority, and %v of the old", now, was)
	}
}

func TestATokenStaysOffTheNetworkInPlainText(t *testing.T) {
	cfg := dial.Config{Addr: "192.0.2.7:7400", Token: token("ann")} // New connects to nothing.
	if _, err := dial.New(cfg); err == nil || !strings.Contains(err.Error(), "plain text") {
		t.Errorf("got %v", err)
	}
	cfg.Insecure = true
	conn, err := dial.New(cfg)
	check(t, err)
	check(t, conn.Close())
}

// securedEtcd starts a server that wants mutual TLS and a password, with a user who has only Scrub's keys.
func securedEtcd(t *testing.T, files dial.TLSFiles) string {
	addr, peer := testenv.FreeAddr(t), "http://"+testenv.FreeAddr(t)
	testenv.Start(t, exec.Command(testenv.Program(t, "etcd"), "--data-dir", t.TempDir(), "--initial-cluster", "default="+peer,
		"--listen-client-urls", "https://"+addr, "--advertise-client-urls", "https://"+addr, "--bcrypt-cost", "4",
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		"--cert-file", files.Cert, "--key-file", files.Key, "--trusted-ca-file", files.CA, "--client-cert-auth"))
	secured, err := files.Load()
	check(t, err)
	c, err := registry.Credentials{TLS: secured}.Connect([]string{addr})
	check(t, err)
	defer c.Close()
	ctx := t.Context()
	testenv.Eventually(t, "etcd", func() error { return registry.Check(ctx, c) })
	do := func(_ any, err error) { check(t, err) }
	for _, name := range []string{"root", "scrub"} {
		do(c.UserAdd(ctx, name, name+"-password"))
		do(c.RoleAdd(ctx, name))
		do(c.UserGrantRole(ctx, name, name))
	}
	const readWrite = 2
	do(c.RoleGrantPermission(ctx, "scrub", "/scrub/", "/scrub0", readWrite))
	do(c.AuthEnable(ctx))
	return addr
}

func TestTheCommandsWorkWithEverythingSecured(t *testing.T) {
	ca := certtest.NewAuthority(t)
	own, client, redisPort := ca.Issue(t, "server"), ca.Issue(t, "ann"), fmt.Sprint(testenv.FreePort(t))
	testenv.Redis(t, "--tls-port", redisPort, "--tls-cert-file", own.Cert, "--tls-key-file", own.Key, "--tls-ca-cert-file", own.CA,
		"--user", "scrub", "on", ">redis-password", "~scrub:*", "&scrub:*", "+@all", "-@dangerous", "+info")
	etcd, scrub, addr, audit := securedEtcd(t, own), testenv.Scrub(t), testenv.FreeAddr(t), own.Cert+".audit"
	t.Setenv("SCRUB_SHM_DIR", t.TempDir())
	t.Setenv("SCRUB_ETCD_PASSWORD", "scrub-password")
	t.Setenv("SCRUB_REDIS_PASSWORD", "redis-password")
	common := []string{
		"--http", "", "--tls-cert", own.Cert, "--tls-key", own.Key, "--client-ca", own.CA, "--audit-log", audit,
		"--tokens", writeTokens(t, "", "ann query"), "--log-format", "json",
		"--etcd", etcd, "--etcd-user", "scrub", "--etcd-ca", own.CA, "--etcd-cert", own.Cert, "--etcd-key", own.Key,
		"--redis", "rediss://scrub@127.0.0.1:" + redisPort, "--redis-ca", own.CA, "--redis-cert", own.Cert, "--redis-key", own.Key,
	}
	testenv.Start(t, exec.Command(scrub, append([]string{"controlplane", "--listen", addr}, common...)...))
	testenv.Start(t, exec.Command(scrub, append([]string{"collector", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()}, common...)...))

	const sql = "SELECT count(*) AS n FROM events FOR 1s"
	testenv.Eventually(t, "an answer", func() error {
		out, err := exec.Command(scrub, "query", sql, "--format", "json", "--addr", addr,
			"--token", token("ann"), "--ca", client.CA, "--cert", client.Cert, "--cert-key", client.Key).CombinedOutput()
		if err != nil || !strings.Contains(string(out), `{"n":0,"_complete":true}`) {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	if record, err := os.ReadFile(audit); !strings.Contains(string(record), `"action":"run","who":"ann"`) {
		t.Errorf("the audit file has %s, %v", record, err)
	}
}
