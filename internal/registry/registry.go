// Package registry owns every etcd key and watch: queries, attached hosts, their schemas, and
// collectors. Servers write through Queries and a Presence, and read through a Mirror.
//
//	/scrub/queries/ID            a QueryRecord, under a lease that lasts as long as its results
//	/scrub/hosts/OWNER/STREAM    a HostRecord, under its control plane's lease
//	/scrub/schemas/OWNER/HASH    a StreamSchema, likewise
//	/scrub/collectors/OWNER      a Collector, under its own lease
//	/scrub/owners/OWNER          empty, under the lease that the server now writes with
//	/scrub/saved/NAME            a SavedQueryRecord, until it is deleted
//	/scrub/sync                  written to find out that a mirror is up to date
//
// Nothing is written for a heartbeat, nor for a pair of a host and a query.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/scrub/scrub/internal/dial"
)

const (
	root            = "/scrub/"
	queryPrefix     = root + "queries/"
	hostPrefix      = root + "hosts/"
	schemaPrefix    = root + "schemas/"
	collectorPrefix = root + "collectors/"
	ownerPrefix     = root + "owners/"
	syncKey         = root + "sync"
)

// MaxValueBytes is the most that one record may take. etcd refuses requests over 1.5 MiB by default.
const MaxValueBytes = 1 << 20

// callTimeout bounds each request, since the client would wait for an absent etcd for ever.
const callTimeout = 5 * time.Second

// Connect returns a client for the given host:port addresses or URLs, without waiting for the network.
func Connect(endpoints []string) (*clientv3.Client, error) { return Credentials{}.Connect(endpoints) }

// Credentials get a client into an etcd that is secured.
type Credentials struct {
	// TLS, if set, is used to every endpoint.
	TLS            *tls.Config
	User, Password string
}

// Connect is like the function Connect, but with a User it waits until it has logged in.
func (c Credentials) Connect(endpoints []string) (*clientv3.Client, error) {
	if (c.User == "") != (c.Password == "") {
		return nil, errors.New("etcd's user and password go together")
	}
	// The client goes by the first endpoint's scheme, and would drop TLS without a word.
	hasScheme := func(scheme string) bool {
		return slices.ContainsFunc(endpoints, func(e string) bool { return strings.HasPrefix(strings.ToLower(e), scheme) })
	}
	if c.TLS == nil && hasScheme("https://") {
		c.TLS = &tls.Config{}
	}
	if c.TLS != nil && hasScheme("http://") {
		return nil, errors.New("etcd is to be reached over TLS, so no endpoint can start with http://")
	}
	var loginTime time.Duration
	if c.User != "" {
		loginTime = callTimeout
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no etcd endpoint was given")
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:            endpoints,
		TLS:                  c.TLS,
		Username:             c.User,
		Password:             c.Password,
		DialTimeout:          loginTime,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: callTimeout,
		DialOptions:          []grpc.DialOption{dial.Reconnect()},
		Logger:               zap.NewNop(),
	})
	if err != nil {
		return nil, fmt.Errorf("use etcd at %s: %w", strings.Join(endpoints, ", "), err)
	}
	return client, nil
}

// Check reports whether etcd answers a read that needs its quorum.
func Check(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := client.Get(ctx, syncKey); err != nil {
		return fmt.Errorf("etcd at %s does not answer: %w", strings.Join(client.Endpoints(), ", "), err)
	}
	return nil
}

// signal wakes any number of waiters. Its owner's mutex guards it.
type signal struct{ waiting chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
