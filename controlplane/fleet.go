package controlplane

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func (c control) ListHosts(_ context.Context, request *scrubv1.ListHostsRequest) (*scrubv1.ListHostsResponse, error) {
	var hosts []*scrubv1.AttachedHost
	for _, host := range c.mirror.Hosts() {
		if schema.IsCollector(host) {
			continue
		}
		if request.GetService() == "" || request.GetService() == host.GetInfo().GetService() {
			hosts = append(hosts, &scrubv1.AttachedHost{
				Info: host.GetInfo(), Streams: slices.Sorted(maps.Keys(host.GetStreams())), Attached: timestamp(host.GetAttached()),
			})
		}
	}
	slices.SortFunc(hosts, func(x, y *scrubv1.AttachedHost) int {
		a, b := x.GetInfo(), y.GetInfo()
		return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetIncarnation(), b.GetIncarnation()))
	})
	return &scrubv1.ListHostsResponse{Hosts: hosts}, rpcError(c.mirror.Work().Stale)
}

func (c control) ListCollectors(ctx context.Context, _ *scrubv1.ListCollectorsRequest) (*scrubv1.ListCollectorsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // The list is wanted even if Redis is away.
	defer cancel()
	return &scrubv1.ListCollectorsResponse{Collectors: c.store.WithLoads(ctx, c.mirror.Collectors())}, rpcError(c.mirror.Work().Stale)
}

func (c control) ListStreams(_ context.Context, request *scrubv1.ListStreamsRequest) (*scrubv1.ListStreamsResponse, error) {
	bySchema := map[*scrubv1.StreamSchema]*scrubv1.FleetStream{}
	for _, host := range c.mirror.Fleet() {
		for name, schema := range host.Streams {
			if request.GetName() != "" && request.GetName() != name {
				continue
			}
			if bySchema[schema] == nil {
				bySchema[schema] = &scrubv1.FleetStream{Schema: schema}
			}
			stream := bySchema[schema]
			stream.Hosts++
			if i, found := slices.BinarySearch(stream.Services, host.Info.GetService()); !found {
				stream.Services = slices.Insert(stream.Services, i, host.Info.GetService())
			}
		}
	}
	streams := slices.SortedFunc(maps.Values(bySchema), func(a, b *scrubv1.FleetStream) int {
		return cmp.Or(cmp.Compare(a.GetSchema().GetName(), b.GetSchema().GetName()),
			slices.Compare(a.GetServices(), b.GetServices()), cmp.Compare(b.GetHosts(), a.GetHosts()))
	})
	return &scrubv1.ListStreamsResponse{Streams: streams}, rpcError(c.mirror.Work().Stale)
}
