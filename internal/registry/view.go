package registry

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// Work is a snapshot of what there is for hosts to do. Hosts coming and going do not change it.
type Work struct {
	// Queries are those that had not ended when the snapshot was taken, oldest first.
	Queries []*scrubv1.QueryRecord
	// Collectors are the collectors' addresses, sorted. One that several share is there once for each.
	Collectors []string
	// Stale is set while etcd cannot be read, and says why. StaleSince is when that began.
	Stale      error
	StaleSince time.Time
	// Superseded is closed when there is a newer snapshot.
	Superseded <-chan struct{}
}

func (m *Mirror) publish(stale error) {
	now := time.Now()
	m.superseded.raise()
	work := &Work{Stale: stale, Superseded: m.superseded.wait()}
	if work.StaleSince = now; m.work != nil && m.work.Stale != nil {
		work.StaleSince = m.work.StaleSince
	}
	for _, q := range m.queries {
		if q.RunsAt(now) {
			work.Queries = append(work.Queries, q)
		}
	}
	slices.SortFunc(work.Queries, oldestFirst)
	for _, c := range m.collectors {
		work.Collectors = append(work.Collectors, c.GetAddress())
	}
	slices.Sort(work.Collectors)
	m.work = work
}

func oldestFirst(a, b *scrubv1.QueryRecord) int {
	return cmp.Or(cmp.Compare(a.GetStart(), b.GetStart()), cmp.Compare(a.GetId(), b.GetId()))
}

// Work returns the latest snapshot.
func (m *Mirror) Work() *Work {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.work
}

// Query returns a query, or nil if the mirror does not have it.
func (m *Mirror) Query(id string) *scrubv1.QueryRecord {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.queries[id]
}

// Queries returns every query that is still kept, oldest first.
func (m *Mirror) Queries() []*scrubv1.QueryRecord {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.queries), oldestFirst)
}

// Collectors returns the running collectors, by address.
func (m *Mirror) Collectors() []*scrubv1.Collector {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.collectors), func(a, b *scrubv1.Collector) int {
		return cmp.Or(cmp.Compare(a.GetAddress(), b.GetAddress()), cmp.Compare(a.GetId(), b.GetId()))
	})
}

// Hosts returns the attached hosts, in no order. A host that has reattached may have two records for
// a while, of which it gives the newer.
func (m *Mirror) Hosts() []*scrubv1.HostRecord {
	m.mu.RLock()
	defer m.mu.RUnlock()
	hosts := make([]*scrubv1.HostRecord, 0, len(m.hostKeys))
	for _, keys := range m.hostKeys {
		newest := m.hosts[keys[0]]
		for _, key := range keys[1:] {
			if m.hosts[key].GetAttached() >= newest.GetAttached() {
				newest = m.hosts[key]
			}
		}
		hosts = append(hosts, newest)
	}
	return hosts
}

// LastDeparture is the latest time at which a host may have dropped out of Hosts: when one was seen
// to, or else when the mirror last read etcd afresh.
func (m *Mirror) LastDeparture() time.Time {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.departure
}

// Fleet returns the attached hosts with their schemas, in no order. Equal schemas are one pointer.
func (m *Mirror) Fleet() []schema.Host {
	schemas := map[string]*scrubv1.StreamSchema{}
	m.mu.RLock()
	for key, s := range m.schemas {
		schemas[path.Base(key)] = s
	}
	m.mu.RUnlock()

	hosts := m.Hosts()
	fleet := make([]schema.Host, len(hosts))
	for i, host := range hosts {
		fleet[i] = schema.Host{Info: host.GetInfo(), Streams: make(map[string]*scrubv1.StreamSchema, len(host.GetStreams()))}
		for name, hash := range host.GetStreams() {
			if s := schemas[hash]; s != nil {
				fleet[i].Streams[name] = s
			}
		}
	}
	return fleet
}
