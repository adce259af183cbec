package dial

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// TLSFiles are the PEM files of a client.
type TLSFiles struct {
	// CA holds the authorities to trust, or is "system" for the machine's own. Empty also means the
	// machine's, if there is a Cert.
	CA string
	// Cert and Key are the client's certificate, for a server that wants mutual TLS.
	Cert, Key string
}

// Load returns nil, for plain text, if no file is named. The certificate is read again for each
// connection, so it can be renewed in place; while its files are unusable, the last good one serves.
func (f TLSFiles) Load() (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	cfg := &tls.Config{}
	if f.CA != "" && f.CA != "system" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("read the CA: %w", err)
		}
		if cfg.RootCAs, err = Authorities(pem); err != nil {
			return nil, fmt.Errorf("read the CA: %s %w", f.CA, err)
		}
	}
	if f.Cert == "" && f.Key == "" {
		return cfg, nil
	}
	pair, err := f.readPair()
	if err != nil {
		return nil, fmt.Errorf("read the client certificate: %w", err)
	}
	var latest atomic.Pointer[tls.Certificate]
	latest.Store(pair)
	cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if pair, err := f.readPair(); err == nil {
			latest.Store(pair)
		}
		return latest.Load(), nil
	}
	return cfg, nil
}

func (f TLSFiles) readPair() (*tls.Certificate, error) {
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("the certificate and its key go together")
	}
	cert, err := os.ReadFile(f.Cert)
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(f.Key)
	if err != nil {
		return nil, err
	}
	return KeyPair(cert, key)
}

// KeyPair parses a certificate chain and its key, in PEM.
func KeyPair(cert, key []byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(withoutBOM(cert), withoutBOM(key))
	return &pair, err
}

// Authorities parses one or more certificates, in PEM.
func Authorities(pem []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(withoutBOM(pem)) {
		return nil, errors.New("holds no PEM certificate")
	}
	return pool, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }
