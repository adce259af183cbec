package serve_test

import (
	"net"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/serve"
)

func TestNothingListensBeyondLoopbackWithoutTLSAndAuthentication(t *testing.T) {
	setups := []struct {
		serve.Security
		safe, safeForFluent bool
	}{
		{serve.Security{}, false, false},
		{serve.Security{Tokens: "t"}, false, false},
		{serve.Security{Cert: "c", Key: "k"}, false, false},
		{serve.Security{Cert: "c", Key: "k", Tokens: "t"}, true, false},
		{serve.Security{Cert: "c", Key: "k", ClientCA: "a"}, true, true},
		{serve.Security{Cert: "c", Key: "k", ClientCA: "a", Tokens: "t"}, true, true},
	}
	for addr, local := range map[string]bool{
		"127.0.0.1:7400": true, "127.8.8.8:1": true, "[::1]:0": true, "localhost:1": true,
		":7400": false, "0.0.0.0:7400": false, "[::]:7400": false, "192.0.2.7:7400": false, "localhost.example:1": false,
	} {
		for _, s := range setups {
			for _, cfg := range []serve.Config{{Listen: addr}, {HTTP: addr}, {Fluent: addr}} {
				cfg.Security = s.Security
				allowed := local || s.safeForFluent || s.safe && cfg.Fluent == ""
				if err := cfg.Check(); (err == nil) != allowed || !allowed && !strings.Contains(err.Error(), "--insecure") {
					t.Errorf("%+v: %v", cfg, err)
				}
				if cfg.Insecure = true; cfg.Check() != nil {
					t.Errorf("%+v: %v", cfg, cfg.Check())
				}
			}
		}
	}

	// gRPC is bound first. Its port is taken, so trying to bind anything would give another error.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for want, cfg := range map[string]serve.Config{
		"not a loopback address": {HTTP: "192.0.2.7:7480"},
		"mutual TLS":             {Fluent: "192.0.2.7:24224"},
		"host:port":              {HTTP: "7480"},
		"go together":            {Security: serve.Security{Cert: "c"}},
		"--client-ca needs TLS":  {Security: serve.Security{ClientCA: "a"}},
		"--tokens: open missing": {Security: serve.Security{Tokens: "missing"}},
	} {
		cfg.Listen = taken.Addr().String()
		if _, err := serve.Listen(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", cfg, err, want)
		}
	}
}
