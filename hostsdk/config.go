package hostsdk

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/agent"
	"github.com/scrub/scrub/internal/dial"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Config describes a host. Only Service is required.
type Config struct {
	// Service is the column _service.
	Service string
	// Name is the column _host. The default is the machine's host name.
	Name string
	// Labels are the columns _labels.NAME. SCRUB_LABELS, as in "zone=a,build=canary", adds those that
	// are not set here.
	Labels map[string]string

	// Addr is the control plane's host and port. The default is SCRUB_ADDR, or else 127.0.0.1:7400.
	Addr string
	// Token identifies the host to Scrub's servers. The default is SCRUB_TOKEN.
	Token string
	// TLS secures the connections to Scrub's servers. If it is nil, these variables turn TLS on: SCRUB_CA,
	// a PEM file of authorities to trust, or "system"; and for mutual TLS, SCRUB_CERT and SCRUB_CERT_KEY,
	// PEM files that are read again for each connection.
	TLS *tls.Config
	// Insecure lets Token go beyond loopback without TLS. So does SCRUB_INSECURE=true.
	Insecure bool

	// MaxBytes bounds the memory that all queries use for events and results. The default is 16 MiB,
	// and the least is 64 KiB.
	MaxBytes int
	// MaxQueries is how many queries the host runs at once. It rejects more. The default is 64.
	MaxQueries int
	// CPUShare is the share of GOMAXPROCS that queries may use before they are sampled. The default is
	// 0.02, and 1 means no limit.
	CPUShare float64

	// GRPCServices lists the protobuf packages or services, such as "shop.v1", whose messages queries
	// can name as request.* and response.*. The default is every service linked into the program.
	GRPCServices []string
	// SecretNames are added to the names whose values never leave the host. A field or key is secret
	// if its name ends in one, in any case or word style.
	SecretNames []string
	// Logger gets a line when Scrub cannot work, once for each outage. The default is slog.Default().
	Logger *slog.Logger
}

const (
	defaultMaxBytes   = 16 << 20
	leastMaxBytes     = 64 << 10
	defaultMaxQueries = 64
	defaultCPUShare   = 0.02
)

// resolve checks c and fills in its defaults.
func (c Config) resolve() (agent.Config, error) {
	switch {
	case strings.TrimSpace(c.Service) == "":
		return agent.Config{}, errors.New("Config.Service is required: it is how queries choose this host")
	case c.MaxBytes != 0 && c.MaxBytes < leastMaxBytes:
		return agent.Config{}, fmt.Errorf("Config.MaxBytes is %d, and must be at least %d", c.MaxBytes, leastMaxBytes)
	case c.MaxQueries < 0:
		return agent.Config{}, fmt.Errorf("Config.MaxQueries is %d, and cannot be negative", c.MaxQueries)
	case !(c.CPUShare >= 0 && c.CPUShare <= 1):
		return agent.Config{}, fmt.Errorf("Config.CPUShare is %v, and must be from 0 to 1", c.CPUShare)
	}
	info, err := c.hostInfo()
	if err != nil {
		return agent.Config{}, err
	}
	server, err := c.dialConfig()
	if err != nil {
		return agent.Config{}, err
	}
	cores := cmp.Or(c.CPUShare, defaultCPUShare) * float64(runtime.GOMAXPROCS(0))
	if c.CPUShare == 1 {
		cores = math.Inf(1)
	}
	return agent.Config{
		Host:       info,
		Dial:       server,
		MaxBytes:   cmp.Or(c.MaxBytes, defaultMaxBytes),
		MaxQueries: cmp.Or(c.MaxQueries, defaultMaxQueries),
		CPU:        cores,
		Logger:     cmp.Or(c.Logger, slog.Default()),
	}, nil
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (c Config) hostInfo() (*scrubv1.HostInfo, error) {
	machine, _ := os.Hostname()
	info := &scrubv1.HostInfo{
		Service: c.Service, Name: cmp.Or(c.Name, machine, "unknown"),
		Labels: map[string]string{}, Incarnation: rand.Text(), Version: version(),
	}
	for pair := range strings.SplitSeq(env("SCRUB_LABELS"), ",") {
		name, value, ok := strings.Cut(pair, "=")
		switch name = strings.TrimSpace(name); {
		case ok && name != "":
			info.Labels[name] = strings.TrimSpace(value)
		case ok || name != "":
			return nil, fmt.Errorf("SCRUB_LABELS has %q, but must look like zone=a,build=canary", pair)
		}
	}
	texts := []string{info.GetService(), info.GetName(), env("SCRUB_LABELS")}
	for name, value := range c.Labels {
		info.Labels[name], texts = value, append(texts, name, value)
	}
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("the host's service, name and labels must be UTF-8, and %q is not", text)
		}
	}
	return info, nil
}

func (c Config) dialConfig() (cfg dial.Config, err error) {
	cfg = dial.Config{Addr: cmp.Or(c.Addr, env("SCRUB_ADDR"), dial.DefaultAddr), Token: cmp.Or(strings.TrimSpace(c.Token), env("SCRUB_TOKEN")), TLS: c.TLS}
	if cfg.Insecure, err = strconv.ParseBool(cmp.Or(env("SCRUB_INSECURE"), "false")); err != nil {
		return cfg, fmt.Errorf("SCRUB_INSECURE is %q, and must be true or false", env("SCRUB_INSECURE"))
	}
	cfg.Insecure = cfg.Insecure || c.Insecure
	if cfg.TLS == nil {
		if cfg.TLS, err = (dial.TLSFiles{CA: env("SCRUB_CA"), Cert: env("SCRUB_CERT"), Key: env("SCRUB_CERT_KEY")}).Load(); err != nil {
			return cfg, fmt.Errorf("SCRUB_CA, SCRUB_CERT or SCRUB_CERT_KEY: %w", err)
		}
	}
	return cfg, nil
}

// version returns the version of this module that the program was built with.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == "github.com/scrub/scrub" {
				return m.Version
			}
		}
	}
	return "unknown"
}
