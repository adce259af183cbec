package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type order struct {
	ID       int64 `doc:"The order's number"`
	Note     string
	Password string
}

// A fleet is the servers in this process, and perhaps one host with the stream "orders".
type fleet struct {
	*testing.T
	*stack.Stack
	host   *hostsdk.Host
	orders *hostsdk.Stream[order]
}

func startServers(t *testing.T, security serve.Security) *fleet {
	t.Helper()
	servers, err := stack.Start(t.Context(), stack.Config{HTTP: "127.0.0.1:0", Security: security, Mount: console.Mount})
	check(t, err)
	t.Cleanup(func() { check(t, servers.Close()) })
	return &fleet{T: t, Stack: servers}
}

func startFleet(t *testing.T) *fleet {
	t.Helper()
	return startServers(t, serve.Security{}).attach("shop-1", "")
}

// attach starts the host, and waits until its stream can be queried.
func (f *fleet) attach(name, token string) *fleet {
	f.Helper()
	host, err := hostsdk.Start(hostsdk.Config{Service: "shop", Name: name, Addr: f.Addr(), Token: token, CPUShare: 1, MaxBytes: 256 << 20})
	check(f.T, err)
	f.Cleanup(func() { _ = host.Close() })
	f.host, f.orders = host, hostsdk.NewStream[order](host, "orders")
	client := f.client(token)
	testenv.Eventually(f, "the host", func() error {
		resp, err := client.ListStreams(f.Context(), &scrubv1.ListStreamsRequest{Name: "orders"})
		if err == nil && len(resp.GetStreams()) == 0 {
			err = errors.New("it has not attached")
		}
		return err
	})
	return f
}

func (f *fleet) client(token string) scrubv1.ControlServiceClient {
	f.Helper()
	conn, err := dial.New(dial.Config{Addr: f.Addr(), Token: token})
	check(f.T, err)
	f.Cleanup(func() { _ = conn.Close() })
	return scrubv1.NewControlServiceClient(conn)
}

// log waits for a query to read the stream, and logs to it.
func (f *fleet) log(orders ...order) {
	f.Helper()
	testenv.Eventually(f, "the query to reach the host", func() error {
		if !f.orders.Enabled() {
			return errors.New("the stream is idle")
		}
		return nil
	})
	for i := range orders {
		f.orders.Log(f.Context(), &orders[i])
	}
}

// repeat calls work until the test ends.
func (f *fleet) repeat(work func(context.Context)) {
	var working sync.WaitGroup
	f.Cleanup(working.Wait)
	working.Go(func() {
		for ctx := f.Context(); serve.Sleep(ctx, 20*time.Millisecond); {
			work(ctx)
		}
	})
}

// numbered makes the orders from first to last.
func numbered(first, last int64) (orders []order) {
	for id := first; id <= last; id++ {
		orders = append(orders, order{ID: id, Note: fmt.Sprint("order number ", id)})
	}
	return orders
}

// A network stands between the browser and the server, and can be cut or held up.
type network struct {
	*httptest.Server
	cut  atomic.Bool
	held sync.RWMutex
}

func (f *fleet) network() *network {
	target, err := url.Parse(f.HTTPURL())
	check(f.T, err)
	proxy, n := httputil.NewSingleHostReverseProxy(target), &network{}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			n.held.RLock()
			cut := n.cut.Load()
			if n.held.RUnlock(); cut {
				panic(http.ErrAbortHandler)
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	f.Cleanup(n.Close)
	return n
}

// hold keeps calls waiting while during runs.
func (n *network) hold(during func()) {
	n.held.Lock()
	defer n.held.Unlock()
	during()
}
