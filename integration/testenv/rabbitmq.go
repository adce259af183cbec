package testenv

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQServer is a broker with a plain listener and a TLS one.
type RabbitMQServer struct {
	*Process
	URL, TLSURL string
	// CAFile holds the certificate that TLSURL presents.
	CAFile string

	program, dir string
	env          []string
}

// RabbitMQ starts a broker, and an Erlang port mapper of its own.
func RabbitMQ(t testing.TB) *RabbitMQServer {
	t.Helper()
	program := "/usr/lib/rabbitmq/bin/rabbitmq-server" // Debian's wrapper on PATH switches user
	if _, err := os.Stat(program); err != nil {
		program = Program(t, "rabbitmq-server")
	}
	mapperPort := strconv.Itoa(FreePort(t))
	Start(t, exec.Command(Program(t, "epmd"), "-address", "127.0.0.1", "-port", mapperPort))
	awaitListener(t, "127.0.0.1:"+mapperPort)

	dir, addr, tlsAddr := t.TempDir(), FreeAddr(t), FreeAddr(t)
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cert, key := loopbackCertificate(t)
	s := &RabbitMQServer{program: program, dir: dir, CAFile: file("cert.pem", cert),
		URL: "amqp://guest:guest@" + addr + "/", TLSURL: "amqps://guest:guest@" + tlsAddr + "/"}
	conf := fmt.Sprintf("listeners.tcp.1 = %s\nlisteners.ssl.1 = %s\nssl_options.certfile = %s\nssl_options.keyfile = %s\n",
		addr, tlsAddr, s.CAFile, file("key.pem", key))
	s.env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+mapperPort,
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT="+strconv.Itoa(FreePort(t)),
		"RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir, "RABBITMQ_LOGS=-",
		"RABBITMQ_CONFIG_FILE="+file("rabbitmq.conf", conf), "RABBITMQ_CONF_ENV_FILE="+file("env.conf", ""),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+file("plugins", "[]."),
		"RUNNING_UNDER_SYSTEMD=true", // makes the script exec the broker, so that its pid is the broker's
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}")
	s.Restart(t)
	return s
}

// loopbackCertificate returns httptest's certificate for 127.0.0.1, and its key, in PEM.
func loopbackCertificate(t testing.TB) (cert, key string) {
	srv := httptest.NewTLSServer(nil)
	defer srv.Close()
	der, err := x509.MarshalPKCS8PrivateKey(srv.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: srv.Certificate().Raw})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// Restart kills the broker and starts it again on the same data.
func (s *RabbitMQServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	cmd := exec.Command(s.program)
	cmd.Dir, cmd.Env = s.dir, s.env
	s.Process = Start(t, cmd)
	Eventually(t, "RabbitMQ", func() error {
		conn, err := amqp.Dial(s.URL)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
