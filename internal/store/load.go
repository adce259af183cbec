package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func loadKey(collector string) string { return "scrub:collector:" + collector }

// SetLoad stores how busy a collector is, for a while.
func (s *Store) SetLoad(ctx context.Context, collector string, load *scrubv1.CollectorLoad, keep time.Duration) error {
	value, err := proto.Marshal(load)
	if err != nil {
		return err
	}
	return failed("store the collector's rates", s.client.Set(ctx, loadKey(collector), value, keep).Err())
}

// WithLoads returns copies of the collectors, each with its load if Redis can tell.
func (s *Store) WithLoads(ctx context.Context, collectors []*scrubv1.Collector) []*scrubv1.Collector {
	replies := make([]*redis.StringCmd, len(collectors))
	_, _ = s.client.Pipelined(ctx, func(p redis.Pipeliner) error { // Each reply has its own error.
		for i, c := range collectors {
			replies[i] = p.Get(ctx, loadKey(c.GetId()))
		}
		return nil
	})
	loaded := make([]*scrubv1.Collector, len(collectors))
	for i, c := range collectors {
		loaded[i] = proto.CloneOf(c)
		load := &scrubv1.CollectorLoad{}
		if value, err := replies[i].Bytes(); err == nil && proto.Unmarshal(value, load) == nil {
			loaded[i].Load = load
		}
	}
	return loaded
}
