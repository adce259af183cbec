package store

import (
	"context"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Tails use only publish and subscribe, so Redis holds nothing for them. Orders go to every collector on
// this channel, and each tail's events come back on one named after it.
const tailChannel = "scrub:tails"

// OrderTail tells the collectors of a tail.
func (s *Store) OrderTail(ctx context.Context, order *scrubv1.TailOrder) error {
	return s.broadcast(ctx, tailChannel, order)
}

// TailOrders calls handle with each order until ctx ends. Those sent while Redis is away are lost.
func (s *Store) TailOrders(ctx context.Context, handle func(*scrubv1.TailOrder)) {
	listen(ctx, s.client, tailChannel, handle)
}

// FeedTail sends a batch to the tail with this id.
func (s *Store) FeedTail(ctx context.Context, id string, batch *scrubv1.TailBatch) error {
	return s.broadcast(ctx, tailChannel+":"+id, batch)
}

// TailBatches calls handle, which must be quick, with each of a tail's batches until ctx ends.
func (s *Store) TailBatches(ctx context.Context, id string, handle func(*scrubv1.TailBatch)) {
	listen(ctx, s.client, tailChannel+":"+id, handle)
}

func (s *Store) broadcast(ctx context.Context, channel string, message proto.Message) error {
	data, err := proto.Marshal(message)
	if err == nil {
		err = s.client.Publish(ctx, channel, data).Err()
	}
	return failed("publish for a tail", err)
}

func listen[T any, P interface {
	*T
	proto.Message
}](ctx context.Context, client redis.UniversalClient, channel string, handle func(P)) {
	subscription := client.Subscribe(ctx, channel)
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	// The client subscribes again after any fault, and closes this once the subscription is closed.
	for received := range subscription.Channel(redis.WithChannelSize(4)) {
		if message, err := decode[T, P](received.Payload); err == nil && message != nil {
			handle(message)
		}
	}
}
