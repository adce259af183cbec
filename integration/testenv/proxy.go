package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy relays TCP connections to a server, and can hold up either direction without closing them.
type Proxy struct {
	Addr string
	// Requests carries bytes to the server, and Replies from it.
	Requests, Replies Valve
}

// Valve is one direction of a Proxy. It is open to begin with.
type Valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

// Shut holds back all further bytes.
func (v *Valve) Shut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		v.opened = make(chan struct{})
	}
}

// Open lets bytes through again, beginning with those held back.
func (v *Valve) Open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

func (v *Valve) relay(ctx context.Context, to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		v.mu.Lock()
		opened := v.opened
		v.mu.Unlock()
		if opened != nil {
			select {
			case <-opened:
			case <-ctx.Done():
				return
			}
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// NewProxy relays to target, a server that the test has started, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String()}
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	t.Cleanup(func() { cancel(); _ = listener.Close(); relays.Wait() })
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
			relays.Go(func() { p.Requests.relay(ctx, server, client) })
			relays.Go(func() { p.Replies.relay(ctx, client, server) })
		}
	})
	return p
}
