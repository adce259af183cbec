package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// Proxy relays TCP connections to a server, and can hold up or slow either direction without closing them.
type Proxy struct {
	Addr string
	// Requests carries bytes to the server, and Replies from it.
	Requests, Replies Valve

	mu      sync.Mutex
	targets []string
	era     context.Context // ends the connections made so far
	sever   context.CancelFunc
}

// SetTargets says where further connections go, as a load balancer's list of ready servers does.
func (p *Proxy) SetTargets(targets ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets = targets
}

// Sever closes every connection, and throws away the bytes that were held back.
func (p *Proxy) Sever() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sever != nil {
		p.sever()
	}
	p.era, p.sever = context.WithCancel(context.Background())
}

// Valve is one direction of a Proxy. It is open to begin with.
type Valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
	delay  time.Duration
	spy    func([]byte)
}

// Delay holds each further piece of the stream for d.
func (v *Valve) Delay(d time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.delay = d
}

// Spy shows each further piece of the stream to spy, which must not keep it. Calls may overlap.
func (v *Valve) Spy(spy func([]byte)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.spy = spy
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
		opened, delay, spy := v.opened, v.delay, v.spy
		v.mu.Unlock()
		if spy != nil {
			spy(buffer[:n])
		}
		time.Sleep(delay)
		if opened != nil {
			select {
			case <-opened:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// NewProxy relays to servers that the test has started, taking them in turn, until the test ends.
func NewProxy(t testing.TB, targets ...string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String(), targets: targets}
	p.Sever()
	var accepter, relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); accepter.Wait(); p.Sever(); relays.Wait() })
	accepter.Go(func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.serve(client, turn) })
		}
	})
	return p
}

func (p *Proxy) serve(client net.Conn, turn int) {
	p.mu.Lock()
	ctx, target := p.era, p.targets[turn%len(p.targets)]
	p.mu.Unlock()
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	var replies sync.WaitGroup
	replies.Go(func() { p.Replies.relay(ctx, client, server) })
	p.Requests.relay(ctx, server, client)
	replies.Wait()
}
