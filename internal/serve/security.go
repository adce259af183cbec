package serve

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/dial"
)

// Security says who may connect. It applies to all of a server's listeners, and its files are read again
// whenever they change. The zero value is plain text, open to anyone, on loopback only.
type Security struct {
	// Cert and Key are the PEM files of the server's certificate. They turn TLS on.
	Cert, Key string
	// ClientCA is a PEM file of authorities. If it is set, clients must have a certificate from one.
	ClientCA string
	// Tokens is a file for auth.ParseTokens.
	Tokens string
	// Audit takes the audit record. Nil keeps none.
	Audit *slog.Logger
}

// Check refuses a configuration in which other machines could reach a listener that lacks TLS or
// authentication, unless Insecure is set. It touches neither the network nor the files.
func (cfg Config) Check() error {
	switch {
	case (cfg.Cert == "") != (cfg.Key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case cfg.ClientCA != "" && cfg.Cert == "":
		return errors.New("--client-ca needs TLS: give --tls-cert and --tls-key too")
	}
	var lacks, fluentLacks string
	switch authenticates := cfg.Tokens != "" || cfg.ClientCA != ""; {
	case cfg.Cert == "" && !authenticates:
		lacks = "anyone who could reach it could query your services: give --tls-cert, --tls-key and --tokens"
	case cfg.Cert == "":
		lacks = "tokens and results would cross the network in plain text: give --tls-cert and --tls-key"
	case !authenticates:
		lacks = "anyone who could reach it could query your services: give --tokens or --client-ca"
	}
	if cfg.ClientCA == "" {
		fluentLacks = "Fluent senders have no tokens, so they need mutual TLS: give --tls-cert, --tls-key and --client-ca"
	}
	return cmp.Or(cfg.checkAddr(cfg.Listen, lacks), cfg.checkAddr(cfg.HTTP, lacks), cfg.checkAddr(cfg.Fluent, fluentLacks))
}

func (cfg Config) checkAddr(addr, lacks string) error {
	if addr == "" {
		return nil
	}
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return fmt.Errorf("cannot listen on %q: give host:port, such as %s", addr, dial.DefaultAddr)
	}
	if lacks == "" || cfg.Insecure || dial.IsLoopback(addr) {
		return nil
	}
	return fmt.Errorf("%s is not a loopback address, and %s; or listen on 127.0.0.1, or pass --insecure on a network that you trust", addr, lacks)
}

// secure reads the files that cfg names, and sets up the gate and TLS.
func (s *Server) secure(cfg Security) error {
	s.gate = auth.NewGate(auth.Config{Certificates: cfg.ClientCA != "", Audit: cfg.Audit})
	if cfg.Tokens != "" {
		s.files = append(s.files, &watchedFiles{what: "--tokens", paths: []string{cfg.Tokens}, apply: func(content [][]byte) error {
			tokens, err := auth.ParseTokens(content[0])
			if err == nil {
				s.gate.SetTokens(tokens)
			}
			return err
		}})
	}
	if cfg.Cert != "" {
		s.tls = &certificates{}
		s.files = append(s.files, &watchedFiles{what: "--tls-cert and --tls-key", paths: []string{cfg.Cert, cfg.Key}, apply: s.tls.setOwn})
	}
	if cfg.ClientCA != "" {
		s.files = append(s.files, &watchedFiles{what: "--client-ca", paths: []string{cfg.ClientCA}, apply: s.tls.setClientCAs})
	}
	for _, f := range s.files {
		if err := f.load(f.read()); err != nil {
			return err
		}
	}
	return nil
}
