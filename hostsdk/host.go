package hostsdk

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/redact"
	"github.com/scrub/scrub/internal/schema"
)

// Host is one service's connection to Scrub. It is safe for concurrent use. A nil *Host, its streams
// and its interceptors do nothing, so a program can go on if Start fails.
type Host struct {
	agent    *agent.Agent
	secrets  schema.Secrets
	binder   *bind.Binder
	redactor *redact.Redactor
	logger   *slog.Logger
	// grpcServices is Config.GRPCServices.
	grpcServices []string
	// methods holds a *describedMethod for each gRPC method whose service has been captured.
	methods sync.Map

	mu sync.Mutex
	// streams holds each *Stream[T] by name.
	streams map[string]any
}

// Start starts a host. It never waits for the network, and fails only if cfg is invalid. A server that
// cannot be reached is logged once, shown by Status and tried again in the background.
func Start(cfg Config) (*Host, error) {
	resolved, err := cfg.resolve()
	if err != nil {
		return nil, fmt.Errorf("starting Scrub: %w", err)
	}
	secrets := schema.NewSecrets(cfg.SecretNames)
	return &Host{
		agent: agent.Start(resolved), secrets: secrets, binder: bind.New(secrets), redactor: redact.New(secrets),
		logger: resolved.Logger, grpcServices: slices.Clone(cfg.GRPCServices), streams: map[string]any{},
	}, nil
}

// Close stops all queries and sends what they have gathered. It takes at most four seconds, and
// reports whether anything was left unsent. Streams may still be used afterwards, and do nothing.
func (h *Host) Close() error {
	if h == nil {
		return nil
	}
	return h.agent.Close()
}

// Status is the state of a host at one moment.
type Status struct {
	// Connected is set while a control plane is leasing queries to the host.
	Connected bool
	// Err says why a control plane or a collector cannot be reached.
	Err error
	// Queries is how many queries are running.
	Queries int
	// Bytes is the memory that queries hold, out of Config.MaxBytes.
	Bytes int
}

// Status returns the host's state.
func (h *Host) Status() Status {
	if h == nil {
		return Status{Err: errors.New("the host was not started")}
	}
	return Status(h.agent.Status())
}
