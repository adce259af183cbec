package send

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/scrub/scrub/replay/request"
)

const (
	// DefaultTimeout is how long a request may take unless Config says otherwise.
	DefaultTimeout = 10 * time.Second
	// MaxBody is the most of one answer that is kept for comparing.
	MaxBody = 32 << 20
)

// Config says where and how to send.
type Config struct {
	Target Target
	TLS    TLSFiles
	// Headers replace the recorded headers or metadata of the same name. One
	// with an empty value only removes. "Host" sets the host or the authority.
	Headers []request.Header
	// KeepHost sends the recorded host rather than the target's.
	KeepHost bool
	// Timeout bounds each request, from its first byte to its answer's last.
	Timeout time.Duration
}

// Client sends to one server. It is safe for concurrent use.
type Client struct {
	ctx    context.Context
	cancel context.CancelFunc
	config Config
	tls    *tls.Config
	// answered is set once the server has shown that it speaks a protocol of ours.
	answered  atomic.Bool
	speaksTLS func() bool

	mu      sync.Mutex
	h2      atomic.Pointer[h2conn] // stored under mu
	dialed  time.Time              // when the last attempt to set h2 ended
	dialErr error
	loops   sync.WaitGroup
}

// NewClient returns a client that has not yet connected. When ctx ends, so do
// its requests.
func NewClient(ctx context.Context, config Config) (*Client, error) {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	tlsConfig, err := config.TLS.load(config.Target.name)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, tls: tlsConfig}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.speaksTLS = sync.OnceValue(c.probeTLS)
	return c, nil
}

// Check connects and hangs up, to find a wrong address before any work is done.
func (c *Client) Check() error {
	conn, err := c.dial("h2", "http/1.1")
	if err == nil {
		conn.Close()
	}
	return err
}

// Close ends all requests and connections, and waits for them.
func (c *Client) Close() {
	c.cancel()
	c.loops.Wait()
}

// Reflection returns a gRPC connection to the server, made when first used,
// whose calls carry the configured headers. The caller closes it.
func (c *Client) Reflection() (*grpc.ClientConn, error) {
	creds := insecure.NewCredentials()
	if c.config.Target.TLS {
		creds = credentials.NewTLS(c.tls)
	}
	call := request.Record{Protocol: request.GRPC}
	md := metadata.MD{}
	for h := range c.config.HeadersOf(&call) {
		md.Append(h.Name, h.Value)
	}
	withHeaders := func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		return next(metadata.NewOutgoingContext(ctx, md), desc, cc, method, opts...)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(creds), grpc.WithNoProxy(), grpc.WithStreamInterceptor(withHeaders)}
	if !c.config.Target.TLS { // with TLS, grpc-go ties the authority to the certificate's name
		options = append(options, grpc.WithAuthority(c.config.HostOf(&call)))
	}
	return grpc.NewClient("passthrough:///"+c.config.Target.Addr(), options...)
}

// Sender sends one request at a time, for one goroutine. It has an HTTP
// connection of its own, and shares its client's connection for gRPC.
type Sender struct {
	client *Client
	http   httpConn
	call   call
}

// NewSender returns a sender, which the caller closes.
func (c *Client) NewSender() *Sender {
	return &Sender{client: c, http: httpConn{client: c}, call: call{done: make(chan struct{}, 1)}}
}

// Close releases the sender's connection.
func (s *Sender) Close() { s.http.close() }

// Send makes a request and returns its answer, whose slices are valid until the
// next Send. An error means that no answer came; a status is never an error.
//
// The body is kept only if keepBody is set and it is within [MaxBody], and the
// answer's BodyRecorded says whether it was.
func (s *Sender) Send(r *request.Record, keepBody bool) (answer request.Answer, err error) {
	if r.Protocol == request.GRPC {
		answer, err = s.client.invoke(&s.call, r, keepBody)
	} else {
		answer, err = s.http.roundTrip(r, keepBody)
	}
	if err == nil && !s.client.answered.Load() {
		s.client.answered.Store(true)
	}
	return answer, err
}

func (c *Client) timedOut() error {
	return fmt.Errorf("no answer within %s (--timeout)", c.config.Timeout)
}
