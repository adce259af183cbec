// Package outlet publishes a spool's events to an AMQP topic exchange, where any
// AMQP client can subscribe to them by key pattern.
//
// The spool lets go of an event only once the broker has confirmed it, so
// delivery is at least once. While the broker is away or slow, events wait there.
package outlet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/envelope"
	"github.com/scrub/scrub/internal/event"
)

const (
	// Consumer is the name to give in spool.Config.Consumers.
	Consumer = "amqp"
	// Exchange is declared as a durable topic exchange.
	Exchange = "scrub.events"

	window         = 2048        // messages sent before waiting for their confirms
	commitInterval = time.Second // a commit syncs, so it is not done for each event
	dialTimeout    = 30 * time.Second
)

// Config says where to publish. Only URL is required.
type Config struct {
	// URL is amqp://user:password@host:port/vhost, or amqps:// for TLS, with the
	// parameters cacertfile, certfile, keyfile and server_name_indication.
	URL    string
	Logger *slog.Logger
}

// AMQP is an outlet to one broker.
type AMQP struct {
	cfg                  Config
	addr                 string
	from                 *spool.Consumer
	confirmed, committed spool.Position
	backoff              dial.Backoff

	published atomic.Int64
	err       atomic.Pointer[error]
}

// New returns an outlet that reads s, which was opened with [Consumer]. It does no I/O.
func New(s *spool.Spool, cfg Config) (*AMQP, error) {
	uri, err := amqp.ParseURI(cfg.URL)
	if err != nil { // whose text may quote the password
		return nil, errors.New("bad AMQP URL: write amqp://user:password@host:5672/vhost, or amqps:// for TLS")
	}
	from, err := s.Consumer(Consumer)
	if err != nil {
		return nil, err
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &AMQP{cfg: cfg, addr: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		from: from, confirmed: from.Position(), committed: from.Position()}, nil
}

// Published returns how many events the broker has confirmed.
func (o *AMQP) Published() int64 { return o.published.Load() }

// Err returns why the outlet is not publishing, or nil if it is.
func (o *AMQP) Err() error {
	if err := o.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Run publishes until ctx ends, connecting again after any fault.
func (o *AMQP) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := o.session(ctx)
		o.commit()
		o.from.Rewind(o.confirmed)
		if ctx.Err() != nil {
			return
		}
		err = fmt.Errorf("AMQP broker %s: %w", o.addr, err)
		if o.err.Swap(&err) == nil {
			o.cfg.Logger.Warn("cannot publish; events wait in the spool", "error", err)
		}
		o.backoff.Wait(ctx)
	}
}

func (o *AMQP) commit() {
	if o.confirmed == o.committed {
		return
	}
	o.committed = o.confirmed
	if err := o.from.Commit(o.confirmed); err != nil {
		o.cfg.Logger.Warn("events may be published twice", "error", err)
	}
}

// session publishes over one connection, until that fails or ctx ends.
func (o *AMQP) session(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := o.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }() // it may be gone already
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.ExchangeDeclare(Exchange, amqp.ExchangeTopic, true, false, false, false, nil); err != nil {
		return fmt.Errorf("declaring the topic exchange %q: %w", Exchange, err)
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	if o.err.Swap(nil) != nil {
		o.cfg.Logger.Info("publishing again", "broker", o.addr)
	}
	commits := time.NewTicker(commitInterval)
	defer commits.Stop()
	for {
		select {
		case <-o.from.Ready():
			if err := o.publishWindow(ctx, ch); err != nil {
				return err
			}
			o.backoff.Reset()
		case <-commits.C:
			o.commit()
		case err := <-closed:
			return fmt.Errorf("the channel closed: %w", cmp.Or(err, amqp.ErrClosed))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// connect ties the socket to ctx. A broker with an alarm stops reading, and only
// closing the socket then frees a publisher.
func (o *AMQP) connect(ctx context.Context) (*amqp.Connection, error) {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("scrub collector")
	return amqp.DialConfig(o.cfg.URL, amqp.Config{
		Properties: properties,
		Locale:     "en_US",
		Dial: func(network, addr string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			return conn, conn.SetDeadline(time.Now().Add(dialTimeout)) // lifted after the handshake
		},
	})
}

// publishWindow sends up to about a window of events, and waits for their confirms.
func (o *AMQP) publishWindow(ctx context.Context, ch *amqp.Channel) error {
	var confirms []*amqp.DeferredConfirmation
	for read := 0; read < window; {
		lines, err := o.from.Next()
		if err != nil {
			return err
		}
		if lines == nil {
			break
		}
		for line := range bytes.Lines(lines) {
			read++
			key, msg, ok := message(line[:len(line)-1])
			if !ok {
				continue
			}
			confirm, err := ch.PublishWithDeferredConfirm(Exchange, key, false, false, msg)
			if err != nil {
				return err
			}
			confirms = append(confirms, confirm)
		}
	}
	for _, confirm := range confirms {
		if ok, err := confirm.WaitContext(ctx); !ok {
			return cmp.Or(err, errors.New("the broker did not confirm an event"))
		}
	}
	o.confirmed = o.from.Position()
	o.published.Add(int64(len(confirms)))
	return nil
}

// message reports false for a capture, which goes to the archive only.
func message(line []byte) (key string, msg amqp.Publishing, ok bool) {
	var v envelope.View
	if v.ParseTrusted(line) != nil { // the uploader reports it
		return "", msg, false
	}
	msg = amqp.Publishing{ContentType: "application/json", DeliveryMode: amqp.Persistent, Timestamp: v.Time, Body: line}
	if len(v.ID) <= 255 { // all that the property holds
		msg.MessageId = string(v.ID)
	}
	key = string(v.Key)
	return key, msg, !event.IsCapture(key)
}
