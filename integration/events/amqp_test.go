package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/scrub/scrub/collector/outlet"
	"github.com/scrub/scrub/collector/spool"
	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/event"
)

// The subtests share a broker, which is slow to start.
func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	broker := testenv.RabbitMQ(t)
	t.Run("patterns agree", func(t *testing.T) { testPatterns(t, broker) })
	t.Run("TLS", func(t *testing.T) { testTLS(t, broker) })
	t.Run("a restart loses nothing", func(t *testing.T) { testRestart(t, broker) })
}

func channel(t *testing.T, url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	check(t, err)
	check(t, ch.ExchangeDeclare(outlet.Exchange, amqp.ExchangeTopic, true, false, false, false, nil))
	return ch
}

func subscribe(t *testing.T, ch *amqp.Channel, pattern string) (queue string) {
	q, err := ch.QueueDeclare("", false, false, true, false, nil)
	check(t, err)
	check(t, ch.QueueBind(q.Name, pattern, outlet.Exchange, false, nil))
	return q.Name
}

// receive returns all that is in a queue.
func receive(t *testing.T, ch *amqp.Channel, queue string) (events []event.Event) {
	q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(t, err)
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	for range q.Messages {
		d := <-deliveries
		var e event.Event
		if check(t, json.Unmarshal(d.Body, &e)); e.Key != d.RoutingKey || e.ID != d.MessageId {
			t.Fatalf("%s came under the key %q with the id %q", d.Body, d.RoutingKey, d.MessageId)
		}
		events = append(events, e)
	}
	return events
}

func runOutlet(t *testing.T, s *spool.Spool, url string) (o *outlet.AMQP, stop func()) {
	o, err := outlet.New(s, outlet.Config{URL: url, Logger: quiet})
	check(t, err)
	return o, background(t, func(ctx context.Context) error { o.Run(ctx); return nil })
}

func awaitConfirms(t *testing.T, s *spool.Spool, o *outlet.AMQP) {
	testenv.Eventually(t, "the broker has confirmed everything", func() error {
		if n := s.Stats().Backlog[outlet.Consumer]; n > 0 {
			return errors.Join(fmt.Errorf("%d bytes wait", n), o.Err())
		}
		return nil
	})
}

func testPatterns(t *testing.T, broker *testenv.RabbitMQServer) {
	rng := rand.New(rand.NewPCG(5, 6))
	draw := func(words ...string) string {
		out := make([]string, 1+rng.IntN(5))
		for i := range out {
			out[i] = words[rng.IntN(len(words))]
		}
		return strings.Join(out, ".")
	}
	s, ch := openSpool(t, t.TempDir(), outlet.Consumer), channel(t, broker.URL)
	queues := map[string]string{"#": subscribe(t, ch, "#")}
	for len(queues) < 80 {
		if pattern := draw("a", "é", "A", "*", "#"); queues[pattern] == "" {
			queues[pattern] = subscribe(t, ch, pattern)
		}
	}
	keys := make([]string, 150)
	for i := range keys {
		keys[i] = draw("a", "é", "A", "aa")
		publish(t, s, keys[i], i, 1)
	}
	publish(t, s, "capture.q.grpc", 0, 1) // which not even # may see
	o, _ := runOutlet(t, s, broker.URL)
	awaitConfirms(t, s, o)
	for text, queue := range queues {
		pattern, err := event.ParsePattern(text)
		check(t, err)
		var theirs []string
		for _, e := range receive(t, ch, queue) {
			theirs = append(theirs, e.Key)
		}
		if ours := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return !pattern.Match(k) }); !slices.Equal(ours, theirs) {
			t.Errorf("%s: we match %q, and RabbitMQ %q", text, ours, theirs)
		}
	}
}

func testTLS(t *testing.T, broker *testenv.RabbitMQServer) {
	s, ch := openSpool(t, t.TempDir(), outlet.Consumer), channel(t, broker.URL)
	queue := subscribe(t, ch, "tls")
	publish(t, s, "tls", 0, 1)
	untrusting, stop := runOutlet(t, s, broker.TLSURL)
	testenv.Eventually(t, "an unknown certificate is refused", func() error {
		if err := untrusting.Err(); err == nil || !strings.Contains(err.Error(), "certificate") {
			return fmt.Errorf("the outlet's error is %w", err)
		}
		return nil
	})
	stop()
	o, _ := runOutlet(t, s, broker.TLSURL+"?cacertfile="+broker.CAFile)
	awaitConfirms(t, s, o)
	if got := receive(t, ch, queue); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

// testRestart kills the broker with events in flight, and then the collector with events waiting.
func testRestart(t *testing.T, broker *testenv.RabbitMQServer) {
	const n, queue = 3000, "orders"
	s, ch := newServer(t, "dev", "", "--amqp", broker.URL), channel(t, broker.URL)
	_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
	check(t, err)
	check(t, ch.QueueBind(queue, "order.*", outlet.Exchange, false, nil))
	send := func(first, count int) {
		var body strings.Builder
		for i := range count {
			fmt.Fprintf(&body, `{"key":"order.paid","data":%d}`, first+i)
		}
		s.mustPost(t, body.String())
	}
	send(0, n)
	testenv.Eventually(t, "the first event", func() error {
		if q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil || q.Messages == 0 {
			return errors.Join(errors.New("the queue is empty"), err)
		}
		return nil
	})
	broker.Kill()
	send(n, 100)
	s.Kill()
	s.start(t)
	broker.Restart(t)

	deliveries, err := channel(t, broker.URL).Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	timeout := time.After(testenv.Patience)
	for got := map[string]bool{}; len(got) < n+100; {
		select {
		case d := <-deliveries:
			got[string(decode(t, string(d.Body))[0].Data)] = true
		case <-timeout:
			t.Fatalf("the subscriber got %d of %d events; %s", len(got), n+100, probeBinding(t, broker.URL, "order.probe"))
		}
	}
}

// probeBinding says whether the broker routes a key anywhere, to tell its faults from the collector's.
func probeBinding(t *testing.T, url, key string) string {
	ch := channel(t, url)
	returned := ch.NotifyReturn(make(chan amqp.Return, 1))
	check(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm(outlet.Exchange, key, true, false, amqp.Publishing{})
	check(t, err)
	if confirm.Wait(); len(returned) > 0 {
		return "the broker has lost the queue's binding"
	}
	return "the queue is still bound"
}
